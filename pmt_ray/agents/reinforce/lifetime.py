"""Training one learner to the end, with pauses to measure it. Measuring never changes what it learns."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.continual import checkpoint_steps, forgetting, forward_transfer, myopic_gap
from pmt_ray.agents.reinforce.moves import places_in
from pmt_ray.agents.reinforce.rates import chance_rates, exact_rates, sampled_rates
from pmt_ray.agents.reinforce.rows import Matrix
from pmt_ray.agents.reinforce.settings import Course
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator

CHECKPOINTS = 50
GAP_CHECKPOINTS = 10
_DRAWS = 100  # at least, over all of a seed's tasks, and again over all that its myopic gap needs


class Learner(Protocol):
    weights: Matrix
    step: int
    visit: int  # how many are over

    @property
    def reward(self) -> int: ...

    def train(self, until_step: int, until_visit: int) -> None: ...


class Lifetime:
    """One learner's training and its measures.

    The first `tracked` tasks to be visited also get `curves`: their exact rates at evenly spaced checkpoints.
    """

    def __init__(self, learner: Learner, progression: Progression, course: Course, tracked: int = 0):
        self._learner, self._course, self._goals = learner, course, progression.goals
        self._size, self._tasks = progression.size, progression.tasks(course.most_visits)
        self._rng = generator(progression.seed, "evaluation")
        self._gap_rng = generator(progression.seed, "myopic gap")
        self._tracked = _by_first_visit(self._tasks, len(self._goals))[:tracked] if tracked else []
        spaced = np.unique(np.linspace(0, course.steps, CHECKPOINTS + 1).round().astype(int))
        self._curve_steps = set(spaced.tolist() if tracked else [])
        ends = range(course.tau, course.steps, course.tau) if course.tau else ()
        self._gap_steps = set(checkpoint_steps(self._tasks, ends, course.steps, GAP_CHECKPOINTS))
        self._checkpoints = sorted(self._curve_steps | self._gap_steps, reverse=True)
        self._frozen: list[tuple[int, Matrix]] = []  # the task and the weights at each of the gap's checkpoints
        self._last_checkpoint = self._visits_by_then = 0
        self.curves: list[dict[str, Any]] = []

    def measure(self) -> dict[str, float]:
        """The learner's measures by their columns' names, after it has been trained to the end."""
        untrained = self._learner.weights.copy()
        before, after = self._train()
        final = self._rates(self._learner.weights, range(len(self._goals)))
        at_first = dict(zip(before, self._rates(untrained, list(before)), strict=True))
        online = self._learner.reward / self._course.steps
        return {
            "reward_rate": float(final.mean()),
            "chance_rate": float(chance_rates(self._size, self._course.episode_cap, self._goals).mean()),
            "training_rate": online,
            "forgetting": forgetting(after, final),
            "forward_transfer": forward_transfer(before, at_first),
            "tasks_visited": len(before) + 1,
            "online_reward_rate": online,
            "myopic_gap": self._myopic_gap(),
        }

    def _myopic_gap(self) -> float:
        current = [task for task, _ in self._frozen]
        if len(tasks := sorted(set(current))) == 1:
            return math.nan
        draws = math.ceil(_DRAWS / (len(tasks) * len(current)))
        rates = np.array([self._sampled(weights, tasks, draws, self._gap_rng) for _, weights in self._frozen])
        return myopic_gap(dict(zip(tasks, rates.T, strict=True)), current)

    def _train(self) -> tuple[dict[int, float], dict[int, float]]:
        """Two sets of rates by task, taken while the learner is trained to the end.

        One is from before the first visit to each task but the first. The other is from after the last visit to each
        task but the last.
        """
        learner, course, returns_at = self._learner, self._course, _next_visits(self._tasks)
        longest_visit = course.tau or course.episode_cap
        before: dict[int, float] = {}
        after: dict[int, float] = {}
        for visit, task in enumerate(map(int, self._tasks)):
            if task not in before and task != self._tasks[0]:
                self._finish(visit)
                before[task] = self._rates(learner.weights, [task])[0]
            if (returns_at[visit] - learner.visit) * longest_visit < course.steps - learner.step:
                continue  # There is sure to be time for another visit to this task.
            self._finish(visit + 1)
            if learner.step == course.steps:
                after.pop(task, None)
                break
            after[task] = self._rates(learner.weights, [task])[0]
        return before, after

    def _finish(self, visits: int) -> None:
        """Train until `visits` visits are over, and measure at each checkpoint on the way."""
        while self._checkpoints:
            self._learner.train(self._checkpoints[-1], visits)
            if self._learner.step < self._checkpoints[-1]:
                return
            step = self._checkpoints.pop()
            if step in self._curve_steps:
                self._record(step)
            if step in self._gap_steps:
                self._freeze(step)
        self._learner.train(self._course.steps, visits)

    def _freeze(self, step: int) -> None:
        """Keep the weights for the myopic gap. If each episode is a visit, they count for the last one that ended."""
        visit = (step - 1) // self._course.tau if self._course.tau else max(self._learner.visit - 1, 0)
        self._frozen.append((int(self._tasks[visit]), self._learner.weights.copy()))

    def _record(self, step: int) -> None:
        """Add a point to each tracked task's curve."""
        tau, places, goals = self._course.tau, places_in(self._size), self._goals[self._tracked]
        first = self._last_checkpoint // tau if tau else self._visits_by_then
        visited = set(self._tasks[first : math.ceil(step / tau) if tau else self._learner.visit].tolist())
        rates = exact_rates(self._learner.weights, places, goals, self._course.episode_cap)
        for order, (task, (x, y, z), rate) in enumerate(zip(self._tracked, places[goals], rates, strict=True)):
            self.curves.append(
                {"task": order, "goal": f"{x},{y},{z}", "step": step, "reward_rate": rate, "trained": task in visited}
            )
        self._last_checkpoint, self._visits_by_then = step, self._learner.visit

    def _rates(self, weights: Matrix, tasks: Sequence[int]) -> NDArray[np.float64]:
        return self._sampled(weights, tasks, math.ceil(_DRAWS / len(self._goals)), self._rng)

    def _sampled(
        self, weights: Matrix, tasks: Sequence[int], draws: int, rng: np.random.Generator
    ) -> NDArray[np.float64]:
        goals = self._goals[list(tasks)]
        return sampled_rates(weights, places_in(self._size), goals, self._course.episode_cap, draws, rng)


def _by_first_visit(tasks: NDArray[np.int32], count: int) -> list[int]:
    return list(dict.fromkeys([*tasks.tolist(), *range(count)]))


def _next_visits(tasks: NDArray[np.int32]) -> NDArray[np.int64]:
    """For each visit, the next to the same task, or len(tasks) if there is none."""
    order, following = np.argsort(tasks, kind="stable"), np.full(len(tasks), len(tasks))
    same = tasks[order[1:]] == tasks[order[:-1]]
    following[order[:-1][same]] = order[1:][same]
    return following
