"""A *life* is one learner's training, with its policy frozen at each moment that a measure needs.

The first environment calls back before each of its steps. Whatever the learner was due to learn from the steps before
has then been learned, so the policy in force can be frozen in the middle of a round, and evaluated after it.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.continual import checkpoint_steps, forgetting, forward_transfer, myopic_gap
from pmt_ray.agents.learners.protocol import Algorithm, Diverged, Frozen, Learner
from pmt_ray.envs.switcher import Rules, Schedule, Timetable
from pmt_ray.envs.tasks import Task
from pmt_ray.kinds.learner.evaluation import FINAL_EFFORT, Evaluator, Played
from pmt_ray.kinds.learner.keys import SCORES
from pmt_ray.kinds.learner.training_env import TrainingEnv

# Of the visits that are sure to come, so many for each task are looked at.
_VISITS_AHEAD = 64


@dataclass(frozen=True)
class Course:
    """What a learner meets: its tasks, the rules by which they switch, and the length of its training."""

    tasks: Sequence[Task]
    labels: Sequence[str]
    rules: Rules
    steps: int  # over all of its environments
    checkpoints: int


@dataclass(frozen=True)
class Checkpoint:
    step: int
    task: int | None  # of the step before it
    online_reward_rate: float  # since the checkpoint before it
    played: list[Played] = field(default_factory=list)  # for each task

    def row(self) -> dict[str, Any]:
        scores = [played.scores() for played in self.played]
        by_score = {name: [each[name] for each in scores] for name in SCORES}
        return {"step": self.step, "task": self.task, "online_reward_rate": self.online_reward_rate, **by_score}


class Life:
    """A learner in training. It can be pickled between calls of `go_on`, and the copy must first `catch_up`."""

    def __init__(self, course: Course, algorithm: Algorithm, settings: Mapping[str, Any], seed: int):
        count, rules = algorithm.count_envs(settings), course.rules
        self._steps_each = math.ceil(course.steps / count)
        self._course, rules = course, replace(rules, planned_steps=self._steps_each)
        self.envs = [TrainingEnv(course.tasks, course.labels, rules) for _ in range(count)]
        self.learner: Learner = algorithm.make(self.envs, course.steps, seed, settings)
        self._schedule = Schedule(rules.switching, len(course.tasks), rules.schedule_seed or 0)
        visited = self._schedule.between(0, len(self._ends) + 1)
        due = checkpoint_steps(visited, self._ends, self._steps_each, course.checkpoints)
        self._due = [0, *due[:-1]][::-1]
        self._had, self._patience = Counter[int](), self._steps_each // course.checkpoints // 2
        self._waiting: list[tuple[Checkpoint, Frozen]] = []
        self._visit, self._task, self._totals = -1, -1, (0, 0.0)
        self._before_first: dict[int, Frozen | None] = {}  # None for the task in which training began
        self._after_last: dict[int, Frozen] = {}
        self.checkpoints: list[Checkpoint] = []
        self.measures: dict[str, dict[str, float]] = {}  # for each score, once it is over
        self.diverged_at: int | None = None
        self._doubts: set[str] = set()
        self.is_exact, self.seconds = True, {"training": 0.0, "evaluation": 0.0}

    @property
    def is_over(self) -> bool:
        return bool(self.measures) or self.diverged_at is not None

    def catch_up(self) -> None:
        """Bring an unpickled copy's environments back to where they were."""
        caught_up = [env.catch_up() for env in self.envs]
        self.is_exact &= all(caught_up)

    def go_on(self, evaluator: Evaluator) -> None:
        """Train until there are new checkpoints, and evaluate them."""
        self.envs[0].before_step = self._watch
        try:
            with self.timing("training"):
                self.learner.train(lambda: bool(self._waiting) and self._waiting[-1][0].step > 0)
            if not any(checkpoint.step for checkpoint, _ in self._waiting):
                self._end(evaluator)
            self._evaluate_waiting(evaluator)
        except Diverged:
            self.diverged_at = sum(env.steps for env in self.envs)
            with suppress(Diverged):
                self._evaluate_waiting(evaluator)
        self._doubts |= evaluator.doubts

    def summary(self) -> dict[str, Any]:
        played = [each for checkpoint in self.checkpoints for each in checkpoint.played]
        episodes, ended = (sum(len(getattr(each, name)) for each in played) for name in ("lengths", "returns"))
        paid = [reward for env in self.envs for reward in env.first_rewards.values()]
        return {
            "checkpoints": [checkpoint.row() for checkpoint in self.checkpoints],
            "measures": self.measures,
            "online_reward_rate": sum(env.reward for env in self.envs) / max(1, sum(env.steps for env in self.envs)),
            "tasks_visited": len(self._before_first),
            "visits": self._visit + 1,
            "diverged_at": self.diverged_at,
            **asdict(self.learner.horizons),
            "cut_episodes": 1 - ended / episodes if episodes else 0.0,
            "pays_evenly": all(paid) and not any(env.rewards_vary for env in self.envs),
            "is_exact": self.is_exact,
            "doubts": sorted(self._doubts),
            "cpu_seconds": self.seconds,
        }

    def close(self) -> None:
        for env in self.envs:
            env.close()

    @cached_property
    def _ends(self) -> NDArray[np.int64]:
        """The step at which each planned visit ends, but the last, counted in steps of one environment."""
        rules = self._course.rules
        return Timetable(rules, rules.schedule_seed or 0).ends_before(self._steps_each)

    def _watch(self) -> None:
        """Before a step: freeze the policy if a checkpoint is due, or a task's first or last visit needs it."""
        env = self.envs[0]
        if self._due and env.steps >= self._due[-1] and not self._should_wait():
            self._due.pop()
            self._waiting.append((self._checkpoint(), self._frozen()))
            self._had[self._task] += 1
        if env.switcher.visit != self._visit:
            self._visit, ended, self._task = env.switcher.visit, self._task, env.switcher.task
            if self._task not in self._before_first:
                self._before_first[self._task] = self._frozen() if self._before_first else None
            self._after_last.pop(self._task, None)
            if ended >= 0 and not self._is_sure_to_return(ended):
                self._after_last[ended] = self._frozen()

    def _should_wait(self) -> bool:
        """Whether a checkpoint that is due should be put off, under `tau: episode`.

        Ends of episodes cannot be planned. So it waits a little for one, in a task that has had the fewest checkpoints.
        """
        env, had = self.envs[0], self._had
        if self._course.rules.tau or not env.steps or env.steps - self._due[-1] >= self._patience:
            return False
        return env.switcher.visit == self._visit or had[self._task] > min(had[task] for task in self._before_first)

    def _is_sure_to_return(self, task: int) -> bool:
        tasks = self._course.tasks
        if self._course.rules.tau:
            sure = len(self._ends) + 1 - self._visit
        else:
            longest = max(each.time_limit or math.inf for each in tasks)
            sure = math.ceil((self._steps_each - self.envs[0].steps) / longest)
        ahead = min(max(1, sure), _VISITS_AHEAD * len(tasks))
        return task in self._schedule.between(self._visit, self._visit + ahead)

    def _checkpoint(self) -> Checkpoint:
        (steps_then, reward_then), steps = self._totals, sum(env.steps for env in self.envs)
        self._totals = steps, sum(env.reward for env in self.envs)
        online = (self._totals[1] - reward_then) / (steps - steps_then) if steps else math.nan
        return Checkpoint(steps, self._task if steps else None, online)

    def _frozen(self) -> Frozen:
        began, frozen = time.process_time(), self.learner.frozen()
        self.seconds["training"] -= (spent := time.process_time() - began)
        self.seconds["evaluation"] += spent
        return frozen

    def _evaluate_waiting(self, evaluator: Evaluator, effort: int = 1) -> None:
        with self.timing("evaluation"):
            while self._waiting:
                checkpoint, frozen = self._waiting[0]
                played = evaluator.play(frozen, range(len(self._course.tasks)), effort)
                del self._waiting[0]
                self.checkpoints.append(replace(checkpoint, played=played))

    def _end(self, evaluator: Evaluator) -> None:
        """Evaluate the final policy, and work out the myopic gap, forgetting and forward transfer."""
        self._evaluate_waiting(evaluator)
        self._waiting.append((self._checkpoint(), final := self.learner.frozen()))
        self._evaluate_waiting(evaluator, FINAL_EFFORT)
        with self.timing("evaluation"):
            before, after = (
                {task: evaluator.play(frozen, [task])[0].scores() for task, frozen in policies.items() if frozen}
                for policies in (self._before_first, self._after_last)
            )
            # Once more on the same seeds as the other policies, so that luck cancels in the differences.
            last = replace(self.checkpoints[-1], played=evaluator.play(final, range(len(self._course.tasks))))
        rows = [checkpoint.row() for checkpoint in (*self.checkpoints[:-1], last)]
        for name in SCORES:
            scores = np.array([row[name] for row in rows])
            self.measures[name] = {
                "myopic_gap": myopic_gap(dict(enumerate(scores[1:].T)), [row["task"] for row in rows[1:]]),
                "forgetting": forgetting({task: each[name] for task, each in after.items()}, scores[-1]),
                "forward_transfer": forward_transfer({task: each[name] for task, each in before.items()}, scores[0]),
            }

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        began = time.process_time()
        try:
            yield
        finally:
            self.seconds[part] += time.process_time() - began
