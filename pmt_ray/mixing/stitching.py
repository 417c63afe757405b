"""*Stitching*: making long traces by drawing a schedule of tasks, and a pooled visit for each of its entries.

Such a trace has a known reward rate, and is long enough that no start is cut off by its end. A `Draw` holds the random
choices of one trace, and a `Stitcher` applies them to a pool.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import draw_schedule, round_length
from pmt_ray.mixing.last_miss import Tilted
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.stretches import StretchPool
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
_MOST_GIVEN_BACK = 1  # about what random switching gives


@dataclass(frozen=True)
class Draw:
    """The luck of one trace. It can be applied to any pool of the same tasks."""

    schedule: NDArray[np.int32]
    ranks: NDArray[np.float64]  # which of its task's members each visit is, from 0 to 1
    starts: NDArray[np.float64]  # in visits
    span: int  # the first visits, over which the starts are spread
    length_seed: int  # for geometric lengths

    @classmethod
    def of(cls, problem: Problem, visits: int, span: int, rng: np.random.Generator) -> "Draw":
        schedule = draw_schedule(problem.switching, problem.num_tasks, visits, rng)
        starts = (np.arange(_STARTS_IN_A_TRACE) + rng.random(_STARTS_IN_A_TRACE)) * span / _STARTS_IN_A_TRACE
        ranks = rng.random(visits)
        return cls(schedule, ranks, starts, span, int(rng.integers(2**63)) if problem.is_geometric else 0)


class Stitcher(ABC):
    def __init__(self, pool: VisitPool, problem: Problem):
        self.pool, self.problem = pool, problem
        self.rate = float(problem.shares @ pool.moments.rates)
        self.epsilon = problem.epsilon_at(self.rate)
        rates = self.rate - _missing_spread(pool, problem) / pool.total_steps
        self._tilted = Tilted(pool.sums, pool.steps, pool.members, rates, self.epsilon * (1 + ROUNDING))

    @abstractmethod
    def return_times(self, draw: Draw) -> NDArray[np.int64]:
        """The t_ret of each of the draw's starts."""

    @abstractmethod
    def start_offsets(self, draw: Draw) -> NDArray[np.int64]:
        """Each start, as an offset into the pool's rewards."""

    @abstractmethod
    def rewards(self, draw: Draw) -> NDArray[np.float64]:
        """The rewards of the draw's whole trace."""

    @abstractmethod
    def _largest_swing(self) -> float:
        """About how far the most extreme visit takes a sum beyond what is allowed."""

    def rough_visits_to_mix(self) -> float:
        """A guess at t_ret, in visits: the law, plus the time to forget the most extreme visit."""
        law = t_ret_law(sum(split_variance(self.pool.moments, self.problem)), self.epsilon)
        return 1 + (law + self._largest_swing() / self.epsilon) / self.pool.tau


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
            yield Draw.of(self.problem, length, span, rng)

    @property
    def _span(self) -> int:
        """The visits over which starts are spread. They are whole rounds, so no moment of a round is favoured."""
        rounds = round_length(self.problem.switching, self.problem.num_tasks)
        return rounds * math.ceil(max(_STARTS_IN_A_TRACE, SPAN * self.visits_to_mix) / rounds)

    @property
    def _length(self) -> int:
        return self._span + math.ceil(_TAIL * self.visits_to_mix)


def _missing_spread(pool: VisitPool, problem: Problem) -> NDArray[np.float64]:
    """What to add to each member's total, so that a stitched trace has an unbiased σ².

    Drawing from n visits gives (n − 1)/n of their task's variance. But noise in the tasks' rates gives some back as
    variance between tasks: nearly all of it under random switching, and none under a cycle. A rule that lingers, such
    as a walk, gives back far more, and that is taken out of the gaps between the rates.
    """
    moments, covariance = pool.moments, problem.covariance_at(pool.tau)
    given_back = covariance.diagonal() / problem.shares * (pool.tau / pool.total_steps)
    kept = np.minimum(given_back, _MOST_GIVEN_BACK)
    stretch = np.sqrt(np.maximum(0, pool.counts - kept) / np.maximum(1, pool.counts - 1))
    missing = (stretch - 1).repeat(pool.counts) * pool.deviations

    gaps = moments.rates - problem.shares @ moments.rates
    surplus = float(problem.shares @ ((given_back - kept) * pool.total_steps * moments.rate_variances))
    if surplus and (between := float(pool.tau * gaps @ covariance @ gaps)) > 0:
        missing += (math.sqrt(max(0, 1 - surplus / between)) - 1) * gaps.repeat(pool.counts) * pool.total_steps
    if isinstance(pool, StretchPool):
        missing += (pool.spread_totals - pool.sums[:, -1])[pool.members]
    return missing
