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
    """Open intervals. A body that has them earns 1 a step, and its episode ends outside them."""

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
        first, data = inner[0], [env.data for env in inner]
        self._body = body = _BODIES[first.spec.id]
        self._frames, self._action_shape = first.frame_skip, (len(envs), first.model.nu)
        limits = (body.speed_limit, body.health is not None, *(body.health or _Health()))
        self._rules: tuple[Any, ...] = (first.dt, first.model.nq, body.hidden, *map(float, limits))
        self._physics = [(env.model, env.data, env.data.ctrl) for env in inner]
        # Views of MuJoCo's own memory, which one call gathers.
        self._places = [(each.body("torso").xpos if body.follows_torso else each.qpos)[:1] for each in data]
        self._states = [view for each, x in zip(data, self._places, strict=True) for view in (each.qpos, each.qvel, x)]

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Observations, rewards, and which episodes terminated."""
        actions, body, frames = np.asarray(actions), self._body, self._frames
        if actions.shape != self._action_shape:
            raise ValueError(f"an action must have the shape {self._action_shape[1:]}, not {actions.shape[1:]}")
        before, costs = np.concatenate(self._places), body.control_cost * np.add.reduce(np.square(actions), axis=1)
        for (model, data, control), action in zip(self._physics, actions.astype(np.float64), strict=True):
            control[...] = action
            mujoco.mj_step(model, data, frames)
        return _outcome(np.concatenate(self._states), before, costs, *self._rules)


@numba.njit(cache=True)
def _outcome(
    flat: NDArray, before: NDArray, costs: NDArray, seconds: float, joints: int, hidden: int, *limits: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """`flat` has, for each environment, its positions, its speeds and its place along the track."""
    speed_limit, bonus, low, high, angle, others = limits
    states = flat.reshape(len(before), -1)
    observations = np.empty((len(states), states.shape[1] - 1 - hidden))
    rewards, fallen = np.empty(len(states)), np.empty(len(states), np.bool_)
    for row in range(len(states)):
        is_healthy = low < states[row, hidden] < high and abs(states[row, hidden + 1]) < angle
        for part in range(hidden, states.shape[1] - 1):
            limit = np.inf if part < joints else speed_limit
            observations[row, part - hidden] = min(max(states[row, part], -limit), limit)
            is_healthy &= part == hidden or abs(states[row, part]) < others
        rewards[row] = (states[row, -1] - before[row]) / seconds + bonus - costs[row]
        fallen[row] = bonus > 0 and not is_healthy
    return observations, rewards, fallen
