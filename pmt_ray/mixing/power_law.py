"""Fitting t_ret ∝ xᵏ by least squares on the logarithms, with a 95% interval for k."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


@dataclass(frozen=True)
class PowerLaw:
    """The fit factor·xᵏ."""

    k: float
    # How far the interval reaches from k. NaN if nothing is known of the error, and infinite at an open end.
    below: float
    above: float
    factor: float

    @property
    def half_width(self) -> float:
        return (self.below + self.above) / 2

    @property
    def interval(self) -> tuple[float, float]:
        return self.k - self.below, self.k + self.above

    def at(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.factor * x**self.k


def fit_with_margins(x: NDArray, times: NDArray, below: NDArray, above: NDArray) -> PowerLaw:
    """The fit to `times`, each of which has its own margins `below` and `above` (see `intervals`).

    They are taken to be independent. Luck that points share moves them together, which only helps a slope.
    """
    weights = _slope_weights(x)
    # A point in the very middle does not move the slope, even if its interval is open.
    moves = abs(weights) > 1e-9 * abs(weights).max()
    flatter, steeper = np.where(weights > 0, [below, above], [above, below])[:, moves] * weights[moves]
    return _fit(x, times, float(np.linalg.norm(flatter)), float(np.linalg.norm(steeper)))


def fit_over_seeds(x: NDArray, by_seed: NDArray) -> PowerLaw:
    """The fit to the mean of the rows of `by_seed`, with a jackknife interval.

    A seed's points share their luck, so the jackknife drops whole seeds.
    """
    whole = by_seed[~np.isnan(by_seed).any(axis=1)]
    half_width = math.nan
    if (seeds := len(whole)) > 1:
        slopes = np.log(whole.sum(axis=0) - whole) @ _slope_weights(x)
        half_width = stdtrit(seeds - 1, 0.975) * math.sqrt((seeds - 1) * slopes.var())
    return _fit(x, np.nanmean(by_seed, axis=0), half_width, half_width)


def slope(x: NDArray, times: NDArray) -> float:
    """The least-squares slope of log `times` against log `x`."""
    return float(_slope_weights(x) @ np.log(times))


def _fit(x: NDArray, times: NDArray, below: float, above: float) -> PowerLaw:
    k = slope(x, times)
    return PowerLaw(k, below, above, math.exp(np.mean(np.log(times) - k * np.log(x))))


def _slope_weights(x: NDArray) -> NDArray[np.float64]:
    centred = np.log(x) - np.log(x).mean()
    return centred / (centred @ centred)
