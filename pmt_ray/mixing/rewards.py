"""Reward streams that may be far larger than memory."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.row_evidence import RowEvidence

CHUNK_STEPS = 1 << 19


class Rewards(Protocol):
    """An array, a memory map or a stored trace: anything with a length that can be sliced."""

    def __len__(self) -> int: ...

    def __getitem__(self, steps: slice, /) -> NDArray: ...


def read(rewards: Rewards, start: int, stop: int) -> NDArray[np.float64]:
    """rewards[start:stop] as finite float64 values."""
    chunk = np.ascontiguousarray(rewards[start:stop], dtype=np.float64)
    if not np.isfinite(chunk).all():
        first = int(np.argmin(np.isfinite(chunk)))
        raise InputError(f"rewards: step {start + first} is {chunk[first]}. Every reward must be a finite number.")
    return chunk


def chunks(rewards: Rewards, size: int = CHUNK_STEPS) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each chunk in order, with the step at which it begins."""
    if hasattr(rewards, "iloc"):
        try:
            index_doubts(rewards)
        except InputError as error:
            message = str(error).replace("--lengths", "episode_lengths= to pmt_ray.estimate")
            raise InputError(f"rewards: {message}") from None
    for start in range(0, len(rewards), size):
        yield start, read(rewards, start, start + size)


def index_doubts(series: Any) -> list[str]:
    """What a pandas Series' index and name suggest against its rows being steps. Proof of that is refused."""
    evidence = RowEvidence([*map(str, series.index.names), str(series.name)], series.index.nlevels, "row {} (from 0)")
    levels = map(series.index.get_level_values, evidence.columns)
    numbers = (np.asarray(one, float) if one.dtype.kind in "biuf" else one.factorize()[0] + 0.5 for one in levels)
    evidence.add(np.arange(len(series)), numbers)
    return evidence.verdict()


def mean_reward(rewards: Rewards) -> float:
    return math.fsum(chunk.sum() for _, chunk in chunks(rewards)) / len(rewards)


def running_averages(rewards: Rewards, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """The mean of rewards[s:s+h] for each start s (rows) and length h (columns); NaN where it does not fit."""
    ends = starts[:, None] + np.append(0, lengths)
    sums = np.where(ends == 0, 0.0, np.nan)
    total = 0.0
    for begin, chunk in chunks(rewards):
        prefix = total + np.cumsum(chunk)
        here = (begin < ends) & (ends <= begin + len(chunk))
        sums[here] = prefix[ends[here] - begin - 1]
        total = prefix[-1]
    return (sums[:, 1:] - sums[:, :1]) / lengths


def totals_of(rewards: Rewards, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sum over each of some parts, which have these lengths and lie end to end."""
    ends, totals = lengths.cumsum(), np.zeros(len(lengths))
    for begin, chunk in chunks(rewards):
        first, last = ends.searchsorted([begin, begin + len(chunk) - 1], side="right")
        totals[first : last + 1] += np.add.reduceat(chunk, np.append(0, ends[first:last] - begin))
    return totals


def sums_of(values: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """The sum of each `size` values in a row, and then that of the rest."""
    return values if size == 1 else np.add.reduceat(values, np.arange(0, len(values), size))
