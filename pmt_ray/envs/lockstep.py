"""Environments of one task that take each step together."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.atari import AtariGame
from pmt_ray.envs.interface import as_number, copied
from pmt_ray.envs.shown_task import ShownTask


class Lockstep(Protocol):
    def step(self, actions: Any) -> tuple[Any, NDArray, NDArray]:
        """Observations, rewards, and which episodes ended. The caller resets those environments."""


def in_lockstep(envs: Sequence[gym.Env], time_limit: int | None) -> tuple[Lockstep, float]:
    """The fastest way to step `envs`, and the time limit that the caller must keep because their wrappers do not."""
    if isinstance(first := envs[0], ShownTask) and first.is_flat:
        inner, limit = in_lockstep([cast(ShownTask, env).env for env in envs], time_limit)
        return _Shown(inner, first), limit
    if "mujoco" in sys.modules:  # Other tasks should not wait for its import.
        from pmt_ray.envs.locomotion import Locomotion, is_locomotion
        from pmt_ray.envs.locomotion_check import agrees_with_gymnasium

        if is_locomotion(first) and agrees_with_gymnasium(first):
            return Locomotion(envs), float(time_limit or math.inf)
    if isinstance(first, AtariGame):
        return first.batched(envs), math.inf
    return _OneByOne(envs), math.inf


@dataclass(frozen=True)
class _Shown:
    """A `Lockstep` whose observations gain the one-hot of their task."""

    inner: Lockstep
    shown: ShownTask

    def step(self, actions: Any) -> tuple[Any, NDArray, NDArray]:
        observations, rewards, ended = self.inner.step(actions)
        return self.shown.batch(observations), rewards, ended


@dataclass(frozen=True)
class _OneByOne:
    """The `Lockstep` for any environments. It calls Gymnasium's `step` on each."""

    envs: Sequence[gym.Env]

    def step(self, actions: Any) -> tuple[Any, NDArray, NDArray]:
        observations, rewards, ended = [], [], []
        for env, action in zip(self.envs, actions, strict=True):
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(copied(observation))
            rewards.append(as_number(reward))
            ended.append(bool(terminated or truncated))
        return observations, np.array(rewards), np.array(ended)
