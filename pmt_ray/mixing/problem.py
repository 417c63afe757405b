"""What, besides the rewards, decides a mixing time: the switching rule and the error allowed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import Switching, count_covariance, task_shares


@dataclass(frozen=True)
class Problem:
    switching: Switching
    num_tasks: int
    rel_error: float | None = None
    epsilon: float | None = None  # used only without rel_error

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        return task_shares(self.switching, self.num_tasks)

    @cached_property
    def covariance(self) -> NDArray[np.float64]:
        return count_covariance(self.switching, self.num_tasks)

    def epsilon_at(self, rate: float) -> float:
        if self.rel_error is not None:
            return self.rel_error * abs(rate)
        assert self.epsilon is not None
        return self.epsilon
