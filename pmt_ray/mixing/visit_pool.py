"""A *pool* of real visits to each task, from which the resampled method stitches its traces.

Each visit is held as a *row* of prefix sums. A *member* is a row that counts in the pool: a bootstrap leaves some rows
out, and has others twice.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmt_ray.mixing.rewards import CHUNK_STEPS, Rewards, read
from pmt_ray.mixing.variance_split import TaskMoments

# A pool is held in memory, at 8 bytes a step.
MOST_POOL_STEPS = 10**8
# Visits to each task. Fewer are likely to miss an event such as a walker's fall.
USUAL_POOL = 16
# In one round, because a small pool misjudges how large it has to be.
MOST_GROWTH = 8


@dataclass(frozen=True, eq=False)
class VisitPool:
    sums: NDArray[np.float64]  # sums[visit, point] is the reward of that visit's first steps[point] steps
    steps: NDArray[np.int64]  # from 0 to τ
    counts: NDArray[np.int64]  # for each task
    # The rows of `sums` that make up the pool: task by task, and within a task by total. A draw picks by rank, so
    # the same draws give nearly the same trace from a slightly different pool.
    members: NDArray[np.int64]

    @classmethod
    def of(cls, rewards: Rewards, tau: int, counts: ArrayLike) -> "VisitPool":
        """The pool of `counts` visits to each task. `rewards` are the visits end to end, task by task."""
        sums = np.zeros((len(rewards) // tau, tau + 1))
        at_a_time = max(1, CHUNK_STEPS // tau)
        for first in range(0, len(sums), at_a_time):
            visits = read(rewards, first * tau, (first + at_a_time) * tau).reshape(-1, tau)
            np.cumsum(visits, axis=1, out=sums[first : first + at_a_time, 1:])
        counts = np.asarray(counts, np.int64)
        return cls(sums, np.arange(tau + 1), counts, np.lexsort((sums[:, -1], np.arange(len(counts)).repeat(counts))))

    @property
    def row_steps(self) -> int:
        return int(self.steps[-1])

    # Here a row is one visit. These three differ in the pools whose rows are cut into visits.
    @property
    def tau(self) -> int:
        return self.row_steps

    @property
    def total_steps(self) -> int:
        """The steps that a row's total stands for."""
        return self.row_steps

    @property
    def row_totals(self) -> NDArray[np.float64]:
        return self.sums[:, -1]

    @cached_property
    def firsts(self) -> NDArray[np.int64]:
        """Where each task's members begin."""
        return self.counts.cumsum() - self.counts

    @cached_property
    def _totals(self) -> NDArray[np.float64]:
        return self.row_totals[self.members]

    @cached_property
    def deviations(self) -> NDArray[np.float64]:
        """Each member's total, less the mean of its task."""
        return self._totals - self.task_means(self._totals).repeat(self.counts)

    @cached_property
    def moments(self) -> TaskMoments:
        return self._moments_of_totals()

    def _moments_of_totals(self) -> TaskMoments:
        steps = self.total_steps
        variances = self.task_means(self.deviations**2) * self.counts / np.maximum(1, self.counts - 1) / steps
        rates = self.task_means(self._totals) / steps
        return TaskMoments(self.tau, self.counts, rates, variances, variances / (self.counts * steps))

    @property
    def noise_variances(self) -> NDArray[np.float64]:
        """The part of each task's variance that comes from differences between rows, and so may be misjudged."""
        return self.moments.variances

    def row_rates(self) -> list[NDArray[np.float64]]:
        """For each task, its rows' mean rewards, in the order in which they were rolled out."""
        return np.split(self.row_totals / self.total_steps, self.firsts[1:])

    def task_means(self, of_members: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(of_members, self.firsts) / self.counts

    def thinned(self, spacing: int) -> "VisitPool":
        """The same visits, seen only every `spacing` steps or so."""
        points = np.linspace(0, self.tau, -(-self.tau // spacing) + 1).round().astype(np.int64)
        return self if spacing == 1 else replace(self, sums=self.sums.take(points, axis=1), steps=points)

    def bootstrapped(self, rng: np.random.Generator) -> Self:
        """n − 1 of each task's n visits, with replacement. Drawing all n would understate the error of a mean."""
        counts = self.counts - 1
        drawn = self.firsts.repeat(counts) + rng.integers(self.counts.repeat(counts))
        return replace(self, counts=counts, members=self.members[np.sort(drawn)])
