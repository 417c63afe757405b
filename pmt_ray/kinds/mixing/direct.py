"""`method: direct`: the paper's Algorithm 1 over one cell's stored traces."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pmt_ray.kinds.mixing.measures import Row, cached, epsilon_unless_near_zero, interval_columns, row_of
from pmt_ray.kinds.mixing.reading import task_moments
from pmt_ray.mixing.intervals import margin_over_seeds
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rate_interval import Sampling
from pmt_ray.mixing.return_times import Batch, return_time_batches
from pmt_ray.mixing.summary import summarise
from pmt_ray.rollout.steps import Tally
from pmt_ray.rollout.store import Store, Trace


@dataclass(frozen=True)
class DirectCell:
    """The work of measuring one cell. Its fields decide its numbers, and so name its place in the cache."""

    traces: list[tuple[str, str]]  # for each seed, the trace of its starts and the trace of its rate
    problem: Problem
    resumes: bool
    later_settings: tuple = ()

    def rows(self, store: Store) -> list[Row]:
        """A row of measures for each seed."""
        return cached(store, self)

    def compute(self, store: Store) -> list[Row]:
        rows = [self._row(store, starts, rate) for starts, rate in self.traces]
        margin = margin_over_seeds(np.array([row["t_ret"] for row in rows]))
        return [row | interval_columns(row["t_ret"], margin, margin) for row in rows]

    def has_any_result(self, store: Store) -> bool:
        return any(not math.isnan(self._band(store.read_trace(rate))[1]) for _, rate in self.traces)

    def _band(self, rate_trace: Trace) -> tuple[float, float]:
        """ρ and ε."""
        rate = Tally.total(rate_trace.tallies).reward / len(rate_trace)
        moments = task_moments([rate_trace], Sampling(self.problem, rate_trace.tau, is_pool=False))
        return rate, epsilon_unless_near_zero(rate, rate_trace.tallies, moments, self.problem)

    def _row(self, store: Store, starts_name: str, rate_name: str) -> Row:
        traces = {name: store.read_trace(name) for name in (starts_name, rate_name)}
        trace, summary = traces[starts_name], None
        rate, epsilon = self._band(traces[rate_name])
        if not math.isnan(epsilon):
            # A sample's values are kept for the summary's second pass. Those of all starts would not fit.
            kept = list(start_batches(trace, epsilon, rate)) if len(trace.starts) else None
            summary = summarise(lambda: kept or start_batches(trace, epsilon, rate), len(trace))
        moments = task_moments(list(traces.values()), Sampling(self.problem, trace.tau, False, self.resumes))
        return row_of(rate, epsilon, summary, moments, self.problem, sum(map(len, traces.values())))


def start_batches(trace: Trace, epsilon: float, rate: float) -> Iterator[Batch]:
    """t_ret of a trace's sampled starts or, if it has no reservoir, of all its steps."""
    return return_time_batches(trace, epsilon, rate, trace.starts if len(trace.starts) else None)
