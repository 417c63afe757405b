"""Long traces, stitched from a pool of visits under fresh schedules. Their rate is known, and nothing is cut off."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import draw_schedule, round_length
from pmt_ray.mixing.last_miss import Tilted, fill_levels, locate, outline, pick_members, stitched_return_times
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.variance_split import split_variance
from pmt_ray.mixing.visit_pool import VisitPool

# The longest t_ret, in visits, whose traces fit in memory.
MOST_VISITS_TO_MIX = 100_000
_STARTS_IN_A_TRACE = 256
# In units of t_ret: the starts are spread over the span, and the tail lets the last of them settle.
SPAN, _TAIL = 100, 15
_MOST_VISITS_IN_ALL = 2 * 10**8
# A distance of exactly ε is within, and must stay so when sums are rounded.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Draw:
    """The luck of one trace. It can be applied to any pool of the same tasks."""

    schedule: NDArray[np.int32]
    ranks: NDArray[np.float64]  # which of its task's members each visit is, from 0 to 1
    starts: NDArray[np.float64]  # in visits


class Stitcher:
    def __init__(self, pool: VisitPool, problem: Problem):
        self.pool, self.problem = pool, problem
        self.rate = float(problem.shares @ pool.moments.rates)
        self.epsilon = problem.epsilon_at(self.rate)
        rates = self.rate - _missing_spread(pool, problem) / pool.tau
        self._tilted = Tilted(pool.sums, pool.steps, pool.members, rates, self.epsilon * (1 + ROUNDING))
        self._ends, self._peaks = outline(self._tilted)
        self._levels = np.empty((2, 2, 0))

    def return_times(self, draw: Draw) -> NDArray[np.int64]:
        trace = self._trace(draw)
        # Kept between traces, because fresh memory takes longer to get than to fill.
        if self._levels.shape[-1] != len(trace):
            self._levels = np.empty((2, 2, len(trace)))
        fill_levels(self._ends, self._peaks, trace, *self._levels)
        visits, points = locate(draw.starts, len(self.pool.steps))
        return stitched_return_times(self._tilted, self._peaks, trace, self._levels, visits, points)

    def start_offsets(self, draw: Draw) -> NDArray[np.int64]:
        """Each start, as an offset into the pool's rewards."""
        visits, points = locate(draw.starts, len(self.pool.steps))
        return self.pool.members[self._trace(draw)[visits]] * self.pool.tau + self.pool.steps[points]

    def rough_visits_to_mix(self) -> float:
        """The law, plus the time that it takes to forget the most extreme visit."""
        law = t_ret_law(sum(split_variance(self.pool.moments, self.problem)), self.epsilon)
        return 1 + (law + self._peaks.max() / self.epsilon) / self.pool.tau

    def _trace(self, draw: Draw) -> NDArray[np.uint32]:
        return pick_members(draw.schedule, draw.ranks, self.pool.firsts, self.pool.counts)


@dataclass(frozen=True)
class Draws:
    """Independent traces, each long enough for a t_ret of `visits_to_mix` visits. They are the same each time."""

    problem: Problem
    visits_to_mix: float
    count: int
    seed: np.random.SeedSequence

    @classmethod
    def suited_to(cls, stitcher: Stitcher, count: int, seed: np.random.SeedSequence) -> "Draws | None":
        """Up to `count` traces, or None if t_ret is too long to stitch."""
        draws = cls(stitcher.problem, stitcher.rough_visits_to_mix(), count, seed)
        while draws.visits_to_mix <= MOST_VISITS_TO_MIX:
            # The rough figure misses what a long round of tasks adds.
            seen = stitcher.return_times(next(iter(draws))).mean() / stitcher.pool.tau
            if seen < 1.5 * draws.visits_to_mix:
                return replace(draws, count=min(count, _MOST_VISITS_IN_ALL // draws._length))
            draws = replace(draws, visits_to_mix=seen)
        return None

    def __iter__(self) -> Iterator[Draw]:
        rng, span, length = np.random.default_rng(self.seed), self._span, self._length
        for _ in range(self.count):
            schedule = draw_schedule(self.problem.switching, self.problem.num_tasks, length, rng)
            starts = (np.arange(_STARTS_IN_A_TRACE) + rng.random(_STARTS_IN_A_TRACE)) * span / _STARTS_IN_A_TRACE
            yield Draw(schedule, rng.random(length), starts)

    @property
    def _span(self) -> int:
        """Whole rounds, so that every moment of a round is as likely to be a start."""
        rounds = round_length(self.problem.switching, self.problem.num_tasks)
        return rounds * math.ceil(max(_STARTS_IN_A_TRACE, SPAN * self.visits_to_mix) / rounds)

    @property
    def _length(self) -> int:
        return self._span + math.ceil(_TAIL * self.visits_to_mix)


def _missing_spread(pool: VisitPool, problem: Problem) -> NDArray[np.float64]:
    """What to add to each member's total, so that a stitched trace has an unbiased σ².

    Drawing from n visits gives (n − 1)/n of their task's variance. But noise in the tasks' rates gives some back as
    variance between tasks: nearly all of it under random switching, and none under a cycle.
    """
    given_back = problem.covariance.diagonal() / problem.shares
    stretch = np.sqrt(np.maximum(0, pool.counts - given_back) / np.maximum(1, pool.counts - 1))
    return (stretch - 1).repeat(pool.counts) * pool.deviations
