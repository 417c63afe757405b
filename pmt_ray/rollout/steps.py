"""What a rollout leaves behind. The store and the aggregator need this, and no simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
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
