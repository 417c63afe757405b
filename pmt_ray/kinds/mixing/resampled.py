"""`method: resampled`: the long-run t_ret, from each seed's stored pool of visits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.hashing import generator, seed_sequence
from pmt_ray.kinds.mixing.measures import Row, cached, epsilon_unless_near_zero, interval_columns, row_of
from pmt_ray.kinds.mixing.reading import has_paid, read_pool, task_moments
from pmt_ray.mixing.faults import CUT_SHORT, FAULTS
from pmt_ray.mixing.growth import Goal, lengthened, task_weights
from pmt_ray.mixing.long_visits import LongVisitPool
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rate_interval import Sampling
from pmt_ray.mixing.resampling import Margins, draws_for, long_run
from pmt_ray.mixing.stitchers import stitcher_of
from pmt_ray.mixing.stitching import Draws, Stitcher
from pmt_ray.mixing.stretches import StretchPool, verdicts
from pmt_ray.mixing.summary import Summary
from pmt_ray.mixing.variance_split import TaskMoments
from pmt_ray.mixing.visit_pool import VisitPool
from pmt_ray.rollout.store import Store, Trace

# Why a pool is not final or has stopped, and the visits that it grows to.
_Stop = tuple[str | None, tuple[int, ...] | None]


@dataclass(frozen=True)
class PoolMeasure:
    """The work of measuring one seed's pool, and of saying whether it must grow. Its fields name it in the cache."""

    pool: str
    problem: Problem
    seed: int
    repeat: int
    precision: float | None
    budget: int | None
    resumes: bool = False
    tau: int | None = None  # if it may not be that of the pool's own visits
    later_settings: tuple = ()

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "PoolMeasure":
        precision, budget = (None, None) if math.isnan(row["precision"]) else (row["precision"], int(row["budget"]))
        sampling, seed, repeat = Sampling.of_row(row), int(row["seed"]), int(row["repeat"])
        return cls(row["trace"], sampling.problem, seed, repeat, precision, budget, sampling.resumes, sampling.tau)

    def compute(self, store: Store) -> dict[str, Any]:
        """Its `row`, and `grow_to`: the visits that each task needs next, or None if the row is final.

        A pool whose rows are cut into visits also gives `tasks`, with its columns of the table of tasks.
        """
        trace = store.read_trace(self.pool)
        pool = read_pool(trace, sampling := self._sampling(trace))
        moments = task_moments([trace], sampling) if sampling.is_plain else pool.moments
        rate, epsilon = self._band(trace, moments)
        summary, sides, stopped_by, grow_to = None, (math.nan, math.nan), None, None
        stitcher = None if math.isnan(epsilon) else stitcher_of(pool, self.problem)
        if stitcher and (draws := self._draws(stitcher)):
            found = long_run(stitcher, draws, generator(self.seed, "bootstrap", self.repeat))
            summary, sides = _summary(found.times), (found.margins.below, found.margins.above)
            stopped_by, grow_to = self._next(trace, found.margins, lambda: task_weights(stitcher))
        elif not has_paid(trace):
            # There is no rate to take a share of yet, but more visits may bring one.
            stopped_by, grow_to = self._next(trace, Margins(math.inf, 0), self.problem.shares.tolist)
        tasks, fault = self._checked(trace, pool, epsilon)
        if fault:
            (stopped_by, grow_to), sides = fault, (math.inf, math.inf)
        row = row_of(rate, epsilon, summary, moments, self.problem, len(trace))
        result = {"row": row | interval_columns(row["t_ret"], *sides) | {"stopped_by": stopped_by}, "grow_to": grow_to}
        return result if sampling.is_plain else result | {"tasks": tasks}

    def epsilon(self, store: Store) -> float:
        """ε, without reading any rewards: from the pool's totals or, if those cannot give it, from the cached row."""
        trace = store.read_trace(self.pool)
        if not (sampling := self._sampling(trace)).is_plain:
            return cached(store, self)["row"]["epsilon"]
        return self._band(trace, task_moments([trace], sampling))[1]

    def per_start(self, trace: Trace) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each start's offset into the pool, and its t_ret under the future that was stitched to it."""
        stitcher = self.stitcher(trace)
        if (draws := self._draws(stitcher)) is None:
            raise InputError("This row has no t_ret: it is too long to stitch. Its t_ret_law stands in.")
        starts, times = np.hstack([(stitcher.start_offsets(draw), stitcher.return_times(draw)) for draw in draws])
        return starts, times

    def stitcher(self, trace: Trace) -> Stitcher:
        return stitcher_of(read_pool(trace, self._sampling(trace)), self.problem)

    def _checked(self, trace: Trace, pool: VisitPool, epsilon: float) -> tuple[list[Row], _Stop | None]:
        """Each task's columns and, if the pool has a fault, that and the visits that may mend it."""
        tasks: list[Row] = [{"reward_rate": rate} for rate in pool.moments.rates.tolist()]
        budget = self.budget or 0
        if isinstance(pool, LongVisitPool) and pool.is_cut_short(self.problem, epsilon):
            # The same number again, each twice as long.
            return tasks, (CUT_SHORT, tuple(map(int, trace.visits)) if 2 * len(trace) <= budget else None)
        if not isinstance(pool, StretchPool):
            return tasks, None
        judged = verdicts(pool, self.problem, epsilon)
        for task, stream, verdict in zip(tasks, pool.streams, judged, strict=True):
            task.update(warm_up=stream.warm_up, stream=verdict.state)
        if not (faults := {verdict.state for verdict in judged}.intersection(FAULTS)):
            return tasks, None
        wanted = [math.ceil(verdict.steps_wanted / trace.tau) for verdict in judged]
        return tasks, (max(faults, key=FAULTS.index), lengthened(trace.visits, wanted, budget // trace.tau))

    def _sampling(self, trace: Trace) -> Sampling:
        return Sampling(self.problem, self.tau or trace.tau, True, self.resumes)

    def _band(self, trace: Trace, moments: TaskMoments) -> tuple[float, float]:
        """ρ and ε. Tasks count by their long-run shares, not by their visits in the pool."""
        rate = float(self.problem.shares @ moments.rates)
        return rate, epsilon_unless_near_zero(rate, trace.tallies, moments, self.problem)

    def _next(self, trace: Trace, margins: Margins, weights: Callable[[], list[float]]) -> _Stop:
        """Why a growing pool stops, or else the visits that it grows to."""
        if not (self.precision and self.budget):
            return None, None
        goal = Goal(self.precision, self.budget // trace.tau, trace.visits_per_block)
        if reason := goal.reason_to_stop(trace.visits, margins):
            return reason, None
        return None, goal.grown(trace.visits, margins, weights())

    def _draws(self, stitcher: Stitcher) -> Draws | None:
        return draws_for(stitcher, self.precision, seed_sequence(self.seed, "stitching", self.repeat))


@dataclass(frozen=True)
class ResampledCell:
    measures: list[PoolMeasure]  # for each seed

    def rows(self, store: Store) -> list[Row]:
        return [cached(store, measure)["row"] for measure in self.measures]

    def task_columns(self, store: Store) -> list[list[Row] | None]:
        """For each seed, any columns that its pool adds to the table of tasks."""
        return [cached(store, measure).get("tasks") for measure in self.measures]

    def has_any_result(self, store: Store) -> bool:
        return any(not math.isnan(measure.epsilon(store)) for measure in self.measures)


def _summary(times: NDArray[np.int64]) -> Summary:
    median, p90, largest = np.quantile(times, [0.5, 0.9, 1]).tolist()
    # A stitched trace is made as long as its starts need.
    return Summary(float(times.mean()), median, p90, largest, censored=0.0, short_horizon=False)
