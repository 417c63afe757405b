"""How an `Actor` samples: noise is added to its network's outputs, so that their greedy action is a sample.

Every environment draws from its own generator. SB3's DQN makes one draw for a whole batch, which ties them together.
The names of these classes are part of a policy's fingerprint, so they must not change.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.policies.mlp import linear
from pmt_ray.policies.protocol import Rngs


@dataclass(frozen=True)
class Softmax:
    """Gumbel noise, after which the largest logit is a sample of the softmax."""

    def added(self, outputs: NDArray, hidden: NDArray, rngs: Rngs) -> NDArray:
        return outputs + [rng.gumbel(size=outputs.shape[1]) for rng in rngs]


@dataclass(frozen=True)
class EpsilonGreedy:
    """With the chance ε, random values take the place of the Q-values."""

    epsilon: float

    def added(self, outputs: NDArray, hidden: NDArray, rngs: Rngs) -> NDArray:
        rows = zip(outputs, rngs, strict=True)
        return np.array([rng.random(len(row)) if rng.random() < self.epsilon else row for row, rng in rows])


@dataclass(frozen=True)
class Gaussian:
    """Normal noise, whose log deviation is a linear layer, as in SAC. With zero weights it is PPO's constant."""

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
