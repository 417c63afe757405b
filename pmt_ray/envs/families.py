"""From an entry of a study's `tasks` to its `Task`.

The entry's `physics`, `reset_options`, `wrappers` and `signal` make a *family* of tasks from one environment. Each is
checked here, and added to the task's fingerprint.
"""

import copy
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from pmt_ray.envs.constants import constants_of
from pmt_ray.envs.data_files import files_of_import, named_files, named_in, recording_files
from pmt_ray.envs.live_tasks import live_task
from pmt_ray.envs.modules import noting_imports, users_factory
from pmt_ray.envs.physics import has_any, model_of
from pmt_ray.envs.provenance import layers_of, sources_of
from pmt_ray.envs.switching_keys import SwitchingKeys
from pmt_ray.envs.task_entry import TaskEntry, WrapperEntry
from pmt_ray.envs.tasks import Task, least_limit, resolve_task
from pmt_ray.envs.variant import Wrapping
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.live import Live

# Raise this with any change to what a `Variant` gives, so that older rollouts are not reused.
_VARIANT_REVISION = 1
_PREPROCESSORS = ("gymnasium.wrappers.atari_preprocessing", "stable_baselines3.common.atari_wrappers")
_KEEP_THE_CLOCK = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper, gym.wrappers.TimeLimit)
_LONGEST_EPISODE_TRIED = 5000


def task_of(entry: TaskEntry, keys: SwitchingKeys, folder: Path) -> Task:
    """The task that `entry` describes under the study's `keys`. Modules and files are looked for in `folder`."""
    if isinstance(entry.env, Live):
        task = live_task(entry.env, entry.kwargs, entry.reward_scale)
    else:
        task = resolve_task(entry.env, entry.kwargs, folder, entry.reward_scale, keys.reward, keys.sticky)
    if entry.physics:
        task = _with_physics(task, entry.physics)
    if entry.reset_options:
        if task.game and not entry.wrappers:
            raise InputError(f"reset_options: {task.game} is an Atari game, and reads none. Use its kwargs instead.")
        task = _varied(task, entry.reset_options, reset_options=entry.reset_options)
        task = replace(task, files=task.files | named_in(entry.reset_options, folder))
    if entry.wrappers:
        task = _with_wrappers(task, entry.wrappers, folder)
    signal = entry.signal or keys.signal
    return task if signal == task.variant.signal else _varied(task, signal, signal=signal)


def _varied(task: Task, content: Any, **change: Any) -> Task:
    """The task with `change` made to its variant. `content` stands for that change in the fingerprint."""
    fingerprint = digest(task.bare_fingerprint, _VARIANT_REVISION, *change, content)
    return replace(task, variant=replace(task.variant, **change), bare_fingerprint=fingerprint)


def _with_physics(task: Task, given: dict[str, float]) -> Task:
    name, factors = task.spec.id, {key: factor for key, factor in given.items() if factor != 1}
    with task.make() as env:
        if (model := model_of(env)) is None:
            raise InputError(
                f"physics: {name} is not a MuJoCo environment, so it has no model to change. Remove physics. "
                "Its kwargs may have such a setting, as Pendulum has g."
            )
        if not factors:
            return task
        with task.make() as other:
            if model_of(other) is model:
                raise InputError(
                    f"physics: the instances of {name} share one MuJoCo model, so a factor would reach every task "
                    "that uses it. Have each instance load a model of its own."
                )
        idle = [f"{name} has no {key}, so that factor changes nothing." for key in factors if not has_any(model, key)]
    return replace(_varied(task, factors, physics=factors), warnings=(*task.warnings, *idle))


def _with_wrappers(task: Task, entries: list[WrapperEntry], folder: Path) -> Task:
    code, wrappings, settings = _NamedCode(folder), [], []
    used = task.files | named_in([entry.kwargs for entry in entries], folder)
    for entry in entries:
        files = named_files(entry.kwargs, folder)
        kwargs = {key: str(files[key]) if key in files else code.meant_by(it) for key, it in entry.kwargs.items()}
        wrappings.append(Wrapping(entry.wrapper, code.find(entry.wrapper), kwargs))
        settings.append((entry.wrapper, entry.kwargs | {key: path.read_bytes() for key, path in files.items()}))
    _refuse_preprocessing_twice(task, wrappings)
    variant = replace(task.variant, wrappers=tuple(wrappings))
    with noting_imports(folder), recording_files() as when_made:
        env = replace(task, variant=variant).make()
    with env:
        layers = [type(layer) for layer in layers_of(env)]
        theirs = [cls for layer in layers for cls in layer.__mro__ if not cls.__module__.startswith("pmt_ray.")]
        sources = sources_of(code.modules | {cls.__module__ for cls in theirs}, [*theirs, *code.found])
        for module in code.modules:
            used |= files_of_import(module, folder)
        return replace(
            _varied(task, (settings, sources), wrappers=variant.wrappers),
            observation_space=env.observation_space,
            action_space=env.action_space,
            constants=task.constants | constants_of([*code.found, *theirs]),
            files=used | when_made,
            time_limit=_time_limit_under(wrappings, env, least_limit(layers_of(env), task.time_limit)),
        )


class _NamedCode:
    """The classes and functions that a task's wrappers name."""

    def __init__(self, folder: Path):
        self._folder = folder
        self.modules: set[str] = set()
        self.found: list[Any] = []

    def find(self, text: str) -> Any:
        module, _, name = text.partition(":")
        try:
            files_of_import(module, self._folder)  # first, because only the first import reads them
            self.found.append(users_factory(module, name, self._folder))
        except InputError as error:
            raise InputError(f"wrappers: {error}") from error
        self.modules.add(module)
        return self.found[-1]

    def meant_by(self, value: Any) -> Any:
        """The object that a value such as python:MODULE:NAME names. Any other value stands for itself."""
        is_a_name = isinstance(value, str) and value.startswith("python:")
        return self.find(value.removeprefix("python:")) if is_a_name else value


def _refuse_preprocessing_twice(task: Task, wrappings: Iterable[Wrapping]) -> None:
    names = [each.name for each in wrappings if getattr(each.make, "__module__", "") in _PREPROCESSORS]
    if names and task.has_zoo_preprocessing:
        raise InputError(
            f"wrappers: {names[0]} is for a plain game, and {task.game} has the zoo's preprocessing already. Remove "
            "it, or put obs_type: grayscale in the task's kwargs to get the plain game."
        )


def _time_limit_under(wrappings: Iterable[Wrapping], env: gym.Env, declared: int | None) -> int | None:
    """The step at which `env` cuts its episodes off, which need not be the `declared` limit.

    A wrapper may skip frames, cut episodes off or hide their ends, and only playing shows that.
    """
    are_plain = all(isinstance(each.make, type) and issubclass(each.make, _KEEP_THE_CLOCK) for each in wrappings)
    if are_plain or not declared or declared > _LONGEST_EPISODE_TRIED:
        return declared
    with suppress(Exception):  # The probe will tell of any error.
        first = _step_of_cut_off(env, declared, seed=0)
        if first != declared and first == _step_of_cut_off(env, declared, seed=1):
            return first
    return declared


def _step_of_cut_off(env: gym.Env, declared: int, seed: int) -> int | None:
    """The step at which a random episode is truncated: `declared` if it terminates, and None if it lasts longer."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(seed)
    env.reset(seed=seed)
    for step in range(1, declared + 1):
        _, _, terminated, truncated, _ = env.step(actions.sample())
        if terminated or truncated:
            return declared if terminated else step
    return None
