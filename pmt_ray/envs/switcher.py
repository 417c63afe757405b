"""Several tasks as one environment, which visits them in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.interface import copied, naming_the_old_interface, restart
from pmt_ray.envs.schedules import Switching, draw_lengths, draw_schedule
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import generator


@dataclass(frozen=True)
class Rules:
    """When the task changes, and to which. The fields that are also a study's keys mean what those do."""

    tau: int  # 0 makes each episode a visit
    switching: Switching
    on_return: str
    schedule_seed: int | None = None  # without one, a reset's seed decides the schedule
    planned_steps: float = math.inf
    visit_length: str = "fixed"

    def __post_init__(self) -> None:
        if not self.tau and self.visit_length == "geometric":
            raise InputError(
                "visit_length: geometric needs a mean number of steps, and under tau: episode a visit lasts as long as "
                "its episode. Give tau a number, or remove visit_length."
            )


class Schedule:
    """The task of each visit, drawn as far as it is asked for."""

    def __init__(self, switching: Switching, num_tasks: int, seed: int):
        self._recipe, self._seed, self._tasks = (switching, num_tasks), seed, np.empty(0, np.int32)

    def between(self, first: int, beyond: int) -> NDArray[np.int32]:
        if beyond > len(self._tasks):  # A longer schedule begins with the shorter one.
            self._tasks = draw_schedule(*self._recipe, 2 * beyond + 62, np.random.default_rng(self._seed))
        return self._tasks[first:beyond]


class Timetable:
    """The step at which each visit ends, drawn as far as it is asked for. It does not depend on the order of tasks."""

    def __init__(self, rules: Rules, seed: int):
        self._rules, self._seed = rules, seed
        self._edges = np.zeros(1, np.int64)  # 0, and then each end

    def steps_in(self, visit: int) -> float:
        if not self._rules.tau:
            return math.inf
        while len(self._edges) < visit + 2:
            self._draw_more()
        return int(self._edges[visit + 1] - self._edges[visit])

    def ends_before(self, step: int) -> NDArray[np.int64]:
        """There are none if each episode is a visit, as those cannot be known ahead."""
        while self._rules.tau and self._edges[-1] < step:
            self._draw_more()
        return self._edges[1 : np.searchsorted(self._edges, step)]

    def _draw_more(self) -> None:
        tau, planned, visits = self._rules.tau, self._rules.planned_steps, 2 * len(self._edges) + 62
        is_geometric = self._rules.visit_length == "geometric"
        lengths = draw_lengths(tau, visits, generator(self._seed, "lengths")) if is_geometric else np.full(visits, tau)
        self._edges = edges = np.append(0, lengths.cumsum())
        if planned <= edges[-1]:
            # A learner runs on to the end of its round. A few steps in another task would then pass for its last visit.
            last = np.searchsorted(edges, planned)
            edges[last:] += max(0, int(planned) + tau // 2 - edges[last])


class Switcher(gym.Env):
    """The task changes when a visit's steps are over, whatever episodes do. A change truncates the episode under way.

    A reset with a seed starts the schedule again. Any other reset goes on with it. `info["task"]` is the task's index.
    """

    def __init__(self, tasks: Sequence[Task], rules: Rules):
        self._tasks, self._rules = tasks, rules
        self.observation_space, self.action_space = tasks[0].observation_space, tasks[0].action_space
        self._envs: dict[int, gym.Env] = {}
        self._schedule: Schedule | None = None
        self.visit, self.task, self._steps_left = -1, 0, 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._schedule is None:
            drawn, shared = int(self.np_random.integers(2**63)), self._rules.schedule_seed
            schedule_seed = drawn if shared is None else shared
            self._schedule = Schedule(self._rules.switching, len(self._tasks), schedule_seed)
            self._timetable = Timetable(self._rules, schedule_seed)
            self.visit, self._steps_left, self._ends_at_reset = -1, 0, False
            # For each task that has begun: where it was left, or None if its episode had ended.
            self._left_at: dict[int, tuple[Any, dict[str, Any]] | None] = {}
        if self._steps_left and not self._ends_at_reset:
            observation, info = self._restart()
        else:
            observation, info = self._begin_visit(self._schedule, seed)
        return observation, info | {"task": self.task}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise gym.error.ResetNeeded("The visit has ended. Call reset to begin the next.")
        env = self._envs[self.task]
        try:
            observation, reward, terminated, truncated, info = env.step(action)
        except (TypeError, ValueError):
            with naming_the_old_interface(env):  # Only now, to keep it off the path of every step.
                raise
        observation, has_ended = copied(observation), terminated or truncated
        self._steps_left -= 1
        is_left_midway = not (self._steps_left or has_ended)
        self._left_at[self.task] = (copied(observation), info) if is_left_midway else None
        self._ends_at_reset = not self._rules.tau and not (has_ended and self._has_lives_left(env))
        return observation, reward, terminated, truncated or not self._steps_left, info | {"task": self.task}

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or self._env().has_wrapper_attr(name)

    def get_wrapper_attr(self, name: str) -> Any:
        """It may be the present task's, as the `action_masks` that MaskablePPO asks for."""
        return getattr(self, name) if hasattr(self, name) else self._env().get_wrapper_attr(name)

    def _env(self) -> gym.Env:
        if self.task not in self._envs:
            self._envs[self.task] = self._tasks[self.task].make()
        return self._envs[self.task]

    def _has_lives_left(self, env: Any) -> bool:
        return self._tasks[self.task].has_zoo_preprocessing and not env.unwrapped.ale.game_over()

    def _begin_visit(self, schedule: Schedule, seed: int | None) -> tuple[Any, dict[str, Any]]:
        rules, self.visit, self._ends_at_reset = self._rules, self.visit + 1, False
        self._steps_left = self._timetable.steps_in(self.visit)
        self.task = int(schedule.between(self.visit, self.visit + 1)[0])
        if seed is not None and rules.schedule_seed is not None:
            return self._restart(seed)  # so that one task alone plays just as it would without this environment
        if self.task not in self._left_at or (rules.on_return == "reset" and rules.tau):
            return self._restart(int(self.np_random.integers(2**32)))
        return self._left_at[self.task] or self._restart()

    def _restart(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        with naming_the_old_interface(env := self._env()):
            return restart(env, seed)
