"""t_ret at a τ that is too long to simulate.

As τ grows, noise within a visit averages out, and the visit is a straight line at its task's rate. A trace of such
lines only stretches with τ, so its t_ret is c·τ, where c follows from the rates, the switching rule and ε. Then

    t_ret(τ) ≈ t_ret(τ₀) + c · (τ − τ₀)

The measured term keeps the share of the noise, which is all there is when the rates are equal.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import REPLICATES, Margins, draws_for, replay
from pmt_ray.mixing.stitchers import stitcher_of
from pmt_ray.mixing.stretches import StretchPool
from pmt_ray.mixing.variance_split import TaskMoments
from pmt_ray.mixing.visit_pool import VisitPool

_STEPS_IN_A_LINE = 1000
# Below this share of the result, a measured term of unknown error leaves the interval as it is.
_NEGLIGIBLE = 0.01


def extrapolate(
    measured: tuple[float, float, float], moments: TaskMoments, problem: Problem, tau: int, seed: np.random.SeedSequence
) -> tuple[float, float, float]:
    """t_ret at `tau` and its margins below and above, from those `measured` at `moments.tau`.

    They are NaN if a task's rate is not known well enough.
    """
    t_ret, below, above = measured
    errors = np.sqrt(moments.rate_variances)
    if not np.isfinite([t_ret, *errors]).all():
        return math.nan, math.nan, math.nan
    stitching_seed, rates_seed = seed.spawn(2)
    stitcher = stitcher_of(_lines(moments.rates, problem), problem)
    if stitcher.epsilon == 0 or (draws := draws_for(stitcher, None, stitching_seed)) is None:
        return math.nan, math.nan, math.nan

    def at_tau(mean_times: NDArray[np.float64]) -> NDArray[np.float64]:
        return t_ret + (tau - moments.tau) * (mean_times - 1) / _STEPS_IN_A_LINE

    by_trace = at_tau(np.array([stitcher.return_times(draw).mean() for draw in draws]))
    likely_rates = np.random.default_rng(rates_seed).normal(moments.rates, errors, (REPLICATES, len(errors)))
    by_replicate = at_tau(replay(draws, (_lines(rates, problem) for rates in likely_rates)))
    margins = Margins.of(by_trace, by_replicate, max(2, moments.visits.min()))
    predicted = float(by_trace.mean())
    share = t_ret / predicted
    if math.isnan(above) and share < _NEGLIGIBLE:
        below = above = 0
    # Only the measured term's share of the result moves with it.
    of_below, of_above = below * share, math.log1p(math.expm1(above) * share)
    return predicted, math.hypot(margins.below, of_below), math.hypot(margins.above, of_above)


def _lines(rates: NDArray[np.float64], problem: Problem) -> VisitPool:
    """A pool with one visit to each task, which pays that task's rate at every step."""
    pool = VisitPool.of(rates.repeat(_STEPS_IN_A_LINE), _STEPS_IN_A_LINE, np.ones(len(rates)))
    if not problem.is_geometric:
        return pool
    # A line is the same from every step, so visits of any length can be cut from it, as from a stream.
    offsets = pool.members * pool.tau
    return StretchPool(pool.sums, pool.steps, pool.counts, pool.members, pool.tau, pool.row_totals, offsets)
