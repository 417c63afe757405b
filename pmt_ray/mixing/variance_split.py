"""The long-run variance σ² of a switching reward stream, from each task's own rate and variance.

With ρ_z the tasks' rates, π their shares and Q the covariance of their counts (see `count_covariance`),

    σ² = τ · ρᵀQρ  +  Σ π_z σ_z²

The first part is *between* tasks: the luck of the schedule. The second is *within* them: σ_z² is the long-run variance
of task z's rewards alone, which for independent visits is the variance of a visit's total, over τ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.problem import Problem


@dataclass(frozen=True)
class TaskMoments:
    """Estimates for each task, from `visits` visits of `tau` steps."""

    tau: int
    visits: NDArray[np.int64]
    rates: NDArray[np.float64]
    variances: NDArray[np.float64]

    @property
    def rate_variances(self) -> NDArray[np.float64]:
        """The squared standard error of each rate."""
        return self.variances / (self.visits * self.tau)


def split_variance(moments: TaskMoments, problem: Problem) -> tuple[float, float]:
    """The between-task and the within-task part of σ²."""
    gaps = moments.rates - moments.rates[0]
    # Noise in the rates spreads them out, by this much on average.
    from_noise = problem.covariance.diagonal() @ moments.rate_variances
    between = moments.tau * np.maximum(0, gaps @ problem.covariance @ gaps - from_noise)
    return float(between), float(problem.shares @ moments.variances)
