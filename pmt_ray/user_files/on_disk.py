"""Rewards that lie one after another in a file."""

from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class RewardsOnDisk:
    """Each slice is read afresh. A memory map would keep every page that it has touched resident."""

    file: IO[bytes]
    dtype: np.dtype
    offset: int
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, steps: slice, /) -> NDArray:
        start, stop, _ = steps.indices(self.steps)
        rewards = np.empty(stop - start, self.dtype)
        self.file.seek(self.offset + start * self.dtype.itemsize)
        self.file.readinto(rewards.view(np.uint8))  # type: ignore[attr-defined]
        return rewards
