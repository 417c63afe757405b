"""What a rollout leaves behind: its steps, and their sums for a task. The store needs these, and no simulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Steps:
    rewards: NDArray[np.float64]
    # The return of the episode that a step ended, and NaN at every other step.
    episode_returns: NDArray[np.float64]

    def __getitem__(self, index: Any) -> "Steps":
        return Steps(self.rewards[index], self.episode_returns[index])

    def by_visit(self, tau: int) -> "Steps":
        return Steps(self.rewards.reshape(-1, tau), self.episode_returns.reshape(-1, tau))

    @classmethod
    def join(cls, parts: Sequence["Steps"]) -> "Steps":
        """All of `parts`, flat and in order."""
        return cls(
            np.concatenate([part.rewards for part in parts], axis=None),
            np.concatenate([part.episode_returns for part in parts], axis=None),
        )


@dataclass(frozen=True)
class Tally:
    """Sums over some visits to one task, from which the means and spreads of visits and episodes follow."""

    visits: float
    reward: float
    visit_reward_squares: float
    positive_steps: float
    negative_steps: float
    episodes: float
    returns: float
    return_squares: float

    @classmethod
    def of(cls, steps: Steps, lengths: int | NDArray[np.int64]) -> "Tally":
        """The sums over `steps`, which are visits end to end. `lengths` is each visit's, or one for all."""
        if isinstance(lengths, np.ndarray):
            totals = np.add.reduceat(steps.rewards, lengths.cumsum() - lengths)
        else:
            totals = steps.rewards.reshape(-1, lengths).sum(axis=1)
        returns = steps.episode_returns[~np.isnan(steps.episode_returns)]
        return cls(  # NumPy's own numbers are slow to pickle.
            visits=len(totals),
            reward=float(totals.sum()),
            visit_reward_squares=float((totals**2).sum()),
            positive_steps=int((steps.rewards > 0).sum()),
            negative_steps=int((steps.rewards < 0).sum()),
            episodes=len(returns),
            returns=float(returns.sum()),
            return_squares=float((returns**2).sum()),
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
