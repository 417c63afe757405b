"""The long-run t_ret of a pool of visits, with an interval for the pool's error and the stitching noise.

The pool's error comes from stitching again with bootstrapped pools. The law could carry that bootstrap only where it
is a good guide, which it is not under a cycle, or when t_ret is shorter than a visit. The upper end also allows for
variance that the pool has not seen, and is left open where that could be nearly all of t_ret.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.stitchers import stitcher_of
from pmt_ray.mixing.stitching import Draws, Stitcher
from pmt_ray.mixing.unseen import tail_variances, unlucky_variance, unpaid_variances
from pmt_ray.mixing.variance_split import split_variance
from pmt_ray.mixing.visit_pool import VisitPool

REPLICATES = 32
# Enough for stitching noise of about ±1.3%, which is a third of this precision.
_TRACES, _PRECISION_OF_TRACES = 400, 0.04
# Replicates give only a relative spread, so they do with a share of the traces, and with coarser visits.
_TRACES_FOR_EACH_REPLAYED = 16
_POINTS_IN_T_RET = 100
# A pool that reads low understates its own error too, and a growing one stops on just such a reading.
_WIDER_ABOVE = 1.08
# An upper end this many times t_ret would come from the tail that is assumed, and not from the pool.
_OPEN_FROM = 15


@dataclass(frozen=True)
class Margins:
    """The parts of the margins below and above t_ret, as `intervals` defines them."""

    pool: float
    stitching: float
    # How far above t_ret the truth may be for variance that the pool lacks: by its tails, and by normal visits' luck.
    tail: float = 0.0
    luck: float = 0.0

    @property
    def pool_above(self) -> float:
        """The pool's part of the margin above. It is infinite if the pool cannot bound t_ret."""
        wider = max(math.hypot(_WIDER_ABOVE * self.pool, self.tail), self.luck)
        return wider if wider < math.log(_OPEN_FROM) else math.inf

    @property
    def below(self) -> float:
        # It is the cube root of a variance that scatters evenly (Wilson and Hilferty), so this end lies nearer.
        return math.hypot(3 * math.log1p(self.pool / 3), self.stitching)

    @property
    def above(self) -> float:
        return math.hypot(self.pool_above, self.stitching)

    @classmethod
    def of(cls, by_trace: NDArray[np.float64], by_replicate: NDArray[np.float64], fewest_visits: int) -> "Margins":
        """The margins from the mean t_ret of each trace, and of each bootstrapped pool (rows) on some (columns)."""
        # Replicates share most of their luck. The rest stays in, and widens the interval a little. Subtracting it would
        # make the margin noisier, and a growing pool stops on its first lucky reading.
        pool_variance = np.log(by_replicate.mean(axis=1)).var(ddof=1)
        stitching_variance = by_trace.var(ddof=1) / len(by_trace) / by_trace.mean() ** 2
        return cls(
            stdtrit(min(len(by_replicate), fewest_visits) - 1, 0.975) * math.sqrt(pool_variance),
            stdtrit(len(by_trace) - 1, 0.975) * math.sqrt(stitching_variance),
        )


@dataclass(frozen=True)
class StitchedTimes:
    """The t_ret of the traces that were stitched from a pool, and the margins of its mean."""

    times: NDArray[np.int64]  # t_ret for each trace (rows) and start (columns)
    margins: Margins


def draws_for(stitcher: Stitcher, precision: float | None, seed: np.random.SeedSequence) -> Draws | None:
    """As many traces as `precision` needs, or None if t_ret is too long to stitch."""
    more = max(1, _PRECISION_OF_TRACES / precision) ** 2 if precision else 1
    return Draws.suited_to(stitcher, round(_TRACES * more), seed)


def long_run(stitcher: Stitcher, draws: Draws, rng: np.random.Generator) -> StitchedTimes:
    """The pool's t_ret on each of `draws`, with its margins. `rng` draws the bootstrap."""
    times = np.array([stitcher.return_times(draw) for draw in draws])
    coarse = stitcher.pool.thinned(max(1, int(times.mean() / _POINTS_IN_T_RET)))
    by_replicate = replay(draws, (coarse.bootstrapped(rng) for _ in range(REPLICATES)))
    margins = Margins.of(times.mean(axis=1), by_replicate, int(coarse.counts.min()))
    return StitchedTimes(times, _with_unseen(margins, stitcher, float(times.mean())))


def _with_unseen(margins: Margins, stitcher: Stitcher, t_ret: float) -> Margins:
    """The margins, widened for the variance that the pool may not have seen (see `unseen`)."""
    pool, shares = stitcher.pool, stitcher.problem.shares
    if not pool.sums.any():
        return replace(margins, tail=math.inf)  # Nothing says how large a reward is when it comes.
    variance = sum(split_variance(pool.moments, stitcher.problem))

    def margin_of(more: float) -> float:
        """t_ret grows at most in proportion to σ², and by no more than the law where swings set it."""
        return math.log1p(min(more / variance, t_ret_law(more, stitcher.epsilon) / t_ret)) if more and variance else 0

    tail, unpaid = (margin_of(math.hypot(*shares * more(pool))) for more in (tail_variances, unpaid_variances))
    # An unpaid task's rewards would raise the rate too, and a relative error with it, so they widen both ends.
    return Margins(math.hypot(margins.pool, unpaid), margins.stitching, tail, margin_of(unlucky_variance(pool, shares)))


def replay(draws: Draws, pools: Iterable[VisitPool]) -> NDArray[np.float64]:
    """The mean t_ret of each pool (rows) on the same first few traces (columns)."""
    replayed = list(islice(draws, max(2, draws.count // _TRACES_FOR_EACH_REPLAYED)))
    stitchers = (stitcher_of(pool, draws.problem) for pool in pools)
    return np.mean([[stitcher.return_times(draw) for draw in replayed] for stitcher in stitchers], axis=2)
