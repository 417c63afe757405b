"""The difference of two reward rates, with a 95% interval."""

import math
from dataclasses import dataclass

from pmt_ray.mixing.law import steps_needed
from pmt_ray.mixing.mean_interval import sum_of_errors
from pmt_ray.mixing.trace_rate import TraceRate


@dataclass(frozen=True)
class RateDifference:
    difference: float
    below: float
    above: float
    variance: float  # for a step of each side

    @property
    def steps_needed(self) -> float:
        """Of each side, for the interval to be as wide on either hand as the difference is large."""
        return max(1.0, steps_needed(self.variance, abs(self.difference))) if self.difference else math.inf


def difference_apart(first: TraceRate, second: TraceRate) -> RateDifference:
    """Of independent rates. Each end joins the two margins that push towards it, so that skews never cancel."""
    sides = (first, second)
    freedom = sum_of_errors(first.found.error, second.found.error).degrees_of_freedom
    (first_below, first_above), (second_below, second_above) = (side.margins(freedom) for side in sides)
    return RateDifference(
        first.rate - second.rate,
        math.hypot(first_below, second_above),
        math.hypot(first_above, second_below),
        sum(math.inf if side.is_blind else side.found.joint_variance for side in sides),
    )


def difference_paired(gaps: TraceRate) -> RateDifference:
    """From the rate of the step-by-step differences. If the two never differed, nothing says by how much they might."""
    below, above = (math.inf, math.inf) if gaps.is_all_zero else gaps.margins()
    return RateDifference(gaps.rate, below, above, gaps.found.joint_variance)
