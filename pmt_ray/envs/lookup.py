"""From the name of an environment to its spec in Gymnasium's registry, and from a spec to an environment."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from pmt_ray.envs.atari_ids import spec_of_game
from pmt_ray.errors import InputError, suggest

# Without a version these mean v4, the nearest to the v3 tasks of the paper and the zoo that Gymnasium still runs.
PAPER_TASKS = ("HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer")
# These need not wait for its import.
_WITHOUT_MUJOCO = ("ale_py.", "gymnasium.envs.box2d.", "gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")


def make_env(spec: EnvSpec, kwargs: Mapping[str, Any]) -> gym.Env:
    # The v4 tasks are chosen on purpose.
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        nullcontext() if str(spec.entry_point).startswith(_WITHOUT_MUJOCO) else _without_mujocos_notices(),
    ):
        return gym.make(spec, **{"disable_env_checker": True, **kwargs})


@contextmanager
def _without_mujocos_notices() -> Iterator[None]:
    """Silence MuJoCo's notices of deprecated settings, which Gymnasium's own models use. Each would drop a log file."""
    import mujoco

    def pass_on_others(message: str) -> None:
        if "deprecated" not in message:
            warnings.warn(message, stacklevel=1)

    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(pass_on_others)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)


def find_spec(env_id: str) -> EnvSpec:
    """The spec that an id means. The id may lack its version, or be the bare name of an Atari game."""
    try:
        namespace, name, version = parse_env_id(env_id)
    except gym.error.Error:
        raise InputError(f"{env_id!r} is not a Gymnasium id. Write tasks as a list, such as [Hopper, Ant].") from None
    if game := spec_of_game(env_id):
        return game
    is_paper_task = namespace is None and name in PAPER_TASKS
    if is_paper_task and version is not None and version < 4:
        raise InputError(f"Gymnasium no longer runs {env_id}. Write {name}, which means {name}-v4 and suits v3 agents.")
    if version is None and env_id not in gym.registry:
        version = 4 if is_paper_task else find_highest_version(namespace, name)
    if (full_id := get_env_id(namespace, name, version)) in gym.registry:
        return gym.registry[full_id]
    known = (
        gym.registry if version is not None else [get_env_id(s.namespace, s.name, None) for s in gym.registry.values()]
    )
    hint = suggest(env_id, known)
    raise InputError(
        f"Gymnasium has no environment {env_id!r}. {hint + ' ' if hint.endswith('?') else ''}"
        "For one of your own, name the module that registers it, as in my_module:MyEnv-v0."
    )
