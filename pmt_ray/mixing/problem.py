"""What, besides the rewards, decides a mixing time: the switching rule and the error allowed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import Switching, count_covariance, switching_from_text, task_shares
from pmt_ray.hashing import added_later


@dataclass(frozen=True)
class Problem:
    switching: Switching
    num_tasks: int
    rel_error: float | None = None
    epsilon: float | None = None  # used only without rel_error
    is_geometric: bool = added_later(False)  # whether the lengths of visits are, or else they are all τ

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "Problem":
        """The problem behind a row of a run's results."""
        rel_error, epsilon = (None, row["epsilon"]) if math.isnan(row["rel_error"]) else (row["rel_error"], None)
        rule = switching_from_text(row["switching"])
        return cls(rule, int(row["num_tasks"]), rel_error, epsilon, row["visit_length"] == "geometric")

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each task's long-run share of the visits."""
        return task_shares(self.switching, self.num_tasks)

    @cached_property
    def covariance(self) -> NDArray[np.float64]:
        """The long-run covariance of the numbers of visits to the tasks, which is Q in `variance_split`."""
        return count_covariance(self.switching, self.num_tasks)

    def covariance_at(self, tau: float) -> NDArray[np.float64]:
        """The covariance of the time in each task, in units of τ. Geometric lengths add to that of the counts."""
        if not self.is_geometric:
            return self.covariance
        return self.covariance + (1 - 1 / tau) * (np.diag(self.shares) - np.outer(self.shares, self.shares))

    def epsilon_at(self, rate: float) -> float:
        """The absolute error allowed, if the reward rate is `rate`."""
        if self.rel_error is not None:
            return self.rel_error * abs(rate)
        assert self.epsilon is not None
        return self.epsilon


def cancels(means: NDArray[np.float64], errors: NDArray[np.float64], shares: NDArray[np.float64]) -> bool:
    """Whether the tasks' means, with these standard errors and shares, add up to what cannot be told from zero."""
    standard_error = math.sqrt(np.nansum((shares * errors) ** 2))
    return bool(abs(np.nansum(shares * means)) <= max(3 * standard_error, 0.01 * np.nansum(shares * abs(means))))
