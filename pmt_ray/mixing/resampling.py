"""The long-run t_ret of a pool of visits, with an interval for the pool's error and the stitching noise.

The pool's error comes from stitching again with bootstrapped pools. The law could carry that bootstrap only where it
is a good guide, which it is not under a cycle, or when t_ret is shorter than a visit.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pmt_ray.mixing.stitching import Draws, Stitcher
from pmt_ray.mixing.visit_pool import VisitPool

REPLICATES = 32
# Enough for stitching noise of about ±1.3%, which is a third of this precision.
_TRACES, _PRECISION_OF_TRACES = 400, 0.04
# Replicates give only a relative spread, so they do with a share of the traces, and with coarser visits.
_TRACES_FOR_EACH_REPLAYED = 16
_POINTS_IN_T_RET = 100


@dataclass(frozen=True)
class Margins:
    """The two independent parts of a margin, as `intervals` defines it."""

    pool: float
    stitching: float

    @property
    def total(self) -> float:
        return math.hypot(self.pool, self.stitching)

    @classmethod
    def of(cls, by_trace: NDArray[np.float64], by_replicate: NDArray[np.float64], fewest_visits: int) -> "Margins":
        """From the mean t_ret of each trace, and of each replicate (rows) on each replayed trace (columns)."""
        # Replicates share most of their luck. The rest stays in, and widens the interval a little. Subtracting it would
        # make the margin noisier, and a growing pool stops on its first lucky reading.
        pool_variance = np.log(by_replicate.mean(axis=1)).var(ddof=1)
        stitching_variance = by_trace.var(ddof=1) / len(by_trace) / by_trace.mean() ** 2
        return cls(
            stdtrit(min(len(by_replicate), fewest_visits) - 1, 0.975) * math.sqrt(pool_variance),
            stdtrit(len(by_trace) - 1, 0.975) * math.sqrt(stitching_variance),
        )


@dataclass(frozen=True)
class LongRun:
    times: NDArray[np.int64]  # t_ret for each trace (rows) and start (columns)
    margins: Margins


def draws_for(stitcher: Stitcher, precision: float | None, seed: np.random.SeedSequence) -> Draws | None:
    """None if t_ret is too long to stitch."""
    more = max(1, _PRECISION_OF_TRACES / precision) ** 2 if precision else 1
    return Draws.suited_to(stitcher, round(_TRACES * more), seed)


def long_run(stitcher: Stitcher, draws: Draws, rng: np.random.Generator) -> LongRun:
    times = np.array([stitcher.return_times(draw) for draw in draws])
    coarse = stitcher.pool.thinned(max(1, int(times.mean() / _POINTS_IN_T_RET)))
    by_replicate = replay(draws, (coarse.bootstrapped(rng) for _ in range(REPLICATES)))
    return LongRun(times, Margins.of(times.mean(axis=1), by_replicate, int(coarse.counts.min())))


def replay(draws: Draws, pools: Iterable[VisitPool]) -> NDArray[np.float64]:
    """The mean t_ret of each pool (rows) on the same first few traces (columns)."""
    replayed = list(islice(draws, max(2, draws.count // _TRACES_FOR_EACH_REPLAYED)))
    stitchers = (Stitcher(pool, draws.problem) for pool in pools)
    return np.array([[stitcher.return_times(draw).mean() for draw in replayed] for stitcher in stitchers])
