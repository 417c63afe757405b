"""A *live* task, which the caller gives as an environment or as a function that returns one, and not by its id.

It gets no preprocessing.
"""

import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pmt_ray.envs.interface import name_of
from pmt_ray.envs.provenance import layers_of
from pmt_ray.envs.tasks import Task, least_limit
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.live import Live
from pmt_ray.snapshot import Snapshot

_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_GIVE_A_FUNCTION = "Give a function that makes a new one each time, such as lambda: gymnasium.make(...)."


def live_task(live: Live, kwargs: Mapping[str, Any], reward_scale: float) -> Task:
    make, warnings = _maker(live, kwargs)
    with make() as env:
        # Visits are seeded by the id, so they equal those of the same environment in a study file.
        spec = EnvSpec(name_of(env))
        limit = least_limit(layers_of(env))
        spaces = env.observation_space, env.action_space
    # Its name is enough: its rollouts last only as long as its study.
    fingerprint = digest("live", live, kwargs)
    return Task(spec, {}, *spaces, limit, fingerprint, reward_scale, maker=make, warnings=warnings)


def _maker(live: Live, kwargs: Mapping[str, Any]) -> tuple[Callable[[], gym.Env], tuple[str, ...]]:
    """A function that makes instances which are ours to step and to close, and any warnings."""
    if not callable(live.given) or isinstance(live.given, gym.Env):
        env = _checked(live.given, f"{live} is")
        if kwargs:
            raise InputError(f"{live} is made already, so it can take no kwargs. Remove them, or give a function.")
        return _copier(env, live)
    make = partial(live.given, **kwargs)
    try:
        made = make(), make()
    except Exception as error:  # The user's function may raise anything.
        raise InputError(
            f"{live} could not be made: {type(error).__name__}: {error}. It must return an environment, and need no "
            "arguments but the task's kwargs."
        ) from error
    one, other = (_checked(env, f"{live} returns") for env in made)
    if one.unwrapped is other.unwrapped:  # as from `lambda: env`
        return _copier(one, live)
    one.close()
    other.close()
    return make, ()


def _checked(env: Any, subject: str) -> gym.Env:
    if hasattr(env, "num_envs") and not isinstance(env, gym.Env):
        raise InputError(
            f"{subject} a vector environment, and a task is a single one. Give the function that makes one of its "
            "environments. An SB3 model brings its own VecNormalize and VecFrameStack."
        )
    if not isinstance(env, gym.Env):
        raise InputError(
            f"{subject} an object of type {type(env).__name__}, which is not a gymnasium.Env. A task is a Gymnasium "
            "id, an environment, or a function that returns one."
        )
    for name in ("observation_space", "action_space"):
        if not hasattr(env, name):
            raise InputError(f"{subject} an environment with no {name}. Set it in the constructor.")
    return env


def _copier(env: gym.Env, name: str) -> tuple[Callable[[], gym.Env], tuple[str, ...]]:
    """A function that makes copies of `env`, and any warnings. `env` itself is never reset, stepped or closed."""
    monitor = sys.modules.get("stable_baselines3.common.monitor")
    # Copies must not add their episodes to the log of the caller's training.
    logs = (monitor.ResultsWriter,) if monitor else ()

    def copy(snapshot: Snapshot) -> gym.Env:
        for layer in layers_of(new := snapshot.copy()):
            if monitor and isinstance(layer, monitor.Monitor):
                layer.results_writer, layer.allow_early_resets = None, True
        return new

    try:
        whole = Snapshot(env, (*_LOCKS, *logs))
        snapshot = Snapshot(env, (*_LOCKS, *logs), by_constructor=True) if whole.without_pickle else whole
        if snapshot.without_pickle:
            raise TypeError(f"it holds a {type(snapshot.without_pickle[0]).__name__}")
        copy(snapshot).close()
    except Exception as error:  # The user's classes may raise anything.
        raise InputError(
            f"{name} cannot be copied ({error}), and visits run on many instances side by side. {_GIVE_A_FUNCTION}"
        ) from error
    doubts = {
        f"The simulator of {name} cannot be copied, so it is made anew from its constructor's arguments, and any "
        "later change to it is lost.": snapshot is not whole,
        f"{name} keeps an array that is a view of other memory, and in its copies that array stands alone. Their "
        "rewards may be wrong.": snapshot.cuts_views,
    }
    return partial(copy, snapshot), tuple(f"{text} {_GIVE_A_FUNCTION}" for text, holds in doubts.items() if holds)
