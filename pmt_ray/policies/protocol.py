"""What a rollout needs from a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.tasks import Task
from pmt_ray.hashing import digest


class Policy(Protocol):
    @property
    def fingerprint(self) -> str:
        """A hash of everything that decides the actions."""

    def act(
        self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Sequence[np.random.Generator]
    ) -> Sequence[Any] | NDArray:
        """An action for each environment of a batch.

        Each action depends, to the last bit, on that environment's own observation, step count and generator
        alone. Rollouts rely on it: a visit is the same whichever others it is batched with.
        """


@dataclass(frozen=True)
class Agent:
    """A policy that has been checked against its task."""

    task: Task
    policy: Policy
    source: str
    trained_on: str | None = None
    warnings: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.task.fingerprint, self.policy.fingerprint)
