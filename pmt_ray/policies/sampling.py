"""Random actions that follow each environment's own generator: the policy `random`, and seeding torch for others."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.policies.protocol import Rngs


def seed_torch(rng: np.random.Generator) -> None:
    """Seed torch's global generator from one environment's own. SB3 and RLlib draw their actions from it."""
    import torch

    torch.default_generator.manual_seed(int(rng.integers(2**63)))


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
