"""Solving (I − P)x = b away from some fixed states, by a sparse LU that never subtracts.

A pivot is the sum of the chances of leaving a state, not 1 less the chance of staying (Grassmann, Taksar and Heyman).
So probabilities and times keep their relative accuracy however nearly the chain falls apart. A library LU loses it.
"""

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spilu

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.limits import Skipped
from pmt_ray.compiled import compiled

_MOST_WORK = 2 * 10**10
_MOST_ENTRIES = 6 * 10**7
_SMALLEST_PIVOT = 1e-280


class Trapped(Skipped):
    """Some states are left so rarely that double precision cannot hold the time spent in them."""

    def __init__(self) -> None:
        super().__init__(f"part of the chain is left with a chance below {_SMALLEST_PIVOT:g}, which is the limit")


def elimination_order(chain: Chain) -> States:
    """An order that keeps the factors sparse. It serves any chain whose steps are among this one's."""
    edges = (chain.with_hub + chain.with_hub.T).tocsr()
    # Minimum degree is slow with states that touch nearly all others, and would put them last anyway.
    is_hub = np.diff(edges.indptr) > 4 * np.sqrt(edges.shape[0])
    rest = np.flatnonzero(~is_hub)
    if len(rest) > 1:
        edges = edges[rest][:, rest]
        dominant = (edges + sparse.diags_array(1 + 2 * edges.sum(axis=1))).tocsc()
        # SciPy gives its orderings only with a factorisation, and this is the cheapest.
        options = {"SymmetricMode": True}
        ranks = spilu(dominant, 1, 1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).perm_c
        rest = rest[np.argsort(ranks)]
    return np.concatenate([rest, np.flatnonzero(is_hub)])


class Elimination:
    def __init__(self, chain: Chain, fixed: States, order: States, leak: float = 0.0):
        """Every state must lead to a fixed one, unless each step has the chance `leak` of ending the run."""
        matrix, self._size = chain.with_hub, len(chain)
        self._order = order[~np.isin(order, fixed)]
        ranks = np.full(len(order), -1)
        ranks[self._order] = np.arange(len(self._order))
        arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
        self._factors = _factor(*arrays, self._order, ranks, leak)
        pivots = self._factors[-1]
        if np.isnan(pivots).any():
            raise Skipped(
                f"its LU factors pass the limit of {_MOST_ENTRIES:.0e} entries or {_MOST_WORK:.0e} operations"
            )
        if (pivots < _SMALLEST_PIVOT).any():
            raise Trapped

    def until_fixed(self, rewards: Vector) -> Vector:
        """From each state, the expected total of `rewards` before a fixed state. Each column is solved alone."""
        return self._in_order(_solve, rewards.reshape(self._size, -1)).reshape(rewards.shape)

    def visits(self, start: Vector) -> Vector:
        """The expected visits to each state before a fixed state is reached."""
        return self._in_order(_solve_transposed, start)

    def _in_order(self, solve: Callable[..., Vector], values: Vector) -> Vector:
        padded = np.concatenate([values, np.zeros_like(values[:1])])  # for the hub
        result = np.zeros(padded.shape)
        result[self._order] = solve(*self._factors, np.ascontiguousarray(padded[self._order], np.float64))
        return result[: self._size]


@compiled
def _factor(
    indptr: NDArray, indices: NDArray, chances: Vector, order: States, ranks: States, leak: float
) -> tuple[NDArray, NDArray, NDArray, Vector, Vector]:
    """(I − L)(pivots − U). Row i has L from starts[i], and U from middles[i]. A NaN pivot means too much work."""
    size = len(order)
    starts, middles = np.zeros(size + 1, np.int64), np.zeros(size, np.int64)
    columns, entries = np.empty(len(chances) + 2 * size, np.uint32), np.empty(len(chances) + 2 * size)
    pivots, exits = np.ones(size), np.full(size, leak)
    row, seen_in, later = np.zeros(size), np.full(size, -1), np.empty(size, np.uint32)
    used = work = 0
    for i in range(size):
        if work > _MOST_WORK or used > _MOST_ENTRIES:
            pivots[i] = np.nan
            break
        if used + size > len(entries):
            room = max(size, used // 2)
            columns = np.concatenate((columns, np.empty(room, np.uint32)))
            entries = np.concatenate((entries, np.empty(room)))
        earlier, count = [np.int64(0) for _ in range(0)], 0
        seen_in[i] = i
        for at in range(indptr[order[i]], indptr[order[i] + 1]):
            j = ranks[indices[at]]
            if j < 0:
                exits[i] += chances[at]
            elif j != i:
                row[j], seen_in[j] = chances[at], i
                if j < i:
                    heapq.heappush(earlier, j)
                else:
                    later[count], count = j, count + 1
        while earlier:
            k = heapq.heappop(earlier)
            share = row[k] / pivots[k]
            columns[used], entries[used], used = k, share, used + 1
            exits[i] += share * exits[k]
            work += starts[k + 1] - middles[k]
            onward, chance = columns[middles[k] : starts[k + 1]], entries[middles[k] : starts[k + 1]]
            for at in range(len(onward)):
                column = onward[at]
                if seen_in[column] != i:
                    row[column], seen_in[column] = 0.0, i
                    if column < i:
                        heapq.heappush(earlier, np.int64(column))
                    else:
                        later[count], count = column, count + 1
                row[column] += share * chance[at]
        middles[i], pivots[i] = used, exits[i]
        for column in later[:count]:
            columns[used], entries[used], used = column, row[column], used + 1
            pivots[i] += row[column]
        starts[i + 1] = used
        if pivots[i] < _SMALLEST_PIVOT:
            break
    return starts, middles, columns[:used], entries[:used], pivots


@compiled
def _solve(starts: NDArray, middles: NDArray, columns: NDArray, entries: Vector, pivots: Vector, x: Vector) -> Vector:
    for i in range(len(x)):
        _add_rows(x, i, columns[starts[i] : middles[i]], entries[starts[i] : middles[i]])
    for i in range(len(x) - 1, -1, -1):
        _add_rows(x, i, columns[middles[i] : starts[i + 1]], entries[middles[i] : starts[i + 1]])
        x[i] /= pivots[i]
    return x


@compiled(inline="always")
def _add_rows(x: Vector, i: int, rows: NDArray, weights: Vector) -> None:
    for at in range(len(rows)):
        for column in range(x.shape[1]):
            x[i, column] += weights[at] * x[rows[at], column]


@compiled
def _solve_transposed(
    starts: NDArray, middles: NDArray, columns: NDArray, entries: Vector, pivots: Vector, x: Vector
) -> Vector:
    for i in range(len(x)):
        x[i] /= pivots[i]
        for at in range(middles[i], starts[i + 1]):
            x[columns[at]] += x[i] * entries[at]
    for i in range(len(x) - 1, -1, -1):
        for at in range(starts[i], middles[i]):
            x[columns[at]] += x[i] * entries[at]
    return x
