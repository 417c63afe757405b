"""t_ret along a trace that is stitched from pooled visits, at a cost that does not depend on τ.

A window *misses* if its mean reward is more than ε from ρ, and t_ret follows a start's last miss. With C[t] the sum of
the first t rewards less ρ, the *levels* are C[t] − εt on the high *side* and −C[t] − εt on the low. A window misses if
a level is higher at its end than at its start (see `return_times`).

A visit moves the levels by its total, and lifts them at most to its own peak. So the visit that holds a start's last
miss is found from those two numbers alone, and only a short segment of it is scanned.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled

_SEGMENT = 64


class Tilted(NamedTuple):
    """A pool's members, with the rate taken off and the error allowed."""

    sums: NDArray[np.float64]
    steps: NDArray[np.int64]
    members: NDArray[np.int64]
    rates: NDArray[np.float64]  # what is taken off each step of each member
    epsilon: float


@compiled
def level_at(pool: Tilted, member: int, point: int, side: int) -> float:
    """The level at a point of one pooled visit, counted from its beginning. `side` is 0 for high, and 1 for low."""
    # Unsigned, so that no index is checked for counting from the end.
    row, at = np.uint64(pool.members[np.uint64(member)]), np.uint64(point)
    excess = pool.sums[row, at] - pool.rates[np.uint64(member)] * pool.steps[at]
    return (1 - 2 * side) * excess - pool.epsilon * pool.steps[at]


@compiled
def outline(pool: Tilted) -> tuple[NDArray, NDArray]:
    """For each side and member: its last level, and its highest level from each segment onwards."""
    last = len(pool.steps) - 1
    ends = np.empty((2, len(pool.members)))
    peaks = np.empty((2, len(pool.members), last // _SEGMENT + 1))
    for member in range(len(pool.members)):
        for side in range(2):
            ends[side, member] = peak = level_at(pool, member, last, side)
            for segment in range(last // _SEGMENT, -1, -1):
                for point in range(segment * _SEGMENT, min(last, (segment + 1) * _SEGMENT)):
                    peak = max(peak, level_at(pool, member, point, side))
                peaks[side, member, segment] = peak
    return ends, peaks


@compiled
def last_index_above(falling: NDArray, first: int, origin: float, bar: float) -> int:
    """The last index at which origin + falling is above the bar. `first` is known to be one."""
    left = len(falling) - first
    while left > 1:
        # With no branch to mispredict.
        half = left >> 1
        first += half * (origin + falling[np.uint64(first + half)] > bar)
        left -= half
    return first


@compiled
def fill_levels(ends: NDArray, peaks: NDArray, trace: NDArray, origins: NDArray, highest: NDArray) -> None:
    """For each side and visit of the trace: the level at which it begins, and the highest level from there on."""
    # The hottest loop. Both sides are spelled out, so that the processor overlaps their sums.
    high = low = high_peak = low_peak = 0.0
    for visit in range(len(trace) - 1, -1, -1):
        at, member = np.uint64(visit), trace[visit]
        origins[0, at] = high = high - ends[0, member]
        origins[1, at] = low = low - ends[1, member]
        highest[0, at] = high_peak = max(high_peak, high + peaks[0, member, 0])
        highest[1, at] = low_peak = max(low_peak, low + peaks[1, member, 0])


@compiled
def pick_members(schedule: NDArray, ranks: NDArray, firsts: NDArray, counts: NDArray) -> NDArray:
    """For each visit, the member of its task whose rank, from 0 to 1, was drawn."""
    trace = np.empty(len(schedule), np.uint32)
    for visit in range(len(schedule)):
        task = np.uint32(schedule[visit])
        trace[visit] = firsts[task] + int(ranks[visit] * counts[task])
    return trace


@compiled
def locate(starts: NDArray, points: int) -> tuple[NDArray, NDArray]:
    """The visit of each start, which is given in visits, and which of that visit's points it is."""
    visits = starts.astype(np.int64)
    return visits, ((starts - visits) * (points - 1)).astype(np.int64)


@compiled
def stitched_return_times(
    pool: Tilted, peaks: NDArray, trace: NDArray, levels: NDArray, start_visits: NDArray, start_points: NDArray
) -> NDArray:
    """The t_ret of each start, which is a visit of the trace and a point in that visit.

    `trace` names a member of the pool for each visit, and `levels` are those that `fill_levels` gave for it.
    """
    tau, origins, highest = pool.steps[-1], levels[0], levels[1]
    # For each side and start: the level that a miss exceeds, and the last visit that holds one, or −1.
    bars, lasts = np.empty((2, len(start_visits))), np.empty((2, len(start_visits)), np.int64)
    for side in range(2):
        falling = highest[side]
        for start, first in enumerate(start_visits):
            bars[side, start] = bar = origins[side, first] + level_at(pool, trace[first], start_points[start], side)
            lasts[side, start] = last_index_above(falling, first, 0.0, bar) if falling[first] > bar else -1
    times = np.ones(len(start_visits), np.int64)
    for start, first in enumerate(start_visits):
        visit = max(lasts[0, start], lasts[1, start])
        for side in range(2):
            if visit < 0 or lasts[side, start] < visit:
                continue
            member, origin, bar = trace[visit], origins[side, visit], bars[side, start]
            segment = last_index_above(peaks[side, member], 0, origin, bar)
            point = min(len(pool.steps), (segment + 1) * _SEGMENT) - 1
            while point > 0 and origin + level_at(pool, member, point, side) <= bar:
                point -= 1
            steps = (visit - first) * tau + pool.steps[point] - pool.steps[start_points[start]]
            times[start] = max(times[start], steps + 1)
    return times
