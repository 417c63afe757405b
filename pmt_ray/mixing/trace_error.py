"""The error of the reward rate of one or more traces of a process.

Batch means over the traces, laid end to end, give σ². Three things can make the rate less sure than that says, and each
is counted where it shows: a slow change that is faint beside the noise, traces that disagree, and traces that rise and
fall together, as environments on one schedule do.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.batch_means import LongRunVariance, long_run_variance
from pmt_ray.mixing.binned import Binned
from pmt_ray.mixing.mean_interval import MeanError, sum_of_errors
from pmt_ray.mixing.rewards import sums_of

# How many times σ² long batches must show, for the steps needed to follow them. Chance seldom does that.
_CLEARLY_SLOW = 1.6
# In standard errors, one-sided.
_CLEARLY_APART, _CLEARLY_TOGETHER = 2.0, 2.0
# A trace of fewer independent stretches is one sample, and says nothing of how long its rewards stay alike.
_FEWEST_STRETCHES = 3
# How many times σ² must grow for the user to be told that the traces move together.
_NOTABLY_TOGETHER = 1.5


@dataclass(frozen=True)
class TraceError:
    error: MeanError
    variance: LongRunVariance  # σ² for a step of one trace
    # σ² for a step of the traces as they are. It is larger than that of one when they are no separate evidence.
    joint_variance: float
    are_apart: bool = False  # each trace counts as one sample
    are_together: bool = False  # the traces count as little more than one


def trace_error(binned: Binned) -> TraceError:
    steps, joined = binned.steps, np.concatenate(binned.excesses)
    of_bins = long_run_variance(joined)
    variance = replace(of_bins, value=of_bins.value * len(joined) / steps)
    within, of_a_step = _error_along(of_bins, len(joined), steps)
    if len(binned.lengths) == 1 or variance.value == 0:
        return TraceError(within, variance, of_a_step)

    between = error_between(np.array([one.sum() for one in binned.excesses]), binned.lengths)
    centred = [one - one.mean() for one in binned.excesses]
    of_all = _added_up(centred)
    of_sum = long_run_variance(of_all)
    shared, of_shared = _error_along(of_sum, len(of_all), steps)
    is_brief = of_bins.stretches < _FEWEST_STRETCHES * len(binned.lengths)
    are_apart = is_brief or _excess(between, within) > _CLEARLY_APART
    is_larger = shared.standard_error > within.standard_error
    if is_larger and _move_together(centred, max(1, round(len(of_all) / of_sum.stretches))):
        error = sum_of_errors(shared, between)
        are_together = shared.standard_error**2 > _NOTABLY_TOGETHER * within.standard_error**2
        joint = of_shared + steps * between.standard_error**2
        return TraceError(error, variance, joint, are_apart and not is_brief, are_together)
    # A disagreement that may be chance counts for what it adds, as in a random-effects model.
    added = math.sqrt(max(0, between.standard_error**2 - within.standard_error**2))
    error = sum_of_errors(within, replace(between, standard_error=added))
    if not are_apart:
        return TraceError(error, variance, of_a_step)
    error = between if is_brief else replace(between, skewness=error.skewness)
    return TraceError(error, variance, steps * between.standard_error**2, are_apart=True)


def error_between(excesses: NDArray[np.float64], lengths: NDArray[np.int64]) -> MeanError:
    """The error of a rate, from the scatter of two or more independent parts.

    `lengths` has the steps of each part, and `excesses` the sum of its rewards less the rate.
    """
    shares, size = lengths / lengths.sum(), float(np.abs(excesses).max())
    freedom = max(1.0, 1 / float(shares @ shares) - 1)
    if size == 0:
        return MeanError(0.0, freedom, 0.0)
    parts = excesses / size  # so that cubes neither overflow nor vanish
    # A long part pulls the rate towards itself, which hides that share of its own variance.
    spread = math.sqrt(np.sum(parts**2 / (1 - shares)))
    return MeanError(size * spread / int(lengths.sum()), freedom, float(np.sum(parts**3)) / spread**3)


def _error_along(variance: LongRunVariance, bins: int, steps: int) -> tuple[MeanError, float]:
    """The error of the rate, and σ² for one step, given the long-run `variance` of the bins."""
    error = MeanError(math.sqrt(variance.cautious * bins) / steps, variance.degrees_of_freedom, variance.skewness)
    is_slow = variance.cautious > _CLEARLY_SLOW * variance.value
    return error, (variance.cautious if is_slow else variance.value) * bins / steps


def _excess(one: MeanError, other: MeanError) -> float:
    """By how many standard errors `one` is the larger: Paulson's normal form of the F test."""
    if other.standard_error == 0:
        return math.inf if one.standard_error else 0.0
    ratio = (one.standard_error / other.standard_error) ** (2 / 3)
    above, below = 2 / 9 / one.degrees_of_freedom, 2 / 9 / other.degrees_of_freedom
    return ((1 - below) * ratio - (1 - above)) / math.sqrt(below * ratio**2 + above)


def _added_up(traces: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The sum of the traces, step by step from their starts."""
    total = np.zeros(max(map(len, traces)))
    for trace in traces:
        total[: len(trace)] += trace
    return total


def _move_together(centred: list[NDArray[np.float64]], memory: int) -> bool:
    """Whether the traces' sums over `memory` bins are correlated."""
    sums = [sums_of(trace, memory) for trace in centred]
    total, apart = _added_up(sums), np.linalg.norm(np.concatenate(sums))
    # Were they independent, this would be 1, with a variance of 2(k − 1)/k over the number of sums.
    ratio = float(np.linalg.norm(total) / apart) ** 2 if apart else 1
    return ratio - 1 > _CLEARLY_TOGETHER * math.sqrt(2 * (1 - 1 / len(sums)) / len(total))
