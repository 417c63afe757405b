"""Growing a pool until its interval is tight, most where the variance is (Neyman's allocation).

A pool grows in rounds. After each, `Goal` says whether to stop, or else how many visits each task should have next.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmt_ray.mixing.resampling import Margins
from pmt_ray.mixing.stitching import Stitcher
from pmt_ray.mixing.unseen import tail_variances, unpaid_variances
from pmt_ray.mixing.variance_split import split_variance
from pmt_ray.mixing.visit_pool import MOST_GROWTH

# Aim a little past the goal, so that the next round is usually the last.
_AIM = 0.8
# The part of the growth that is shared evenly, because a task that looks calm may not have shown its worst.
_EVEN_SHARE = 0.1
# That part beside a long tail. Tasks that look calm there may only have been lucky, and would be left reading low.
_EVEN_SHARE_BY_A_TAIL = 0.6


def task_weights(stitcher: Stitcher) -> list[float]:
    """How much one visit to each task moves the logarithm of the law, as shares of 1."""
    pool, problem = stitcher.pool, stitcher.problem
    gaps = pool.deviations / pool.total_steps
    pull_of_rate = 2 * problem.covariance_at(pool.tau) @ pool.moments.rates * pool.tau
    if problem.rel_error is not None:
        pull_of_rate -= 2 * sum(split_variance(pool.moments, problem)) * problem.shares / stitcher.rate
    pulls = pull_of_rate.repeat(pool.counts) * gaps + problem.shares.repeat(pool.counts) * pool.total_steps * gaps**2
    spreads = np.sqrt(pool.task_means((pulls - pool.task_means(pulls).repeat(pool.counts)) ** 2))
    # What a task has not shown counts as the spread that would give a margin, of two standard errors, as wide.
    unseen = problem.shares * (tail_variances(pool) + unpaid_variances(pool)) * np.sqrt(pool.counts) / 2
    part = _EVEN_SHARE_BY_A_TAIL if unseen.max() > spreads.max() else _EVEN_SHARE
    spreads = np.maximum(spreads, unseen)
    even = np.full(len(spreads), 1 / len(spreads))
    return (part * even + (1 - part) * (spreads / spreads.sum() if spreads.any() else even)).tolist()


@dataclass(frozen=True)
class Goal:
    """When a pool is large enough: once its interval is within `precision` of t_ret, or it has `most_visits`."""

    precision: float
    most_visits: int
    block_visits: int  # a pool that ends with a whole block is extended without rolling that block out again

    def reason_to_stop(self, counts: ArrayLike, margins: Margins) -> str | None:
        """Why a pool with these counts and margins should stop growing, or None if it should go on."""
        if margins.above <= math.log1p(self.precision):
            return "precision"
        if math.isfinite(margins.above) and margins.stitching >= _AIM * math.log1p(self.precision):
            return "stitching"
        return "budget" if np.sum(counts) >= self.most_visits else None

    def grown(self, counts: ArrayLike, margins: Margins, weights: Sequence[float]) -> tuple[int, ...]:
        """Each task's number of visits for the next round. `weights` are those of `task_weights`."""
        held, shares = np.array(counts), np.array(weights)
        if math.isinf(margins.above):
            shares, total = np.full(len(held), 1 / len(held)), MOST_GROWTH * held.sum()
        else:
            allowed = _AIM * (math.log1p(self.precision) ** 2 - margins.stitching**2)
            # The pool's variance is in proportion to Σ shares²/held, which is 1/total when held = shares × total.
            total = margins.pool_above**2 / allowed / (shares**2 / held).sum()
        extra = _at_most(np.maximum(0, shares * total - held), (MOST_GROWTH - 1) * held.sum())
        in_blocks = np.where(extra > 0, extra + -(held + extra) % self.block_visits, 0)
        room = self.most_visits - held.sum()
        return tuple((held + (in_blocks if in_blocks.sum() <= room else _at_most(extra, room))).tolist())


def lengthened(counts: ArrayLike, wanted: ArrayLike, most_visits: int) -> tuple[int, ...] | None:
    """Counts of at least `wanted`, or as near as `most_visits` in all allows. None if those are spent."""
    room = most_visits - int(np.sum(counts))
    return tuple(np.add(counts, _at_most(np.subtract(wanted, counts).clip(0), room)).tolist()) if room > 0 else None


def _at_most(wanted: NDArray, room: int) -> NDArray[np.int64]:
    """Whole numbers in the proportions of `wanted`: all of it if it fits, and otherwise exactly `room`."""
    running = np.ceil(wanted).cumsum()
    return np.diff(np.rint(running * min(1, room / running[-1])), prepend=0).astype(np.int64)
