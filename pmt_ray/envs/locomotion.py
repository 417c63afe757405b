"""The paper's five MuJoCo tasks, stepped as a batch.

Gymnasium's `step` spends up to as long in Python as in the physics. Here only `mj_step` is called for each environment,
and the arithmetic is done once for all of them, in Gymnasium's order and precision, so that every bit is the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import gymnasium as gym
import mujoco
import numba
import numpy as np
from numpy.typing import NDArray


class _Health(NamedTuple):
    """Open intervals. An episode ends outside them."""

    low_height: float = -inf
    high_height: float = inf
    angle: float = inf
    others: float = inf


@dataclass(frozen=True)
class _Body:
    control_cost: float
    hidden: int = 1  # leading positions that the observation leaves out. The height comes next, and then the angle
    speed_limit: float = inf  # in the observation
    health: _Health | None = None
    follows_torso: bool = False  # rather than the first joint


_BODIES = {
    "HalfCheetah-v4": _Body(0.1),
    "Hopper-v4": _Body(1e-3, speed_limit=10.0, health=_Health(0.7, inf, 0.2, 100.0)),
    "Walker2d-v4": _Body(1e-3, speed_limit=10.0, health=_Health(0.8, 2.0, 1.0)),
    # Ant's interval is closed.
    "Ant-v4": _Body(0.5, hidden=2, health=_Health(np.nextafter(0.2, 0), np.nextafter(1, 2)), follows_torso=True),
    "Swimmer-v4": _Body(1e-4, hidden=2),
}


def is_locomotion(env: gym.Env) -> bool:
    """Whether it is one of the five as Gymnasium defines it, with nothing changed but its time limit."""
    spec = env.spec
    if spec is None or spec.id not in _BODIES or spec.kwargs or spec.additional_wrappers:
        return False
    return type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco.")


class Locomotion:
    """It bypasses the environments' wrappers, so the caller keeps the time limit. Resets are the environments' own."""

    def __init__(self, envs: Sequence[gym.Env]):
        inner: list[Any] = [env.unwrapped for env in envs]
        first = inner[0]
        self._body, self._frames, self._seconds = _BODIES[first.spec.id], first.frame_skip, first.dt
        self._action_shape = (len(envs), first.model.nu)
        self._positions, self._speeds = np.empty((len(envs), first.model.nq)), np.empty((len(envs), first.model.nv))
        self._places = [env.data.body("torso").xpos if self._body.follows_torso else env.data.qpos for env in inner]
        self._parts = [
            (env.model, env.data, env.data.ctrl, env.data.qpos, env.data.qvel, positions, speeds)
            for env, positions, speeds in zip(inner, self._positions, self._speeds, strict=True)
        ]

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Observations, rewards, and which episodes terminated."""
        actions, body, frames = np.asarray(actions), self._body, self._frames
        if actions.shape != self._action_shape:
            raise ValueError(f"an action must have the shape {self._action_shape[1:]}, not {actions.shape[1:]}")
        before = [place[0] for place in self._places]
        for (model, data, control, qpos, qvel, positions, speeds), action in zip(self._parts, actions, strict=True):
            control[:] = action
            mujoco.mj_step(model, data, frames)
            positions[:], speeds[:] = qpos, qvel
        rewards = np.array([place[0] - start for place, start in zip(self._places, before, strict=True)])
        rewards /= self._seconds
        if body.health:
            rewards += 1
        rewards -= body.control_cost * np.square(actions).sum(axis=1)
        state = self._positions, self._speeds, body.hidden
        fallen = _fallen(*state, *body.health) if body.health else np.zeros(len(rewards), bool)
        return _observe(*state, body.speed_limit), rewards, fallen


@numba.njit(cache=True)
def _observe(positions: NDArray, speeds: NDArray, hidden: int, limit: float) -> NDArray[np.float64]:
    shown = positions.shape[1] - hidden
    observations = np.empty((len(positions), shown + speeds.shape[1]))
    for row in range(len(positions)):
        for joint in range(shown):
            observations[row, joint] = positions[row, hidden + joint]
        for joint in range(speeds.shape[1]):
            observations[row, shown + joint] = min(max(speeds[row, joint], -limit), limit)
    return observations


@numba.njit(cache=True)
def _fallen(
    positions: NDArray, speeds: NDArray, height: int, low: float, high: float, angle: float, others: float
) -> NDArray[np.bool_]:
    fallen = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        is_healthy = low < positions[row, height] < high and abs(positions[row, height + 1]) < angle
        for value in positions[row, height + 1 :]:
            is_healthy &= abs(value) < others
        for value in speeds[row]:
            is_healthy &= abs(value) < others
        fallen[row] = not is_healthy
    return fallen
