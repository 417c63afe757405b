"""The pool for visits of geometric length that start from a reset.

A short visit is the beginning of a long one. So each pooled visit lasts 6τ steps, and stands for visits of every
length. The lengths then add no error of their own. One visit in 400 is longer still, and repeats the second half.
Where rewards still change so late that this could matter, the pooled visits must be made longer.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.mixing.variance_split import TaskMoments, split_variance
from pmt_ray.mixing.visit_pool import VisitPool

TAUS_IN_A_LONG_VISIT = 6
# Averages over the lengths stop at this many pooled visits, or 18τ, which one visit in 65 million passes.
_LONGEST = 3
# What lies past a pooled visit's end may move σ² by this share, or ρ by this share of ε.
_HARMLESS = 0.01


@dataclass(frozen=True, eq=False)
class LongVisitPool(VisitPool):
    mean_length: int
    centres: NDArray[np.float64]  # for each row, a rate near its task's, which keeps rounding out of the squares
    # With L a visit's length and X its total less L times the centre: each row's mean X, X² and X·L, over lengths.
    averages: NDArray[np.float64]

    @classmethod
    def from_pool(cls, pool: VisitPool, tau: int) -> "LongVisitPool":
        """The pool for geometric visits with a mean of `tau` steps, from a `pool` of long visits."""
        half, lengths = pool.row_steps // 2, np.arange(1, _LONGEST * pool.row_steps + 1)
        chances = (1 - 1 / tau) ** (lengths - 1)
        chances /= chances.sum()
        repeats = np.maximum(0, (lengths - 1) // half - 1)
        centres, averages = pool.moments.rates.repeat(pool.counts), []
        at_a_time = math.ceil(CHUNK_STEPS / len(lengths))
        for first in range(0, len(centres), at_a_time):
            rows = slice(first, first + at_a_time)
            sums = pool.sums[rows] - centres[rows, None] * pool.steps
            totals = sums[:, lengths - half * repeats] + repeats * (sums[:, [-1]] - sums[:, [half]])
            averages.append([np.einsum("ij,j", values, chances) for values in (totals, totals**2, totals * lengths)])
        return cls(pool.sums, pool.steps, pool.counts, pool.members, tau, centres, np.hstack(averages))

    @property
    def tau(self) -> int:
        return self.mean_length

    @property
    def total_steps(self) -> int:
        return self.tau

    @property
    def row_totals(self) -> NDArray[np.float64]:
        """Each row's mean over lengths."""
        return self.averages[0] + self.centres * self.tau

    @cached_property
    def moments(self) -> TaskMoments:
        plain, tau = self._moments_of_totals(), self.tau
        total, square, product = (self.task_means(values[self.members]) for values in self.averages)
        gap, length_square = total / tau, tau * (2 * tau - 1)
        # The last term makes up for measuring from the pool's own rate.
        variances = square - 2 * gap * product + (gap**2 + plain.rate_variances) * length_square
        covariances = (product - gap * length_square) / tau
        return TaskMoments(tau, self.counts, plain.rates, variances.clip(0) / tau, plain.rate_variances, covariances)

    @property
    def noise_variances(self) -> NDArray[np.float64]:
        """The part of each task's variance that comes from differences between rows.

        A mean over lengths has half the variance of a visit's total, whether its noise lasts a step or the visit.
        """
        return np.minimum(self.moments.variances, 2 * self.moments.rate_variances * self.counts * self.tau)

    def thinned(self, spacing: int) -> VisitPool:
        return self

    def is_cut_short(self, problem: Problem, epsilon: float) -> bool:
        """Whether it would matter if rewards went on along the trend of the second half, and did not repeat it."""
        curves = np.diff(np.add.reduceat(self.sums, self.firsts) / self.counts[:, None])
        late, later = np.arange(self.row_steps // 2, self.row_steps), np.arange(self.row_steps, 2 * self.row_steps)
        slopes, levels = np.polyfit(late, curves[:, late].T, 1)
        tails = np.tile(curves[:, late], 2), levels[:, None] + slopes[:, None] * later
        repeating, trending = (self._of_curves(np.hstack([curves, tail])) for tail in tails)
        rate_gap = problem.shares @ (trending.rates - repeating.rates)
        variance_gap = sum(split_variance(trending, problem)) - sum(split_variance(repeating, problem))
        variance = max(sum(split_variance(self.moments, problem)), epsilon**2)  # Less would give a t_ret of a step.
        return bool(abs(rate_gap) > _HARMLESS * epsilon or abs(variance_gap) > _HARMLESS * variance)

    def _of_curves(self, curves: NDArray[np.float64]) -> TaskMoments:
        """The tasks' moments, if every visit to a task paid the rewards in its row of `curves`."""
        return self.from_pool(VisitPool.of(curves.ravel(), curves.shape[1], np.ones(len(curves))), self.tau).moments
