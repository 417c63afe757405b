"""The long-run variance σ² of a switching reward stream, from each task's own rate and variance.

With ρ_z the tasks' rates, π their shares and Q the covariance of their counts (see `count_covariance`),

    σ² = τ · ρᵀQρ  +  Σ π_z σ_z²

The first part is *between* tasks: the luck of the schedule. The second is *within* them: σ_z² is the long-run variance
of task z's rewards alone, which for independent visits is the variance of a visit's total, over τ.

Geometric lengths L add (τ − 1)·Var(ρ_z) between tasks. σ_z² is then that of a visit's total less ρ_z·L. Where long
visits pay another rate than short ones, that has a covariance τ·c_z with L, which adds 2 Σ π_z (ρ_z − ρ) c_z.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.problem import Problem


@dataclass(frozen=True)
class TaskMoments:
    """Estimates for each task, at a mean of `tau` steps in a visit."""

    tau: int
    visits: NDArray[np.int64]  # that they come from
    rates: NDArray[np.float64]
    variances: NDArray[np.float64]
    rate_variances: NDArray[np.float64]  # the squared standard error of each rate
    length_covariances: NDArray[np.float64] | None = None  # c_z

    @classmethod
    def of(cls, tau: int, visits: NDArray[np.int64], rates: NDArray, variances: NDArray) -> "TaskMoments":
        """The moments of tasks whose `rates` and `variances` each come from `visits` × τ steps."""
        return cls(tau, visits, rates, variances, variances / (visits * tau))


def split_variance(moments: TaskMoments, problem: Problem) -> tuple[float, float]:
    """The between-task and the within-task part of σ²."""
    gaps, covariance = moments.rates - moments.rates[0], problem.covariance_at(moments.tau)
    # Noise in the rates spreads them out, by this much on average.
    from_noise = covariance.diagonal() @ moments.rate_variances
    between = moments.tau * np.maximum(0, gaps @ covariance @ gaps - from_noise)
    within = float(problem.shares @ moments.variances)
    if moments.length_covariances is not None:
        between += 2 * (problem.shares * (gaps - problem.shares @ gaps)) @ moments.length_covariances
        if between < 0:
            between, within = 0, max(0, within + between)
    return float(between), within
