"""Taking what a user's environment returns, and saying why when it is not what Gymnasium asks for."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from pmt_ray.errors import InputError

_CONVERT = "Write it for Gymnasium, or wrap it in Shimmy's GymV21CompatibilityV0."


class BadInterface(InputError):
    """An environment does not behave as it must. A caller that knows the task's name adds that to the message."""


def copied(observation: Any) -> Any:
    """A copy, because an environment may write its next observation, or another instance's, into the same array."""
    if isinstance(observation, np.ndarray):
        return observation.copy(order="K")
    return observation if isinstance(observation, (int, np.integer)) else copy.deepcopy(observation)


def as_number(reward: Any) -> float:
    try:
        return float(reward)
    except (TypeError, ValueError):
        with suppress(TypeError, ValueError):
            return float(np.asarray(reward).item())
    raise BadInterface(f"the reward {reward!r} is not one number. Return a float from step, such as a weighted sum.")


def name_of(env: gym.Env) -> str:
    """The environment's Gymnasium id or, if it has none, the name of its class."""
    return getattr(env.unwrapped.spec, "id", type(env.unwrapped).__name__)


def restart(env: gym.Env, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
    """A copy of the observation and of the info that resetting `env` gives."""
    observation, info = env.reset() if seed is None else env.reset(seed=seed)
    # Copying `info` raises if it is only the second half of an observation that was returned alone.
    return copied(observation), {**({} if info is None else info)}


@contextmanager
def naming_the_old_interface(env: gym.Env) -> Iterator[None]:
    """Turn an error that old Gym's interface caused into a `BadInterface` that says so.

    Such errors come from deep in some wrapper, and do not say what is wrong.
    """
    try:
        yield
    except (TypeError, ValueError):
        if fault := _old_interface(env):
            raise BadInterface(f"{fault}, as in the old Gym. {_CONVERT}") from None
        raise


def _old_interface(env: gym.Env) -> str | None:
    """What is wrong with the innermost layer that has a fault."""
    if isinstance(env, gym.Wrapper) and (fault := _old_interface(env.env)):
        return fault
    name = type(env).__name__
    try:
        inspect.signature(env.reset).bind(seed=0, options=None)
    except TypeError:
        return f"{name}.reset lacks the parameters seed and options"
    with suppress(Exception):  # An error of the environment's own is better told by the first one's traceback.
        first: Any = env.reset(seed=0)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict | None)):
            return f"{name}.reset does not return (observation, info)"
        if (count := len(env.step(env.action_space.sample()))) != 5:
            wanted = "(observation, reward, terminated, truncated, info)"
            return f"{name}.step returns {count} values in place of {wanted}"
    return None
