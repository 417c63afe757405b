"""A log of episodes, seen as a reward for each step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Episodes:
    """One environment's episodes, in order. As `Rewards`, each return is spread evenly over its episode's steps."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]  # each 1 or more

    @cached_property
    def edges(self) -> NDArray[np.int64]:
        """The step at which each episode begins, and then the number of steps."""
        return np.append(0, self.lengths.cumsum())

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, steps: slice, /) -> NDArray[np.float64]:
        start, stop, _ = steps.indices(len(self))
        first, beyond = np.searchsorted(self.edges, start, side="right") - 1, np.searchsorted(self.edges, stop)
        within = np.diff(self.edges[first : beyond + 1].clip(start, stop))
        return (self.returns[first:beyond] / self.lengths[first:beyond]).repeat(within)
