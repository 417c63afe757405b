"""`method: resampled`: the long-run t_ret, from each seed's stored pool of visits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.hashing import generator, seed_sequence
from pmt_ray.kinds.mixing.measures import (
    Row,
    cached,
    epsilon_unless_near_zero,
    has_paid,
    interval_columns,
    row_of,
    task_moments,
)
from pmt_ray.mixing.growth import Goal, task_weights
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import Margins, draws_for, long_run
from pmt_ray.mixing.stitching import Draws, Stitcher
from pmt_ray.mixing.summary import Summary
from pmt_ray.mixing.visit_pool import VisitPool
from pmt_ray.rollout.store import Store, Trace


@dataclass(frozen=True)
class PoolMeasure:
    """All that decides one seed's numbers, and whether its pool must grow."""

    pool: str
    problem: Problem
    seed: int
    repeat: int
    precision: float | None
    budget: int | None
    later_settings: tuple = ()

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "PoolMeasure":
        goal = (None, None) if math.isnan(row["precision"]) else (row["precision"], int(row["budget"]))
        return cls(row["trace"], Problem.of_row(row), int(row["seed"]), int(row["repeat"]), *goal)

    def compute(self, store: Store) -> dict[str, Any]:
        """Its `row`, and `grow_to`: the visits that each task needs next, or None if the row is final."""
        trace = store.read_trace(self.pool)
        rate, epsilon = self.band(trace)
        summary, sides, stopped_by, grow_to = None, (math.nan, math.nan), None, None
        stitcher = None if math.isnan(epsilon) else self._stitcher(trace)
        if stitcher and (draws := self._draws(stitcher)):
            found = long_run(stitcher, draws, generator(self.seed, "bootstrap", self.repeat))
            summary, sides = _summary(found.times), (found.margins.below, found.margins.above)
            stopped_by, grow_to = self._next(trace, found.margins, lambda: task_weights(stitcher))
        elif not has_paid(trace):
            # There is no rate to take a share of yet, but more visits may bring one.
            stopped_by, grow_to = self._next(trace, Margins(math.inf, 0), self.problem.shares.tolist)
        row = row_of(rate, epsilon, summary, task_moments([trace], resumes=False), self.problem)
        return {"row": row | interval_columns(row["t_ret"], *sides) | {"stopped_by": stopped_by}, "grow_to": grow_to}

    def band(self, trace: Trace) -> tuple[float, float]:
        """ρ and ε. Tasks count by their long-run shares, not by their visits in the pool."""
        rate = float(self.problem.shares @ task_moments([trace], resumes=False).rates)
        return rate, epsilon_unless_near_zero(rate, trace.tallies, self.problem)

    def per_start(self, trace: Trace) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each start's offset into the pool, and its t_ret under the future that was stitched to it."""
        stitcher = self._stitcher(trace)
        if (draws := self._draws(stitcher)) is None:
            raise InputError("This row has no t_ret: it is too long to stitch. Its t_ret_law stands in.")
        starts, times = np.hstack([(stitcher.start_offsets(draw), stitcher.return_times(draw)) for draw in draws])
        return starts, times

    def _next(
        self, trace: Trace, margins: Margins, weights: Callable[[], list[float]]
    ) -> tuple[str | None, tuple[int, ...] | None]:
        """Why a growing pool stops, or else the visits that it grows to."""
        if not (self.precision and self.budget):
            return None, None
        goal = Goal(self.precision, self.budget // trace.tau, trace.visits_per_block)
        if reason := goal.reason_to_stop(trace.visits, margins):
            return reason, None
        return None, goal.grown(trace.visits, margins, weights())

    def _stitcher(self, trace: Trace) -> Stitcher:
        return Stitcher(VisitPool.of(trace, trace.tau, trace.visits), self.problem)

    def _draws(self, stitcher: Stitcher) -> Draws | None:
        return draws_for(stitcher, self.precision, seed_sequence(self.seed, "stitching", self.repeat))


@dataclass(frozen=True)
class ResampledCell:
    measures: list[PoolMeasure]  # for each seed

    def rows(self, store: Store) -> list[Row]:
        return [cached(store, measure)["row"] for measure in self.measures]

    def has_any_result(self, store: Store) -> bool:
        return any(not math.isnan(measure.band(store.read_trace(measure.pool))[1]) for measure in self.measures)


def _summary(times: NDArray[np.int64]) -> Summary:
    median, p90, largest = np.quantile(times, [0.5, 0.9, 1]).tolist()
    # A stitched trace is made as long as its starts need.
    return Summary(float(times.mean()), median, p90, largest, censored=0.0, short_horizon=False)
