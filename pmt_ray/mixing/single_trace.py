"""What one trace of rewards says about t_ret: Algorithm 1 around the trace's own mean, with an interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.batch_means import LongRunVariance, long_run_variance
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.quantiles import low_chi_square_quantile, student_quantile
from pmt_ray.mixing.return_times import return_time_batches
from pmt_ray.mixing.rewards import Rewards, chunks, mean_reward
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO, summarise

_EVERY_START_UP_TO = 5_000_000
_SPREAD_STARTS = 1_000_000
_LARGEST_REWARD = 1e100  # so that sums and their squares stay finite

# In the Brownian limit, with x = t_ret / steps, the log of the estimate scatters by _SCATTER·√x. It reads low by
# _SHORTFALL·x, as the trace's own mean pulls paths in and its end cuts excursions off. Both are empirical.
_SCATTER, _SHORTFALL = 1.7, 3.0
_FEWEST_DEGREES_OF_FREEDOM = 5


@dataclass(frozen=True)
class TraceEstimate:
    steps: int
    starts: int
    reward_rate: float
    epsilon: float
    t_ret: float
    t_ret_low: float
    t_ret_high: float  # infinite if the trace cannot bound it
    t_ret_law: float
    censored: float
    short_horizon: bool


def estimate_trace(rewards: Rewards, error: float, relative: bool) -> TraceEstimate:
    """`error` is ε itself, or its share of the reward rate if `relative`."""
    steps = len(rewards)
    lowest, highest = _extremes(rewards)
    # Rounding can put the mean of equal rewards just beside them.
    rate = min(max(mean_reward(rewards), lowest), highest)
    variance = long_run_variance(rewards)
    rate_noise = max(3 * math.sqrt(variance.value / steps), max(highest, -lowest) / steps)
    if relative and lowest < 0 < highest and abs(rate) < rate_noise:
        raise InputError(
            f"The rewards have both signs, and their rate of {rate:.3g} cannot be told from zero (±{rate_noise:.2g}), "
            "so a relative error means nothing. Give an absolute error with --epsilon."
        )
    epsilon = error * abs(rate) if relative else error

    # Nothing misses an ε as wide as the rewards' range, and a far wider one would overflow.
    batches = list(return_time_batches(rewards, min(epsilon, highest - lowest), rate, _starts(steps)))
    summary = summarise(lambda: batches, steps)
    times = np.concatenate([times for _, times in batches])
    law = t_ret_law(variance.value, epsilon)
    low, high = _interval(times, steps, law, variance)
    return TraceEstimate(
        steps, len(times), rate, epsilon, summary.t_ret, low, high, law, summary.censored, summary.short_horizon
    )


def _extremes(rewards: Rewards) -> tuple[float, float]:
    of_chunks = np.array([(chunk.min(), chunk.max()) for _, chunk in chunks(rewards)])
    if (largest := np.abs(of_chunks).max()) > _LARGEST_REWARD:
        raise InputError(f"A reward has the size {largest:.3g}, and the limit is {_LARGEST_REWARD}. Scale them down.")
    return float(of_chunks.min()), float(of_chunks.max())


def _starts(steps: int) -> NDArray[np.int64] | None:
    """None for every start, or one from each of many equal stretches. An even spacing could lock on to a period."""
    if steps <= _EVERY_START_UP_TO:
        return None
    edges = np.arange(_SPREAD_STARTS + 1) * steps // _SPREAD_STARTS
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _interval(times: NDArray[np.int64], steps: int, law: float, variance: LongRunVariance) -> tuple[float, float]:
    """A 95% interval for the process's long-run t_ret, from the t_ret of starts in order along the trace.

    Each end lies at the wider of two margins, on a log scale. One is the scatter seen along the trace, which holds
    for any process but misses excursions that the trace happens to lack. The other is the Brownian limit's.
    """
    t_ret = float(times.mean())
    along = long_run_variance(times)
    seen = student_quantile(max(along.degrees_of_freedom, _FEWEST_DEGREES_OF_FREEDOM))
    seen *= math.sqrt(along.value / len(times)) / t_ret
    if variance.value == 0 and seen == 0:
        return t_ret, t_ret
    below = 1.96 * _SCATTER * math.sqrt(t_ret / steps)
    low = max(1.0, t_ret / math.exp(max(seen, below)))

    freedom = variance.degrees_of_freedom
    most_by_law = 1 + law * freedom / low_chi_square_quantile(freedom)
    if freedom < _FEWEST_DEGREES_OF_FREEDOM and steps < SHORT_HORIZON_RATIO * max(t_ret, most_by_law):
        return low, math.inf  # The trace has not outlasted its own memory, so not even the law bounds t_ret.
    # A trace that reads low would understate its own margin too, so the law sets the scale when it is the larger.
    share = max(t_ret, law) / steps
    above = 1.96 * _SCATTER * math.sqrt(share) + _SHORTFALL * share
    # That margin runs away on a short trace, where the most that the law can be is the better bound.
    above = min(above, math.log(most_by_law / t_ret))
    return low, t_ret * math.exp(max(seen + _SHORTFALL * t_ret / steps, above))
