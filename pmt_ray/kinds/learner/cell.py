"""A cell of a learner study is one agent under one value of each key. It gives the trials, and their names.

An agent's settings may hold lists. Each combination of their values is a *point* of its grid, and a trial trains one
point on one seed.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pmt_ray.agents.learners.protocol import Algorithm
from pmt_ray.envs.constants import Constants
from pmt_ray.envs.switcher import Rules
from pmt_ray.envs.tasks import Task
from pmt_ray.hashing import digest
from pmt_ray.kinds.learner.evaluation import FEWEST_LANES, FINAL_EFFORT, guess_episode_steps
from pmt_ray.kinds.learner.keys import LearnerCell, seeds_of
from pmt_ray.kinds.learner.life import Course
from pmt_ray.kinds.learner.trial import Trial
from pmt_ray.policies.protocol import Loading
from pmt_ray.study.agents import AgentEntry

# Raise this with any change to the numbers, so that stored trials are not reused.
_REVISION = 1
_USUAL_CHECKPOINTS, _FEWEST_CHECKPOINTS = 20, 5
# Beside the checkpoints: the untrained policy, each task's first and last visits, and the final policy's larger one.
_MORE_EVALUATIONS = 3 + FINAL_EFFORT
# Steps of evaluation for each step of training, by whether the policy is a network that acts in compiled batches.
_EVALUATED_SHARE = {True: 1 / 2, False: 1 / 10}
_MOST_EVALUATED_SHARE = 3 / 4


@dataclass(frozen=True)
class TaskList:
    """A cell's tasks, made once however many cells have them."""

    tasks: list[Task]
    fingerprints: list[str]  # with the constants and the files that each reads


@dataclass(frozen=True)
class Point:
    """One value for each of an agent's settings."""

    written: dict[str, Any]
    settings: dict[str, Any]  # with objects in place of their names
    constants: Constants  # that the user's code in it reads
    count_envs: int
    # These are known once it has been tried out.
    code: str = ""  # a hash of that code
    is_compiled: bool = False
    usual_actions: str | None = None


@dataclass(frozen=True)
class Cell:
    keys: LearnerCell
    agent: AgentEntry
    algorithm: Algorithm
    points: list[Point]
    task_list: TaskList
    folder: Path

    @property
    def tuning_repeats(self) -> range:
        """The repeats on which its points are compared. They are negative, so that none is ever reported."""
        return range(-self.keys.tuning_seeds if len(self.points) > 1 else 0, 0)

    def columns(self, point: Point) -> dict[str, Any]:
        """The cell's columns in the results, at this point. A key left to its default shows what that came to."""
        keys, first = self.keys, self.task_list.tasks[0]
        actions = point.usual_actions and (keys.actions or point.usual_actions)
        defaults = {"checkpoints": self._checkpoints, "evaluation_steps": self._evaluation_steps(point)}
        agent = {"agent": self.agent.name, "algorithm": self.agent.algorithm, "n_envs": point.count_envs}
        settings = {"settings": json.dumps(point.written, ensure_ascii=False), "actions": actions}
        return keys.columns() | defaults | {"reward": first.reward, "sticky": first.sticky} | agent | settings

    def trial(self, point: Point, repeat: int) -> Trial:
        # Under `tau: episode`, one trial is the baseline of the cells of every `visit_length`.
        keys = self.keys if self.keys.tau else self.keys.model_copy(update={"visit_length": "fixed"})
        places, labels = keys.subset(keys.seed, repeat), keys.task_labels()
        seed, schedule_seed = seeds_of(keys.seed, repeat)
        rules = Rules(keys.tau, keys.switching, keys.on_return, schedule_seed, visit_length=keys.visit_length)
        tasks = [self.task_list.tasks[place] for place in places]
        course = Course(tasks, [labels[place] for place in places], rules, keys.steps, self._checkpoints)
        steps, actions = self._evaluation_steps(point), self.columns(point)["actions"]
        learner = self.agent.algorithm, point.written, point.code, seed
        # Stored names spell these out. Any later key counts through `later_settings`.
        order = rules.tau, rules.switching, rules.on_return, rules.schedule_seed, rules.planned_steps
        met = [self.task_list.fingerprints[place] for place in places], order, keys.steps, self._checkpoints
        name = digest(_REVISION, "learner", *learner, *met, steps, actions, *keys.later_settings("rollouts"))
        constants = dict(point.constants)
        for task in tasks:
            constants |= task.constants
        return Trial(name, course, self.algorithm, point.settings, seed, self._loading, steps, constants, keys.problem)

    @property
    def _loading(self) -> Loading:
        return Loading(self.folder, actions=self.keys.actions)

    @property
    def _checkpoints(self) -> int:
        """How many a life has. By default, fewer where even the least evaluation is long beside the training."""
        least = FEWEST_LANES * self.keys.size * max(map(guess_episode_steps, self.task_list.tasks))
        affordable = int(self.keys.steps * _MOST_EVALUATED_SHARE / least) - _MORE_EVALUATIONS
        return self.keys.checkpoints or min(max(affordable, _FEWEST_CHECKPOINTS), _USUAL_CHECKPOINTS)

    def _evaluation_steps(self, point: Point) -> int:
        in_all = self.keys.steps * _EVALUATED_SHARE[point.is_compiled]
        usual = int(in_all / (self.keys.size * (self._checkpoints + _MORE_EVALUATIONS)))
        return self.keys.evaluation_steps or max(1, usual)
