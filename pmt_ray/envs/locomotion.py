"""The paper's five MuJoCo tasks, stepped as a batch.

Gymnasium's `step` spends up to as long in Python as in the physics. Here only `mj_step` is called for each environment,
and the arithmetic is done once for all of them, in Gymnasium's order and precision, so that every bit is the same.
`locomotion_check` makes sure of that for the release that is installed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import gymnasium as gym
import mujoco
import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.physics import ChangedPhysics
from pmt_ray.envs.provenance import layers_of

_CONTROLS, _POSITIONS, _SPEEDS, _PLACE = range(4)
_BOOKKEEPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


class _Health(NamedTuple):
    """The open intervals in which a body is healthy. It earns 1 a step inside them, and its episode ends outside."""

    low_height: float = -inf
    high_height: float = inf
    angle: float = inf
    others: float = inf


@dataclass(frozen=True)
class Body:
    """The constants in which Gymnasium's five tasks differ."""

    control_cost: float
    hidden: int = 1  # leading positions that the observation leaves out. The height comes next, and then the angle
    speed_limit: float = inf  # in the observation
    health: _Health | None = None
    follows_torso: bool = False  # rather than the first joint


BODIES = {
    "HalfCheetah-v4": Body(0.1),
    "Hopper-v4": Body(1e-3, speed_limit=10.0, health=_Health(0.7, inf, 0.2, 100.0)),
    "Walker2d-v4": Body(1e-3, speed_limit=10.0, health=_Health(0.8, 2.0, 1.0)),
    # Ant's interval is closed.
    "Ant-v4": Body(0.5, hidden=2, health=_Health(np.nextafter(0.2, 0), np.nextafter(1, 2)), follows_torso=True),
    "Swimmer-v4": Body(1e-4, hidden=2),
}


def is_locomotion(env: gym.Env) -> bool:
    """Whether it is one of the five as Gymnasium defines it, with nothing changed but its time limit and physics."""
    env = env.env if isinstance(env, ChangedPhysics) else env
    # A wrapper need not show in the spec.
    if any(type(layer) not in _BOOKKEEPERS for layer in layers_of(env)[:-1]):
        return False
    spec = env.spec
    if spec is None or spec.id not in BODIES or spec.kwargs or spec.additional_wrappers:
        return False
    return type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco.")


class Locomotion:
    """The `Lockstep` of these tasks. It bypasses the environments' wrappers, so the caller keeps the time limit."""

    def __init__(self, envs: Sequence[gym.Env]):
        inner: list[Any] = [env.unwrapped for env in envs]
        first, data = inner[0], [env.data for env in inner]
        self._body = body = BODIES[first.spec.id]
        self._frames, self._action_shape = first.frame_skip, (len(envs), first.model.nu)
        self._model, self._data = first.model, data  # One task's models are alike, and one stays in the cache.
        self._joints, self._motions = first.model.nq - body.hidden, first.model.nv
        self._rules = np.array([first.dt, body.speed_limit, bool(body.health), *(body.health or _Health())])
        # Where MuJoCo keeps each environment's numbers, for as long as `data` lives.
        places = [each.body("torso").xpos if body.follows_torso else each.qpos for each in data]
        views = [(each.ctrl, each.qpos[body.hidden :], each.qvel, x) for each, x in zip(data, places, strict=True)]
        self._addresses = np.array([[view.ctypes.data for view in own] for own in views], np.uintp)
        self._places = np.empty(len(envs))

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Observations, rewards, and which episodes terminated."""
        actions, model, frames = np.asarray(actions), self._model, self._frames
        if actions.shape != self._action_shape:
            raise ValueError(f"an action must have the shape {self._action_shape[1:]}, not {actions.shape[1:]}")
        costs = self._body.control_cost * np.add.reduce(np.square(actions), axis=1)
        _set_controls(self._addresses, actions.astype(np.float64), self._places)
        for data in self._data:
            mujoco.mj_step(model, data, frames)
        return _outcome(self._addresses, self._places, costs, self._joints, self._motions, self._rules)


def _as_pointer(typing: Any, address: Any) -> Any:
    """A pointer that compiled code can index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.float64)(numba.uintp), generate


_doubles_at: Any = intrinsic(_as_pointer)  # Callers give only the address, which mypy cannot know.


@compiled
def _set_controls(addresses: NDArray, actions: NDArray, places: NDArray) -> None:
    """Write the actions into MuJoCo's memory, and note in `places` where each body is along the track."""
    for row in range(len(actions)):
        controls, places[row] = _doubles_at(addresses[row, _CONTROLS]), _doubles_at(addresses[row, _PLACE])[0]
        for part in range(actions.shape[1]):
            controls[part] = actions[row, part]


@compiled
def _outcome(
    addresses: NDArray, before: NDArray, costs: NDArray, joints: int, motions: int, rules: NDArray
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """The observations, the rewards and which bodies have fallen, read from MuJoCo's memory after a step."""
    seconds, speed_limit, bonus, low, high, angle, others = rules
    observations = np.empty((len(before), joints + motions))
    rewards, fallen = np.empty(len(before)), np.empty(len(before), np.bool_)
    for row in range(len(before)):
        positions, speeds = _doubles_at(addresses[row, _POSITIONS]), _doubles_at(addresses[row, _SPEEDS])
        is_healthy = low < positions[0] < high and abs(positions[1]) < angle
        for part in range(joints):
            observations[row, part] = positions[part]
            is_healthy &= part == 0 or abs(positions[part]) < others
        for part in range(motions):
            observations[row, joints + part] = min(max(speeds[part], -speed_limit), speed_limit)
            is_healthy &= abs(speeds[part]) < others
        rewards[row] = (_doubles_at(addresses[row, _PLACE])[0] - before[row]) / seconds + bonus - costs[row]
        fallen[row] = bonus > 0 and not is_healthy
    return observations, rewards, fallen
