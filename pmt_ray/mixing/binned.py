"""Traces reduced to a bounded number of sums, which is all that their rate, its error and their warm-up need."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.batch_means import MOST_SUMS
from pmt_ray.mixing.rewards import CHUNK_STEPS, Rewards, chunks, read, sums_of

_LARGEST_REWARD = 1e100  # so that sums and their squares stay finite


@dataclass(frozen=True, eq=False)
class Binned:
    """Traces summed in *bins* of `stride` steps in a row. The last bin of each trace may be shorter."""

    rate: float
    lowest: float
    highest: float
    stride: int
    lengths: NDArray[np.int64]  # of the traces, in steps
    excesses: list[NDArray[np.float64]]  # for each trace and bin, the sum of its rewards less the rate

    @classmethod
    def of(cls, traces: Sequence[Rewards]) -> "Binned":
        lengths = np.array([len(trace) for trace in traces])
        steps = int(lengths.sum())
        stride = math.ceil(steps / MOST_SUMS)
        # Taking one reward away is exact for constant rewards, and keeps a large offset out of the sums.
        offset = read(traces[0], 0, 1)[0]
        sums, totals, lowest, highest = [], [], math.inf, -math.inf
        for trace in traces:
            parts = []
            for _, chunk in chunks(trace, stride * math.ceil(CHUNK_STEPS / stride)):
                lowest, highest = min(lowest, float(chunk.min())), max(highest, float(chunk.max()))
                _check_size(max(highest, -lowest))
                totals.append(chunk.sum())
                parts.append(sums_of(chunk - offset, stride))
            sums.append(np.concatenate(parts))
        rest = math.fsum(one.sum() for one in sums) / steps
        for excesses, length in zip(sums, lengths, strict=True):
            excesses -= rest * stride
            excesses[-1] += rest * (-length % stride)
        # Rounding can put the mean of equal rewards just beside them.
        return cls(min(max(math.fsum(totals) / steps, lowest), highest), lowest, highest, stride, lengths, sums)

    @cached_property
    def steps(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def usual_length(self) -> float:
        """The mean, over all steps, of the length of the step's trace."""
        return float(self.lengths @ (self.lengths / self.steps))

    @cached_property
    def cohorts(self) -> list[NDArray[np.float64]]:
        """The traces side by side, as rows of each bin's excess for a step.

        Rows end with the shortest of them, since their mean would jump where one ends. So the first cohort has the
        traces that are at least half as long as the longest, and a second has those that go on further, if any do.
        """
        cohorts: dict[int, NDArray[np.float64]] = {}
        for share in (0.5, 0.95):
            kept = np.flatnonzero(self.lengths >= share * self.lengths.max())
            if (bins := max(1, int(self.lengths[kept].min()) // self.stride)) not in cohorts:
                cohorts[bins] = np.array([self.excesses[trace][:bins] for trace in kept]) / self.stride
        return list(cohorts.values())

    @property
    def mean_trace(self) -> NDArray[np.float64]:
        """For each bin, the mean excess for a step of the traces that reach it."""
        first, *later = (rows[0] if len(rows) == 1 else rows.mean(axis=0) for rows in self.cohorts)
        return np.append(first, later[0][len(first) :]) if later else first


def means_of_parts(values: NDArray[np.float64], most: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The edges of up to `most` parts of nearly equal length, and the mean of each."""
    count = min(most, len(values))
    edges = np.arange(count + 1) * len(values) // count
    return edges, np.add.reduceat(values, edges[:-1]) / np.diff(edges)


def _check_size(largest: float) -> None:
    if largest > _LARGEST_REWARD:
        raise InputError(f"A reward has the size {largest:.3g}, and the limit is {_LARGEST_REWARD}. Scale them down.")
