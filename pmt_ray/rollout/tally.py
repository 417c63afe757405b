"""Sums over one task's visits, from which come its reward rate and its episode returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pmt_ray.rollout.steps import Steps


@dataclass(frozen=True)
class Tally:
    visits: float
    reward: float
    visit_reward_squares: float
    positive_steps: float
    negative_steps: float
    episodes: float
    returns: float
    return_squares: float

    @classmethod
    def of(cls, steps: Steps, tau: int) -> "Tally":
        totals = steps.rewards.reshape(-1, tau).sum(axis=1)
        returns = steps.episode_returns[~np.isnan(steps.episode_returns)]
        return cls(
            visits=len(totals),
            reward=totals.sum(),
            visit_reward_squares=(totals**2).sum(),
            positive_steps=(steps.rewards > 0).sum(),
            negative_steps=(steps.rewards < 0).sum(),
            episodes=len(returns),
            returns=returns.sum(),
            return_squares=(returns**2).sum(),
        )

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        # fsum is exact, so the order in which blocks arrived leaves no mark.
        return cls(*(math.fsum(getattr(tally, field.name) for tally in tallies) for field in fields(cls)))

    def visit_reward(self) -> tuple[float, float]:
        """The mean and standard deviation of a visit's total reward."""
        return _moments(self.visits, self.reward, self.visit_reward_squares)

    def episode_return(self) -> tuple[float, float]:
        """The mean and standard deviation over the episodes that ended."""
        return _moments(self.episodes, self.returns, self.return_squares)


def _moments(count: float, total: float, squares: float) -> tuple[float, float]:
    mean = total / count if count else math.nan
    return mean, math.sqrt(max(0, squares - total * mean) / (count - 1)) if count > 1 else math.nan
