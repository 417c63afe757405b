"""What traces of rewards say about t_ret: the paper's Algorithm 1 around their own mean, with an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.batch_means import long_run_variance
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.quantiles import low_chi_square_quantile, student_quantile
from pmt_ray.mixing.return_times import is_censored, return_time_batches
from pmt_ray.mixing.rewards import Rewards
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.mixing.trace_rate import TraceRate

_EVERY_START_UP_TO = 5_000_000
_SPREAD_STARTS = 1_000_000

# In the Brownian limit, with x = t_ret / steps, the log of the estimate scatters by _SCATTER·√x. It reads low by
# _SHORTFALL·x, as the trace's own mean pulls paths in and its end cuts excursions off. Both are empirical.
_SCATTER, _SHORTFALL = 1.7, 3.0
_FEWEST_DEGREES_OF_FREEDOM = 5


@dataclass(frozen=True)
class TraceTimes:
    starts: int
    t_ret: float
    t_ret_low: float
    t_ret_high: float  # infinite if the traces cannot bound it
    t_ret_law: float
    censored: float
    short_horizon: bool


def times_of(traces: Sequence[Rewards], rate: TraceRate, epsilon: float) -> TraceTimes:
    """The mean t_ret of `traces`, with its interval. They are those that gave `rate`, after their warm-up."""
    binned = rate.binned
    # Nothing misses an ε as wide as the rewards' range, and a far wider one would overflow.
    allowed = min(epsilon, binned.highest - binned.lowest)
    of_batches, censored = [], 0
    for trace in traces:
        for starts, times in return_time_batches(trace, allowed, binned.rate, _starts(len(trace), binned.steps)):
            of_batches.append(times)
            censored += int(is_censored(starts, times, len(trace)).sum())
    times = np.concatenate(of_batches)
    t_ret, law = int(times.sum()) / len(times), t_ret_law(rate.found.variance.value, epsilon)
    is_short = binned.usual_length < SHORT_HORIZON_RATIO * t_ret
    low, high = _interval(times, law, rate)
    high += _hidden_in_episodes(traces, rate, epsilon)
    # Rewards that keep changing, or that stay apart for as long as their traces last, may take any time to settle.
    if not rate.steady or rate.samples < 2 <= binned.steps or (rate.found.are_apart and is_short):
        high = math.inf
    return TraceTimes(len(times), t_ret, low, high, law, censored / len(times), is_short)


def _hidden_in_episodes(traces: Sequence[Rewards], rate: TraceRate, epsilon: float) -> float:
    """The steps that it would take to average a return away, were it all paid in one step."""
    if not (logs := [trace for trace in traces if isinstance(trace, Episodes)]) or rate.is_all_zero:
        return 0.0
    # Returns that follow lengths which differ were paid evenly.
    if rate.binned.lowest == rate.binned.highest and not rate.are_episodes_equal:
        return 0.0
    return sum(float(np.abs(log.returns) @ (log.lengths - 1)) for log in logs) / rate.binned.steps / epsilon


def _starts(length: int, steps_in_all: int) -> NDArray[np.int64] | None:
    """One start from each of many equal stretches, or None for all. An even spacing could lock on to a period."""
    if steps_in_all <= _EVERY_START_UP_TO:
        return None
    count = max(1, _SPREAD_STARTS * length // steps_in_all)
    edges = np.arange(count + 1) * length // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _interval(times: NDArray[np.int64], law: float, rate: TraceRate) -> tuple[float, float]:
    """A 95% interval for the process's long-run t_ret, from the t_ret of starts in order along the trace.

    Each end lies at the wider of two margins, on a log scale. One is the scatter seen along the trace, which holds
    for any process but misses excursions that the trace happens to lack. The other is the Brownian limit's.
    """
    t_ret, variance, length = float(times.mean()), rate.found.variance, rate.binned.usual_length
    # Every trace adds evidence, unless they move together. But each one's own end cuts its excursions off.
    steps = length if rate.found.are_together else rate.binned.steps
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
    scale = max(t_ret, law)
    above = 1.96 * _SCATTER * math.sqrt(scale / steps) + _SHORTFALL * scale / length
    # That margin runs away on a short trace, where the most that the law can be is the better bound.
    above = min(above, math.log(most_by_law / t_ret))
    return low, t_ret * math.exp(max(seen + _SHORTFALL * t_ret / length, above))
