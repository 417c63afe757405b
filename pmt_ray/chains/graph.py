"""What depends only on which steps are possible: recurrent classes, the period, and the graph diameter."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.limits import MOST_STEPPING_WORK, Skipped
from pmt_ray.compiled import compiled


def class_labels(chain: Chain) -> States:
    """Each state's recurrent class, numbered from 0, or −1 if it is transient."""
    if chain.jump:
        return np.zeros(len(chain), np.intp)
    count, labels = csgraph.connected_components(chain.matrix, connection="strong")
    origins, ends = (labels[states] for states in chain.matrix.tocoo().coords)
    closed = np.bincount(origins[origins != ends], minlength=count) == 0
    return np.where(closed, np.cumsum(closed) - 1, -1)[labels]


def is_reachable(chain: Chain, start: Vector) -> NDArray[np.bool_]:
    """For each state, whether a run that begins by the distribution `start` can get there. Smoothing is left out."""
    return np.isfinite(csgraph.dijkstra(chain.matrix, indices=np.flatnonzero(start), min_only=True))


def recurrent_classes(chain: Chain, start: Vector | None = None) -> tuple[int, States]:
    """The number of recurrent classes, and their states. With `start`, only those that a run can reach."""
    labels = class_labels(chain)
    if start is not None and labels.max() > 0:
        labels[~is_reachable(chain, start)] = -1
    return len(np.unique(labels[labels >= 0])), np.flatnonzero(labels >= 0)


def period(chain: Chain) -> int:
    """The period of an irreducible chain: the greatest common divisor of its cycles' lengths."""
    if chain.jump:
        return 1
    depths, _ = _depths(chain.matrix.indptr, chain.matrix.indices, 0)
    origins, ends = chain.matrix.tocoo().coords
    return int(np.gcd.reduce(depths[origins] + 1 - depths[ends]))


def graph_diameter(chain: Chain) -> int:
    """The longest shortest path of an irreducible chain, with every step taken as two-way.

    A search from one state bounds the eccentricity of all, so that most need no search of their own.
    """
    if chain.jump:
        return min(1, len(chain) - 1)
    edges = (chain.matrix + chain.matrix.T).tocsr()
    least, most = np.zeros(len(chain), np.int64), np.full(len(chain), len(chain))
    longest = work = searches = 0
    while len(unsettled := np.flatnonzero(most > longest)):
        if work > MOST_STEPPING_WORK:
            raise Skipped(
                f"it is from {longest:,} to {most.max():,}. The limit is {MOST_STEPPING_WORK:.0e} edge visits"
            )
        # States on the rim raise the lower bound, and central ones lower the upper bound.
        source = unsettled[np.argmin(least[unsettled]) if searches % 2 else np.argmax(most[unsettled])]
        depths, visits = _depths(edges.indptr, edges.indices, source)
        farthest = int(depths.max())
        longest, work, searches = max(longest, farthest), work + 2 * visits + 20 * len(chain), searches + 1
        least, most = np.maximum(least, np.maximum(depths, farthest - depths)), np.minimum(most, farthest + depths)
    return longest


@compiled
def _depths(indptr: NDArray, indices: NDArray, source: int) -> tuple[NDArray[np.int64], int]:
    """Each state's distance from `source`, and the number of edges that a breadth-first search looked at."""
    size = len(indptr) - 1
    depths, queue = np.full(size, -1), np.empty(size, np.int64)
    depths[source], queue[0] = 0, source
    done, found, visits = 0, 1, 0
    while done < found < size:
        state = queue[done]
        for neighbour in indices[indptr[state] : indptr[state + 1]]:
            if depths[neighbour] < 0:
                depths[neighbour], queue[found] = depths[state] + 1, neighbour
                found += 1
        done, visits = done + 1, visits + indptr[state + 1] - indptr[state]
    return depths, visits
