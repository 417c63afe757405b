"""A task as the user names it, resolved to an exact Gymnasium environment."""

import importlib
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import mujoco
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from pmt_ray.envs.provenance import code_fingerprint
from pmt_ray.errors import InputError, suggest
from pmt_ray.hashing import digest

# Without a version these mean v4, the nearest to the v3 tasks of the paper and the zoo that Gymnasium still runs.
PAPER_TASKS = ("HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer")


@dataclass(frozen=True)
class Task:
    # The spec travels to workers, so an environment that was registered only on the driver works there too.
    spec: EnvSpec
    kwargs: dict[str, Any]
    observation_space: gym.Space
    action_space: gym.Space
    time_limit: int | None
    fingerprint: str

    def make(self) -> gym.Env:
        return _make(self.spec, self.kwargs)


def resolve_task(env_id: str, kwargs: Mapping[str, Any], folder: Path) -> Task:
    """Find the environment and make it once, to prove that it works. Modules and files are looked for in `folder`."""
    module, _, name = env_id.rpartition(":")
    if module:
        _import_registering_module(module, folder)
    spec = _find_spec(name)
    files = {key: path for key, value in kwargs.items() if (path := _named_file(key, value, folder))}
    arguments = {**kwargs, **{key: str(path) for key, path in files.items()}}
    try:
        env = _make(spec, arguments)
    except Exception as error:  # An environment's constructor may raise anything.
        cause = str(error).partition(" was raised from the environment creator")[0]
        advice = " Check its kwargs." if kwargs else ""
        raise InputError(f"{spec.id} could not be made: {type(error).__name__}: {cause}.{advice}") from error
    with env:
        time_limit = env.spec.max_episode_steps if env.spec else None
        settings = {**spec.kwargs, **kwargs, **{key: path.read_bytes() for key, path in files.items()}}
        wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
        fingerprint = digest(spec.id, settings, wrappers, time_limit, code_fingerprint(env, module))
        return Task(spec, arguments, env.observation_space, env.action_space, time_limit, fingerprint)


def _make(spec: EnvSpec, kwargs: Mapping[str, Any]) -> gym.Env:
    with _without_deprecation_notices():
        return gym.make(spec, **{"disable_env_checker": True, **kwargs})


@contextmanager
def _without_deprecation_notices() -> Iterator[None]:
    """The v4 tasks are chosen on purpose, and MuJoCo would drop a log file for each load of Gymnasium's own models."""

    def pass_on_others(message: str) -> None:
        if "deprecated" not in message:
            warnings.warn(message, stacklevel=1)

    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(pass_on_others)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    finally:
        mujoco.set_mju_user_warning(previous)


def _import_registering_module(module: str, folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        importlib.import_module(module)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(
            f"the module {module!r} could not be imported: {type(error).__name__}: {error}. "
            f"It must be installed, or lie in {folder}."
        ) from error


def _find_spec(env_id: str) -> EnvSpec:
    try:
        namespace, name, version = parse_env_id(env_id)
    except gym.error.Error:
        raise InputError(f"{env_id!r} is not a Gymnasium id. Write tasks as a list, such as [Hopper, Ant].") from None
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


def _named_file(key: str, value: Any, folder: Path) -> Path | None:
    """The file that a keyword such as `xml_file` names, if it is one of the user's."""
    if isinstance(value, str) and key.endswith(("file", "path")):
        path = folder / Path(value).expanduser()
        if path.is_file():
            return path
    return None
