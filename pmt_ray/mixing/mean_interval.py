"""A 95% interval for a mean of rewards that may be skewed or rare.

A sample that lacks its share of large rewards has a low mean and a low variance too, so Student's interval falls short
on the side of the long tail. That side is stretched by 1 + (4γ)², where γ is the skewness of the mean. It is near 0
for normal rewards, and 1/√k when k rare events make up the variance. The 4 is empirical: it is enough for a tail as
long as that of a lognormal with σ = 1.5. When one event makes up nearly all the variance, that side is left open.
"""

import math
from dataclasses import dataclass

from pmt_ray.mixing.quantiles import student_quantile

_STRETCH = 4
# Of Student's quantile times γ. So a large sample is open from γ = 0.8, and a small one sooner.
_OPEN_FROM = 1.6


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
        plain = quantile * self.standard_error
        is_open = quantile * abs(self.skewness) >= _OPEN_FROM
        long = math.inf if is_open else plain * (1 + (_STRETCH * self.skewness) ** 2)
        return (plain, long) if self.skewness > 0 else (long, plain)


def sum_of_errors(one: MeanError, other: MeanError) -> MeanError:
    """The error of the sum of two independent estimates, with Welch's degrees of freedom."""
    total = math.hypot(one.standard_error, other.standard_error)
    if total == 0:
        return one
    parts = [(error, error.standard_error / total) for error in (one, other)]
    freedom = 1 / sum(share**4 / error.degrees_of_freedom for error, share in parts)
    return MeanError(total, freedom, sum(share**3 * error.skewness for error, share in parts))
