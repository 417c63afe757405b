"""Sampled actions: uniform ones, and noise that changes a network's outputs so that their greedy action is a sample.

Every environment draws from its own generator. SB3's DQN makes one draw for a whole batch, which ties them together.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from pmt_ray.policies.mlp import linear
from pmt_ray.policies.protocol import Rngs


def seed_torch(rng: np.random.Generator) -> None:
    """SB3 and RLlib draw from torch's global generator, so each environment takes its turn with that."""
    import torch

    torch.default_generator.manual_seed(int(rng.integers(2**63)))


@dataclass(frozen=True)
class Softmax:
    def added(self, outputs: NDArray, hidden: NDArray, rngs: Rngs) -> NDArray:
        return outputs + [rng.gumbel(size=outputs.shape[1]) for rng in rngs]


@dataclass(frozen=True)
class EpsilonGreedy:
    epsilon: float

    def added(self, outputs: NDArray, hidden: NDArray, rngs: Rngs) -> NDArray:
        rows = zip(outputs, rngs, strict=True)
        return np.array([rng.random(len(row)) if rng.random() < self.epsilon else row for row, rng in rows])


@dataclass(frozen=True)
class Gaussian:
    """Its log deviation is a linear layer, as in SAC. With no weights it is PPO's constant."""

    weight: NDArray[np.float32]
    bias: NDArray[np.float32]
    log_bounds: tuple[float, float] = (-np.inf, np.inf)

    def deviations(self, hidden: NDArray) -> NDArray:
        return np.exp(np.clip(linear(hidden, self.weight, self.bias), *self.log_bounds))

    def added(self, outputs: NDArray, hidden: NDArray, rngs: Rngs) -> NDArray:
        draws = np.array([rng.standard_normal(outputs.shape[1], np.float32) for rng in rngs])
        return outputs + self.deviations(hidden) * draws


@dataclass(frozen=True)
class StateDependent(Gaussian):
    """gSDE's action distribution, drawn afresh at each step. Its variance is a linear layer on squared features."""

    def deviations(self, hidden: NDArray) -> NDArray:
        return np.sqrt(linear(hidden**2, self.weight, self.bias))


Noise = Softmax | EpsilonGreedy | Gaussian


class UniformPolicy:
    """The policy `random`. It samples the action space, from each environment's own generator."""

    fingerprint = "uniform"
    exact_in_any_batch = True

    def __init__(self, action_space: Space):
        self._space = copy.deepcopy(action_space)

    def act(self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Rngs, *_: Any) -> list[Any]:
        space = self._space
        # The two common spaces are drawn directly: seeding and sampling a space costs as much as a MuJoCo step.
        if isinstance(space, spaces.Discrete):
            return [int(space.start) + int(rng.integers(int(space.n))) for rng in rngs]
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating) and space.is_bounded():
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            return list((low + (high - low) * np.array([rng.random(space.shape) for rng in rngs])).astype(space.dtype))
        actions = []
        for rng in rngs:
            space.seed(int(rng.integers(2**31)))
            actions.append(space.sample())
        return actions
