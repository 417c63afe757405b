"""The switching problem as one Gymnasium environment, `pmt/Switching-v0`, to train on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from pmt_ray.envs.families import task_of
from pmt_ray.envs.interface import copied, naming_the_old_interface, restart
from pmt_ray.envs.switcher import Rules, Switcher
from pmt_ray.envs.switching_keys import TrainingKeys
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.values import LISTS, checked, explain, whole

# More in a row than Gymnasium's checker makes.
_SUSPICIOUS_SAME_SEEDS = 8


class SwitchingEnv(Switcher):
    """Environments with one `schedule_seed` visit the tasks in one order, whatever seeds their resets are given.

    `reset(options={"task": i})` begins an episode of that task *aside*: on another instance, with the clock stopped.
    """

    def __init__(
        self,
        tasks: Sequence[str | Mapping[str, Any]],
        tau: int | str,
        switching: str | Mapping[str, Any] = "random",
        on_return: str = "reset",
        reward: str | None = None,
        sticky: float | None = None,
        render_mode: None = None,
        *,
        observe_task: bool = False,
        schedule_seed: int | None = None,
        signal: str = "reward",
        visit_length: str = "fixed",
    ):
        given = {"tau": tau, "switching": switching, "on_return": on_return, "reward": reward, "sticky": sticky}
        named = {"observe_task": observe_task, "signal": signal, "visit_length": visit_length}
        keys = _checked({"tasks": tasks, **given, **named})
        if schedule_seed is not None:
            schedule_seed = checked("schedule_seed", whole(0, 2**63 - 1), schedule_seed)
        rules = Rules(keys.tau, keys.switching, keys.on_return, schedule_seed, visit_length=keys.visit_length)
        super().__init__(tasks_of(keys, Path.cwd()), rules)
        self._same_seeds = 0
        self._last_seed: int | None = None
        self._envs_aside: dict[int, gym.Env] = {}
        self._aside: int | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options and options.get("task") is not None:
            return self._begin_aside(checked("options: task", whole(0, len(self._tasks) - 1), options["task"]), seed)
        self._aside = None
        self._same_seeds = self._same_seeds + 1 if seed is not None and seed == self._last_seed else 0
        self._last_seed = seed
        if self._same_seeds == _SUSPICIOUS_SAME_SEEDS:
            gym.logger.warn(
                "Every reset has the same seed, which starts the schedule again, so the task never changes. Seed only "
                "the first. In RLlib, use batch_mode='truncate_episodes', or no seed."
            )
        return super().reset(seed=seed)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._aside is None:
            return super().step(action)
        with naming_the_old_interface(env := self._env()):
            observation, reward, terminated, truncated, info = env.step(action)
        return copied(observation), reward, terminated, truncated, info | {"task": self._aside}

    def close(self) -> None:
        super().close()
        while self._envs_aside:
            self._envs_aside.popitem()[1].close()

    def _env(self) -> gym.Env:
        return super()._env() if self._aside is None else self._envs_aside[self._aside]

    def _begin_aside(self, task: int, seed: int | None) -> tuple[Any, dict[str, Any]]:
        if self._schedule is None:
            gym.Env.reset(self, seed=seed)
        if task not in self._envs_aside:
            self._envs_aside[task] = self._tasks[task].make()
            # A spawned generator leaves the draws of the schedule's visits as they would have been.
            seed = int(self.np_random.spawn(1)[0].integers(2**32)) if seed is None else seed
        self._aside = task
        with naming_the_old_interface(env := self._env()):
            observation, info = restart(env, seed)
        return observation, info | {"task": task}


def tasks_of(keys: TrainingKeys, folder: Path) -> list[Task]:
    """The tasks as one agent meets them, all with the same spaces. Modules and files are looked for in `folder`."""
    tasks = [task_of(entry, keys, folder) for entry in keys.tasks]
    _check_same_spaces(tasks, keys.task_labels())
    return [task.shown_as(place, len(tasks)) for place, task in enumerate(tasks)] if keys.observe_task else tasks


def _check_same_spaces(tasks: Sequence[Task], labels: Sequence[str]) -> None:
    for task, label in zip(tasks, labels, strict=True):
        for kind in ("observation", "action"):
            first, other = (getattr(each, f"{kind}_space") for each in (tasks[0], task))
            if first != other:
                for_atari = " For Atari, put full_action_space: true in each game's kwargs." if task.game else ""
                raise InputError(
                    f"One environment needs one {kind} space, but {labels[0]} has {first} and {label} has {other}. "
                    f"Use variants of one task, such as {{env: Pendulum, kwargs: {{g: 2}}}}.{for_atari}"
                )


def _checked(arguments: dict[str, Any]) -> TrainingKeys:
    lists = {name: value for name, value in arguments.items() if name != "tasks" and isinstance(value, LISTS)}
    if any(len(set(map(repr, values))) != 1 for values in lists.values()):
        raise InputError("pmt/Switching-v0 takes one value for each argument. Only a study can sweep a list.")
    try:
        return TrainingKeys.model_validate(arguments | {name: values[0] for name, values in lists.items()})
    except ValueError as error:
        raise InputError(explain(error)) from None
