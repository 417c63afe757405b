"""The two ways to make visits of a pool's rows: whole, or in pieces."""

import math

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import draw_lengths
from pmt_ray.mixing.last_miss import fill_levels, locate, outline, pick_members, stitched_return_times
from pmt_ray.mixing.long_visits import TAUS_IN_A_LONG_VISIT, LongVisitPool
from pmt_ray.mixing.pieces import Pieces, cut_pieces, peak_table, piece_return_times
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.stitching import Draw, Stitcher
from pmt_ray.mixing.stretches import StretchPool
from pmt_ray.mixing.visit_pool import VisitPool

_SHORTEST_SEGMENT = 16


def stitcher_of(pool: VisitPool, problem: Problem) -> Stitcher:
    return (_OfPieces if isinstance(pool, StretchPool | LongVisitPool) else _OfVisits)(pool, problem)


class _OfVisits(Stitcher):
    """Each visit is one whole row of the pool."""

    def __init__(self, pool: VisitPool, problem: Problem):
        super().__init__(pool, problem)
        self._ends, self._peaks = outline(self._tilted)
        self._levels = np.empty((2, 2, 0))

    def return_times(self, draw: Draw) -> NDArray[np.int64]:
        trace = self._trace(draw)
        # Kept between traces, because fresh memory takes longer to get than to fill.
        if self._levels.shape[-1] != len(trace):
            self._levels = np.empty((2, 2, len(trace)))
        fill_levels(self._ends, self._peaks, trace, *self._levels)
        visits, points = locate(draw.starts, len(self.pool.steps))
        return stitched_return_times(self._tilted, self._peaks, trace, self._levels, visits, points)

    def start_offsets(self, draw: Draw) -> NDArray[np.int64]:
        visits, points = locate(draw.starts, len(self.pool.steps))
        return self.pool.members[self._trace(draw)[visits]] * self.pool.tau + self.pool.steps[points]

    def rewards(self, draw: Draw) -> NDArray[np.float64]:
        return np.diff(self.pool.sums[self.pool.members[self._trace(draw)]]).ravel()

    def _largest_swing(self) -> float:
        return self._peaks.max()

    def _trace(self, draw: Draw) -> NDArray[np.uint32]:
        return pick_members(draw.schedule, draw.ranks, self.pool.firsts, self.pool.counts)


class _OfPieces(Stitcher):
    """Visits are cut from longer rows: stretches of a stream, or long visits."""

    def __init__(self, pool: VisitPool, problem: Problem):
        super().__init__(pool, problem)
        self._segment = max(_SHORTEST_SEGMENT, math.isqrt(pool.tau))
        self._table = peak_table(self._tilted, self._segment)

    def return_times(self, draw: Draw) -> NDArray[np.int64]:
        return piece_return_times(self._tilted, self._table, self._segment, *self._trace(draw))

    def start_offsets(self, draw: Draw) -> NDArray[np.int64]:
        pool, (rows, points) = self.pool, self._in_the_pool(*self._trace(draw))
        return (pool.offsets[rows] if isinstance(pool, StretchPool) else rows * pool.row_steps) + points

    def rewards(self, draw: Draw) -> NDArray[np.float64]:
        pieces = self._trace(draw)[0]
        rows, points = self._in_the_pool(pieces, np.arange(pieces.edges[-1]))
        return self.pool.sums[rows, points + 1] - self.pool.sums[rows, points]

    def _largest_swing(self) -> float:
        return self._table.max() * min(1, TAUS_IN_A_LONG_VISIT * self.pool.tau / self.pool.row_steps)

    def _trace(self, draw: Draw) -> tuple[Pieces, NDArray[np.int64]]:
        """The pieces of the trace that `draw` gives, and its starts in steps."""
        pool, lengths = self.pool, np.full(len(draw.schedule), self.pool.tau)
        if self.problem.is_geometric:
            lengths = draw_lengths(pool.tau, len(lengths), np.random.default_rng(draw.length_seed))
        rows = pool.firsts, pool.counts, pool.row_steps, isinstance(pool, StretchPool)
        starts = draw.starts * lengths[: draw.span].mean()  # so that a long visit holds more of them
        return Pieces(*cut_pieces(draw.schedule, lengths, draw.ranks, *rows)), starts.astype(np.int64)

    def _in_the_pool(self, pieces: Pieces, steps: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The row of each of some steps of the trace, and its place in that row."""
        piece = pieces.edges.searchsorted(steps, side="right") - 1
        return self.pool.members[pieces.members[piece]], pieces.begins[piece] + steps - pieces.edges[piece]
