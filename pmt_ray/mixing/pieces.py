"""t_ret along a trace that is stitched from *pieces*: any parts of a pool's rows, of any lengths.

The levels are those of `last_miss`. A piece's peak is bounded from a table of its row's segments, so the trace is
outlined at a fixed cost for each piece. Steps are read backwards from the last piece that may hold a start's miss.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.mixing.last_miss import Tilted, last_index_above, level_at


class Pieces(NamedTuple):
    members: NDArray[np.int64]
    begins: NDArray[np.int64]  # within the member's row
    edges: NDArray[np.int64]  # where each begins in the trace, and then the trace's end


@compiled
def cut_pieces(
    schedule: NDArray, lengths: NDArray, ranks: NDArray, firsts: NDArray, counts: NDArray, row_steps: int, resumes: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """The fields of `Pieces`, for visits of these tasks and lengths. Each rank in turn picks one of a task's members.

    If visits `resume`, a task goes on along its row, and takes a new one at its end. Otherwise each visit takes a new
    row, and at its end goes back to its middle.
    """
    most = len(schedule) + 2 * lengths.sum() // row_steps + 1
    members, begins, edges = np.empty(most, np.int64), np.empty(most, np.int64), np.zeros(most + 1, np.int64)
    rows, places = np.zeros(len(counts), np.int64), np.full(len(counts), row_steps)
    pieces = picks = 0
    for visit, task in enumerate(schedule):
        left = lengths[visit]
        while left:
            if places[task] == row_steps if resumes else left == lengths[visit]:
                rows[task], places[task] = firsts[task] + int(ranks[picks % len(ranks)] * counts[task]), 0
                picks += 1
            elif places[task] == row_steps:
                places[task] = row_steps // 2
            steps = min(left, row_steps - places[task])
            members[pieces], begins[pieces], edges[pieces + 1] = rows[task], places[task], edges[pieces] + steps
            places[task] += steps
            left -= steps
            pieces += 1
    return members[:pieces], begins[:pieces], edges[: pieces + 1]


@compiled
def peak_table(pool: Tilted, segment: int) -> NDArray:
    """[member, k, s, side] is the highest level in the 2ᵏ segments from the s-th on (a sparse table)."""
    points = len(pool.steps)
    segments = (points - 1) // segment + 1
    table = np.full((len(pool.members), int(np.log2(segments)) + 1, segments, 2), -np.inf)
    for member in range(len(pool.members)):
        own = table[member]
        for at in range(segments):
            for point in range(at * segment, min(points, (at + 1) * segment)):
                for side in range(2):
                    own[0, at, side] = max(own[0, at, side], level_at(pool, member, point, side))
        for power in range(1, len(own)):
            half = 1 << (power - 1)
            for at in range(segments - 2 * half + 1):
                for side in range(2):
                    own[power, at, side] = max(own[power - 1, at, side], own[power - 1, at + half, side])
    return table


@compiled
def _outline(pool: Tilted, table: NDArray, segment: int, pieces: Pieces) -> NDArray:
    """For each side and piece: what to add to its row's levels, a bound on its peak, and the highest from there on."""
    found, levels, highest = np.empty((3, 2, len(pieces.members))), np.zeros(2), np.full(2, -np.inf)
    for piece in range(len(pieces.members) - 1, -1, -1):
        member, begin = pieces.members[piece], pieces.begins[piece]
        end = begin + pieces.edges[piece + 1] - pieces.edges[piece]
        first, beyond, power = (begin + 1) // segment, end // segment + 1, 0
        while 2 << power <= beyond - first:
            power += 1
        for side in range(2):
            origin = levels[side] - level_at(pool, member, end, side)
            bound = origin + max(table[member, power, first, side], table[member, power, beyond - (1 << power), side])
            levels[side], highest[side] = origin + level_at(pool, member, begin, side), max(highest[side], bound)
            found[0, side, piece], found[1, side, piece], found[2, side, piece] = origin, bound, highest[side]
    return found


@compiled
def piece_return_times(pool: Tilted, table: NDArray, segment: int, pieces: Pieces, starts: NDArray) -> NDArray:
    """The t_ret of each of `starts`, which are steps of the trace. `table` is the pool's `peak_table`."""
    outline, times = _outline(pool, table, segment, pieces), np.ones(len(starts), np.int64)
    members, begins, edges = pieces
    for index, start in enumerate(starts):
        first = np.searchsorted(edges, start, side="right") - 1
        for side in range(2):
            origins, bounds, highest = outline[0, side], outline[1, side], outline[2, side]
            bar = origins[first] + level_at(pool, members[first], begins[first] + start - edges[first], side)
            # The trace's step that is looked at. A miss before `earliest` would not raise the time.
            piece, earliest = last_index_above(highest, first, 0.0, bar), start + times[index]
            step = edges[piece + 1]
            while step >= earliest:
                point = begins[piece] + step - edges[piece]
                if step <= edges[piece] or bounds[piece] <= bar:
                    step, piece = edges[piece], piece - 1
                elif origins[piece] + table[members[piece], 0, point // segment, side] <= bar:
                    step = max(edges[piece], step - point % segment - 1)
                elif origins[piece] + level_at(pool, members[piece], point, side) <= bar:
                    step -= 1
                else:
                    times[index] = step - start + 1
                    break
    return times
