"""Rewards that are made from others as they are read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.rewards import Rewards, read


def part(trace: Rewards, start: int, stop: int) -> Rewards:
    """The steps from `start` to `stop`, without reading them. An episode that is cut keeps its share of its return."""
    if stop - start == len(trace):
        return trace
    if not isinstance(trace, Episodes):
        return _Part(trace, start, stop)
    lengths = np.diff(trace.edges.clip(start, stop))
    return Episodes((trace.returns * (lengths / trace.lengths))[lengths > 0], lengths[lengths > 0])


@dataclass(frozen=True, eq=False)
class _Part:
    whole: Rewards
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, steps: slice, /) -> NDArray:
        start, stop, _ = steps.indices(len(self))
        return self.whole[self.start + start : self.start + stop]


@dataclass(frozen=True, eq=False)
class StepDifferences:
    """The first trace's rewards less the second's, step by step, for as long as both last."""

    first: Rewards
    second: Rewards

    def __len__(self) -> int:
        return min(len(self.first), len(self.second))

    def __getitem__(self, steps: slice, /) -> NDArray[np.float64]:
        start, stop, _ = steps.indices(len(self))
        return read(self.first, start, stop) - read(self.second, start, stop)
