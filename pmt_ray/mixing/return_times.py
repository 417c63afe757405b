"""The ε-return mixing time of one sampled path (Riemer et al. 2022, Algorithm 1), in fixed memory.

For rewards r[0..H) with rate ρ, t_ret(s) is the least h ≥ 1 such that mean(r[s..s+h')) is within ε of ρ for every
h' ≥ h that fits in the trace. If even the longest window misses, the start is censored and t_ret(s) = H − s + 1.

Let C[t] be the sum of r[0..t) − ρ. The window [s, t) misses high when C[t] − εt > C[s] − εs, and low when the same
holds for −C. So each side has a *level* ±C[t] − εt, and the last miss of s is the last t whose level is above that
of s. The suffix maximum of a level never rises, so that t is found by two binary searches: one over the chunks'
peaks, and one inside a single chunk.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import CHUNK_STEPS, Rewards, chunks, mean_reward, read

# A distance of exactly ε is within, and must stay so when 0.1 or a long sum is rounded.
_ROUNDING = 4 * float(np.finfo(np.float64).eps)
_COMPILED_FROM = 5_000_000  # steps. On a shorter trace, loading numba takes longer than it saves.
_CACHED_STEPS = 1 << 14  # so that a piece's arrays stay in the processor's cache

Batch = tuple[NDArray[np.int64], NDArray[np.int64]]


def return_mixing_times(
    rewards: ArrayLike | Rewards, epsilon: float, starts: ArrayLike | None = None, rate: float | None = None
) -> NDArray[np.int64]:
    """Return t_ret for each start: the number of steps after which the running average stays near the reward rate.

    For a start s, t_ret is the least h ≥ 1 such that the mean of `rewards[s : s + n]` is within `epsilon` of `rate` for
    every n ≥ h that fits in `rewards`. This is Algorithm 1 of Riemer et al. (2022). For the mean over starts with an
    interval, use `estimate`.

    Args:
        rewards: One reward for each step. A memory map or a run's trace is read a piece at a time.
        epsilon: The error allowed, in reward per step. A distance of exactly `epsilon` counts as within it.
        starts: The steps at which the running averages start, in any order. By default every step is a start.
        rate: The reward rate ρ. By default it is the mean of `rewards`.

    Returns:
        One whole number for each start s. The value `len(rewards) - s + 1` means that s is *censored*: its average was
            still too far from the rate when the rewards ended.

    Raises:
        InputError: An argument cannot be used.
    """
    stream = _checked_rewards(rewards)
    if not 0 <= epsilon < math.inf:
        raise InputError(f"epsilon: {epsilon} is not a finite number of 0 or more.")
    if rate is not None and not math.isfinite(rate):
        raise InputError(f"rate: {rate} is not finite.")
    chosen = None if starts is None else _checked_starts(starts, len(stream))
    batches = return_time_batches(stream, float(epsilon), mean_reward(stream) if rate is None else float(rate), chosen)
    return np.concatenate([times for _, times in batches])


def return_time_batches(
    rewards: Rewards, epsilon: float, rate: float, starts: NDArray[np.int64] | None, chunk_steps: int = CHUNK_STEPS
) -> Iterator[Batch]:
    """(starts, t_ret) pairs: one batch for given starts, or a batch a chunk for all starts."""
    if starts is not None:
        levels = _Levels(rewards, epsilon, rate, chunk_steps, watched=starts)
        yield starts, levels.return_times(starts, levels.at_watched)
        return
    levels = _Levels(rewards, epsilon, rate, chunk_steps, watched=np.empty(0, np.int64))
    for index, begin in enumerate(range(0, len(rewards), chunk_steps)):
        at_starts = levels.of_chunk(index)[:, :-1]
        here = np.arange(begin, begin + at_starts.shape[1])
        yield here, levels.return_times(here, at_starts)


def is_censored(starts: NDArray[np.int64], times: NDArray[np.int64], steps: int) -> NDArray[np.bool_]:
    return starts + times > steps


class _Levels:
    """One pass over a trace keeps what is needed to rebuild any chunk's levels, and the levels of `watched` steps."""

    def __init__(self, rewards: Rewards, epsilon: float, rate: float, chunk_steps: int, watched: NDArray[np.int64]):
        self._rewards, self._rate, self._chunk_steps = rewards, rate, chunk_steps
        self._epsilon = epsilon + _ROUNDING * (abs(rate) + epsilon)
        functions: tuple[Any, Any] = _loops() if len(rewards) >= _COMPILED_FROM else (_levels, last_above)
        self._levels, self._last_above = functions
        self._carried = [np.zeros(3)]
        self.at_watched = np.empty((2, len(watched)))
        order = np.argsort(watched)
        ascending = watched[order]
        peaks = []
        for begin, chunk in chunks(rewards, chunk_steps):
            levels, carried = self._levels(chunk, begin, self._carried[-1], rate, self._epsilon)
            self._carried.append(carried)
            peaks.append(levels.max(axis=1))
            here = order[slice(*np.searchsorted(ascending, [begin, begin + len(chunk)]))]
            self.at_watched[:, here] = levels[:, watched[here] - begin]
        self._peaks = np.ascontiguousarray(np.transpose(peaks))
        self._slack = _ROUNDING * (self._carried[-1][2] + epsilon * len(rewards))

    def of_chunk(self, index: int) -> NDArray[np.float64]:
        begin = index * self._chunk_steps
        chunk = read(self._rewards, begin, begin + self._chunk_steps)
        return self._levels(chunk, begin, self._carried[index], self._rate, self._epsilon)[0]

    def return_times(self, starts: NDArray[np.int64], at_starts: NDArray[np.float64]) -> NDArray[np.int64]:
        bars = at_starts + self._slack
        miss_chunks = np.array([self._last_above(self._peaks[side], bars[side]) for side in (0, 1)])
        # Only the later side matters, and only if it is not behind the start.
        miss_chunk = miss_chunks.max(axis=0)
        miss_chunk[miss_chunk < starts // self._chunk_steps] = -1
        last_miss = starts.copy()
        for index in np.flatnonzero(np.bincount(miss_chunk + 1)[1:]).tolist():
            levels = self.of_chunk(index)
            here = np.flatnonzero(miss_chunk == index)
            within = np.maximum(*(self._last_above(levels[side], bars[side, here]) for side in (0, 1)))
            last_miss[here] = np.maximum(starts[here], index * self._chunk_steps + within)
        return last_miss - starts + 1


def _levels(chunk: NDArray, begin: int, carried: NDArray, rate: float, epsilon: float) -> tuple[NDArray, NDArray]:
    """The high and low levels at t = begin .. begin + len(chunk), and the sums to carry into the next chunk."""
    total, lost, magnitude = carried
    levels = np.empty((2, len(chunk) + 1))
    for at in range(0, len(chunk), _CACHED_STEPS):
        terms = chunk[at : at + _CACHED_STEPS] - rate
        totals = np.append(total, terms).cumsum()
        # Knuth's two-sum keeps what rounding drops, so the error does not grow along the trace.
        kept = totals[1:] - totals[:-1]
        losses = np.append(lost, (totals[:-1] - (totals[1:] - kept)) + (terms - kept)).cumsum()
        total, lost, magnitude = totals[-1], losses[-1], np.append(magnitude, np.abs(terms)).cumsum()[-1]
        sums, tilts = totals + losses, epsilon * np.arange(begin + at, begin + at + len(totals), dtype=np.float64)
        np.subtract(sums, tilts, out=levels[0, at : at + len(sums)])
        np.subtract(-sums, tilts, out=levels[1, at : at + len(sums)])
    return levels, np.array([total, lost, magnitude])


def last_above(values: NDArray, bars: NDArray) -> NDArray:
    """For each bar, the last index whose value is above it, or −1."""
    return len(values) - 1 - np.searchsorted(np.fmax.accumulate(values[::-1]), bars, side="right")


@cache
def _loops() -> tuple[Any, Any]:
    """`_levels` and `last_above` again, equal to the bit and about six times as fast."""
    from pmt_ray.compiled import compiled

    return compiled(_levels_loop), compiled(_last_above_loop)


def _levels_loop(chunk: NDArray, begin: int, carried: NDArray, rate: float, epsilon: float) -> tuple[NDArray, NDArray]:
    total, lost, magnitude = carried
    levels = np.empty((2, len(chunk) + 1))
    for step in range(len(chunk) + 1):
        if step:
            term = chunk[step - 1] - rate
            rounded = total + term
            kept = rounded - total
            lost += (total - (rounded - kept)) + (term - kept)
            total = rounded
            magnitude += abs(term)
        tilt = epsilon * (begin + step)
        levels[0, step] = (total + lost) - tilt
        levels[1, step] = -(total + lost) - tilt
    return levels, np.array([total, lost, magnitude])


def _last_above_loop(values: NDArray, bars: NDArray) -> NDArray:
    peak_of_tail = np.empty(len(values))
    peak = -np.inf
    for length in range(len(values)):
        peak = max(peak, values[len(values) - 1 - length])
        peak_of_tail[length] = peak
    return len(values) - 1 - np.searchsorted(peak_of_tail, bars, side="right")


def _checked_rewards(rewards: Any) -> Rewards:
    # What has a shape is left as it is, so that a stored trace is never read whole.
    stream = rewards if hasattr(rewards, "shape") else np.asarray(rewards, dtype=np.float64)
    if len(stream.shape) != 1 or len(stream) == 0:
        raise InputError(f"rewards: expected one reward a step, but the shape is {tuple(stream.shape)}.")
    return stream


def _checked_starts(starts: ArrayLike, steps: int) -> NDArray[np.int64]:
    chosen = np.atleast_1d(starts)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise InputError("starts: expected a flat list of whole step numbers.")
    if (outside := chosen[(chosen < 0) | (chosen >= steps)]).size:
        raise InputError(f"starts: {outside[0]} is outside the trace, whose steps are 0 to {steps - 1}.")
    return chosen.astype(np.int64)
