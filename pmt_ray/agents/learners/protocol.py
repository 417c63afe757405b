"""What a learner study needs from a learner.

A learner works in *rounds*: it takes some steps under one policy, and then updates that policy.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import gymnasium as gym

from pmt_ray.envs.tasks import Task
from pmt_ray.policies.protocol import Loading, Player

# A policy as it was at one moment. It can be pickled, and it gives a player for any of the study's tasks.
Frozen = Callable[[Task, Loading], Player]
_OUT_OF_RANGE = ("to satisfy the constraint", "to be within the support", "probability tensor contains", "contain NaN")


class Diverged(Exception):
    """The learner's numbers are no longer finite. That is a result, and no error."""


def tells_of_divergence(error: Exception) -> bool:
    """Whether an error means that a learner's numbers have blown up.

    That shows in its type, or in what torch or NumPy say of a distribution whose parameters have left their range.
    """
    return isinstance(error, FloatingPointError | OverflowError) or any(words in str(error) for words in _OUT_OF_RANGE)


@dataclass(frozen=True)
class Horizons:
    """How far a learner looks, in steps of one environment, as τ and t_ret are. NaN where it has no such thing."""

    discount_horizon: float = math.nan  # 1 / (1 − γ)
    rollout_steps: float = math.nan
    buffer_steps: float = math.nan


def horizon_of(discount: float) -> float:
    """1 / (1 − γ), which is infinite if there is no discount, and NaN for NaN."""
    return math.inf if discount >= 1 else 1 / (1 - discount)


class Learner(Protocol):
    """Between rounds it can be pickled, with its environments, and its copy goes on just as it would have."""

    horizons: Horizons

    def train(self, should_pause: Callable[[], bool]) -> None:
        """Take rounds until all of its steps are taken, or `should_pause()` holds after one. May raise `Diverged`."""

    def frozen(self) -> Frozen:
        """The policy in force. This is called in the middle of rounds, and must be quick. May raise `Diverged`."""

    def files(self) -> dict[str, bytes]:
        """The policy as files, by their paths in a folder."""


class Algorithm(Protocol):
    """Makes learners. It travels to the trials."""

    def source_of(self, folder: str) -> str:
        """What `policy:` takes for a learner's `files` in this folder."""

    def count_envs(self, settings: Mapping[str, Any]) -> int:
        """How many parallel environments it wants. Raises ValueError, which names the fix, for bad settings."""

    def make(self, envs: Sequence[gym.Env], steps: int, seed: int, settings: Mapping[str, Any]) -> Learner:
        """`steps` are over all of `envs`, which it must step in lockstep, and seed only at their first reset.

        Raises ValueError, which names the fix, for bad settings.
        """
