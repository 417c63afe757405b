"""Whether the installed Gymnasium and MuJoCo still step a task as `Locomotion` does, which restates its rules.

Both take the same steps: a short walk, and then one from each side of every limit on the body's state.
"""

from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from pmt_ray.envs.locomotion import BODIES, Body, Locomotion
from pmt_ray.envs.lookup import make_env

_WALK = 12  # steps, with actions in each precision
_FAR = 1000.0  # past any limit that a release might add

Step = Callable[[NDArray], tuple[Any, ...]]


def agrees_with_gymnasium(env: gym.Env) -> bool:
    """Whether `Locomotion` gives Gymnasium's bits for this task, of which `is_locomotion` must hold.

    Each task is checked once, on an instance of its own, so `env` is left as it is.
    """
    bare: Any = env.unwrapped
    return _agrees(bare.spec.id, type(bare))  # type: ignore[arg-type]


@cache
def _agrees(env_id: str, env_class: Any) -> bool:
    try:
        with make_env(EnvSpec(env_id, env_class), {}) as env:
            return all(trial(env.unwrapped, _our_step) == trial(env.unwrapped, _their_step) for trial in _TRIALS)
    except Exception:  # A release may have renamed anything. If the fault is Gymnasium's, its own step will show it.
        return False


def _our_step(env: Any) -> Step:
    batch = Locomotion([env])
    return lambda action: tuple(column[0] for column in batch.step(action[None]))


def _their_step(env: Any) -> Step:
    def step(action: NDArray) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, _ = env.step(action)
        return observation, reward, terminated or truncated

    return step


def _bits(observation: NDArray, reward: float, has_ended: bool) -> tuple[Any, ...]:
    return observation.shape, observation.tobytes(), float(reward), bool(has_ended)


def _walk(env: Any, stepper: Callable[[Any], Step]) -> list[tuple[Any, ...]]:
    """The outcomes of a few random steps."""
    step, outcomes = stepper(env), []
    # Past the bounds too, which the physics clips and the cost does not.
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (_WALK, env.model.nu))
    for precision in (np.float32, np.float64):
        env.reset(seed=0)
        outcomes += [_bits(*step(action)) for action in actions.astype(precision)]
    return outcomes


def _at_limits(env: Any, stepper: Callable[[Any], Step]) -> list[tuple[Any, ...]]:
    """The outcomes of one step from each of the state's `_edges`.

    This spoils the model: a step becomes too short to move the body off a limit, and nothing pushes back.
    """
    env.model.opt.timestep = 1e-30
    env.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT.value
    env.reset(seed=0)
    step, start, joints, outcomes = stepper(env), env.state_vector(), env.model.nq, []
    for part, value in _edges(BODIES[env.spec.id], len(start)):
        state = start.copy()
        state[part] = value
        mujoco.mj_resetData(env.model, env.data)
        env.set_state(state[:joints], state[joints:])
        outcomes.append(_bits(*step(np.full(env.model.nu, 0.5))))
    return outcomes


_TRIALS = (_walk, _at_limits)


def _edges(body: Body, size: int) -> Iterator[tuple[int, float]]:
    """Parts of the state, each with a value to try: far out, on a limit, or the nearest number inside it."""
    yield from ((part, value) for part in range(size) for value in (-_FAR, _FAR))
    if health := body.health:
        intervals = dict.fromkeys(range(body.hidden, size), (-health.others, health.others))
        intervals[body.hidden] = (health.low_height, health.high_height)
        intervals[body.hidden + 1] = (-health.angle, health.angle)
        for part, (low, high) in intervals.items():
            for limit, inwards in ((low, high), (high, low)):
                if isfinite(limit):
                    yield from ((part, limit), (part, np.nextafter(limit, inwards)))
