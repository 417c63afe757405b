"""What a rollout needs from a policy, and what a loader is told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.tasks import Task
from pmt_ray.hashing import digest

# What a policy remembers of one environment's episode. It is empty at the episode's start.
Memory = dict[str, Any]
Rngs = Sequence[np.random.Generator]

HOW_TO_TRUST = "set trust: true in a study file, give trust=True to measure, or pass --trust to pmt policy check"


class Policy(Protocol):
    @property
    def fingerprint(self) -> str:
        """A hash of everything that decides the actions."""

    @property
    def exact_in_any_batch(self) -> bool:
        """Whether even the rounding of an action is the same in every batch, so that a block may be divided."""

    def act(
        self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Rngs, memories: Sequence[Memory]
    ) -> Sequence[Any] | NDArray:
        """An action for each environment of a batch.

        Each action depends on that environment's own observation, step count, generator and memory alone. Rollouts
        rely on it: a visit is the same whichever others it is batched with. Our own networks keep to it exactly.
        """


@dataclass(frozen=True)
class Loading:
    """The study's keys that say how to load a policy."""

    folder: Path = field(default_factory=Path.cwd)  # what paths are relative to
    zoo_dir: Path | None = None
    actions: str | None = None  # greedy or sampled, or None for the source's default
    device: str = "cpu"
    trust: bool = False

    def actions_on(self, task: Task) -> str:
        """ "greedy" or "sampled", for an SB3 agent. By default it samples on Atari alone, as in the zoo."""
        return self.actions or ("sampled" if task.game else "greedy")


@dataclass(frozen=True)
class Player:
    """A policy that has been checked against its task."""

    task: Task
    policy: Policy
    source: str
    trained_on: str | None = None
    warnings: tuple[str, ...] = ()
    actions: str | None = None  # greedy or sampled, where that is known
    device: str = "cpu"
    trained_steps: int | None = None
    later_settings: tuple[tuple[str, Any], ...] = ()  # of its cell, so that they reach the names of its blocks
    folder: Path | None = None  # where logs of its training may lie
    inputs: str = ""  # a hash of the data behind its task, once it has been probed

    def describe(self, label: str) -> str:
        """The subject of a sentence about it, given its task's label."""
        return f"The task {label} under the policy {self.source}"

    def settings(self) -> dict[str, Any]:
        """What is recorded with its results."""
        of_task = {key: getattr(self.task, key) for key in ("reward", "sticky", "reward_scale")}
        return {"actions": self.actions, "device": self.device, **of_task, "signal": self.task.variant.signal}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.task.fingerprint, self.policy.fingerprint, *self.later_settings)
