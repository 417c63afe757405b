"""95% intervals for mixing times. Times are skewed, so an interval is t × exp(± margin)."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit


def interval(times: ArrayLike, margins: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    factors = np.exp(margins)
    return np.maximum(1, np.divide(times, factors)), np.multiply(times, factors)


def margin_over_seeds(times: NDArray[np.float64]) -> float:
    """The margin of one seed's result, from the spread of several. NaN with fewer than two."""
    logs = np.log(times[~np.isnan(times)])
    return stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) if len(logs) > 1 else math.nan


def margin_of_sum(times: ArrayLike, margins: ArrayLike) -> float:
    """The margin of the sum, or the mean, of independent times."""
    return float(np.linalg.norm(np.multiply(times, margins)) / np.sum(times))
