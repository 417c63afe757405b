"""A 95% interval for a mean of rewards that may be skewed or rare.

A sample that lacks its share of large rewards has a low mean and a low variance too, so Student's interval falls short
on the side of the long tail. There the standard error is taken to grow with the distance m from the sample's mean, as
SE + γ·m, where γ is the skewness of the mean. Solving m = t·(SE + γ·m) gives m = t·SE / (1 − t·γ). For counts of rare
events half of γ would do, as in Wilson's interval; the whole of it allows for a tail as long as a lognormal's. Once
t·γ nears 1, a few rewards make up the variance, nothing bounds that side, and it is left open.
"""

import math
from dataclasses import dataclass

from pmt_ray.mixing.quantiles import student_quantile

_OPEN_FROM = 0.9


@dataclass(frozen=True)
class MeanError:
    """How an estimate of a mean scatters about the truth."""

    standard_error: float
    degrees_of_freedom: float
    # Of the mean, not of one reward. For independent deviations d it is Σd³ / (Σd²)^1.5, which lies within ±1.
    skewness: float

    def margins(self) -> tuple[float, float]:
        """How far the interval reaches below the estimate, and above it. An open end has an infinite margin."""
        quantile = student_quantile(self.degrees_of_freedom)
        plain, lean = quantile * self.standard_error, quantile * abs(self.skewness)
        long = plain / (1 - lean) if lean < _OPEN_FROM else math.inf
        return (plain, long) if self.skewness > 0 else (long, plain)
