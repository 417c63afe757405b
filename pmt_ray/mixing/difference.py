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
        """The steps of each side after which the interval's margin is as small as the difference."""
        return max(1.0, steps_needed(self.variance, abs(self.difference))) if self.difference else math.inf


def difference_apart(first: TraceRate, second: TraceRate) -> RateDifference:
    """The difference of two independent rates.

    Each end of its interval joins the two margins that push towards that end, so that skews never cancel.
    """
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
    """The difference of paired rates, given the rate of their step-by-step `gaps`.

    If the two never differed, nothing says by how much they might, and both ends are open.
    """
    below, above = (math.inf, math.inf) if gaps.is_all_zero else gaps.margins()
    return RateDifference(gaps.rate, below, above, gaps.found.joint_variance)
