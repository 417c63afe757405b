"""95% intervals. That of a mean is mean ± margin.

Mixing times are skewed, so theirs runs from t / exp(below) to t × exp(above). An open end has an infinite margin.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit


def interval(times: ArrayLike, below: ArrayLike, above: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The low and the high ends for mixing times with these margins. No time is less than 1."""
    return np.maximum(1, np.divide(times, np.exp(below))), np.multiply(times, np.exp(above))


def margins_of(times: ArrayLike, lows: ArrayLike, highs: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The margins below and above, from the ends of intervals. It is the inverse of `interval`.

    A lower end that was cut off at 1 hides its margin. That is never more than the one above, which stands in for it.
    """
    below, above = np.log(np.divide(times, lows)), np.log(np.divide(highs, times))
    return np.where(np.greater(lows, 1), below, above), above


def margin_over_seeds(times: NDArray[np.float64]) -> float:
    """The margin of one seed's result, from the spread of several. NaN with fewer than two."""
    logs = np.log(times[~np.isnan(times)])
    return stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) if len(logs) > 1 else math.nan


def margin_of_sum(times: ArrayLike, margins: ArrayLike) -> float:
    """The margin of the sum, or the mean, of independent times."""
    return float(np.linalg.norm(np.multiply(times, margins)) / np.sum(times))


def margin_of_seeds(times: ArrayLike, margins: ArrayLike, subsets_differ: bool) -> float:
    """One margin of the mean of a cell's `times`, from that of each seed. An end that is open in any seed stays so."""
    times, margins = np.asarray(times), np.asarray(margins)
    if subsets_differ:
        # A pool's own interval knows nothing of the tasks that other seeds would draw.
        margins = np.fmax(margins, margin_over_seeds(times))
    known = ~np.isnan(times)
    return margin_of_sum(times[known], margins[known]) if known.any() else math.nan


def margin_of_mean(values: Any) -> Any:
    """Half the width of Student's 95% interval for the mean of a series, or of each group. NaN for one value."""
    return stdtrit(values.count() - 1, 0.975) * values.sem()
