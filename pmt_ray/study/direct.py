"""`method: direct`: the paper's Algorithm 1 over one cell's stored traces."""

import math
from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pmt_ray.envs.schedules import Switching, task_shares
from pmt_ray.hashing import digest
from pmt_ray.mixing.return_times import Batch, return_time_batches
from pmt_ray.mixing.summary import Summary, summarise
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.rollout.tally import Tally

# Raise this with any change to a cell's numbers, so that cached cells are computed again.
_ESTIMATOR_REVISION = 1


@dataclass(frozen=True)
class DirectCell:
    """All that decides a cell's numbers."""

    traces: list[tuple[str, str]]  # for each seed, the trace of its starts and the trace of its rate
    switching: Switching
    rel_error: float | None
    epsilon: float | None

    @property
    def name(self) -> str:
        return digest(_ESTIMATOR_REVISION, astuple(self))

    def compute(self, store: Store) -> list[dict[str, Any]]:
        """A row of measures for each seed."""
        rows = [self._row(store, starts, rate) for starts, rate in self.traces]
        factor = _interval_factor(np.array([row["t_ret"] for row in rows]))
        for row in rows:
            row["t_ret_low"] = float(np.maximum(1, row["t_ret"] / factor))
            row["t_ret_high"] = row["t_ret"] * factor
        return rows

    def has_any_result(self, store: Store) -> bool:
        return any(not math.isnan(self._band(store.read_trace(rate))[1]) for _, rate in self.traces)

    def _band(self, rate_trace: Trace) -> tuple[float, float]:
        """ρ and ε. ε is NaN if it would be a share of a rate near zero."""
        tallies = rate_trace.tallies
        rate = Tally.total(tallies).reward / len(rate_trace)
        if self.epsilon is not None:
            return rate, self.epsilon
        assert self.rel_error is not None
        near_zero = rate == 0 or _is_near_zero(tallies, task_shares(self.switching, len(tallies)))
        return rate, math.nan if near_zero else self.rel_error * abs(rate)

    def _row(self, store: Store, starts_name: str, rate_name: str) -> dict[str, Any]:
        traces = {name: store.read_trace(name) for name in {starts_name, rate_name}}
        trace = traces[starts_name]
        rate, epsilon = self._band(traces[rate_name])
        if math.isnan(epsilon):
            measures = {field.name: math.nan for field in fields(Summary)} | {"short_horizon": False}
        else:
            # A sample's values are kept for the summary's second pass. Those of all starts would not fit.
            kept = list(start_batches(trace, epsilon, rate)) if len(trace.starts) else None
            measures = asdict(summarise(lambda: kept or start_batches(trace, epsilon, rate), len(trace)))
        return {
            "reward_rate": rate,
            "epsilon": epsilon,
            **measures,
            "t_ret_normalized": measures["t_ret"] / (trace.tau * len(trace.tallies)),
            "env_steps": sum(map(len, traces.values())),
        }


def start_batches(trace: Trace, epsilon: float, rate: float) -> Iterator[Batch]:
    """t_ret of a trace's sampled starts or, if it has no reservoir, of all its steps."""
    return return_time_batches(trace, epsilon, rate, trace.starts if len(trace.starts) else None)


def _is_near_zero(tallies: list[Tally], shares: NDArray[np.float64]) -> bool:
    """Whether rewards cancel so nearly that a share of their rate would be a share of noise.

    Tasks are weighted by their long-run shares, so the luck of one schedule can neither hide a zero nor make one.
    """
    # One-signed rewards cannot cancel, however few or sparse they are.
    if not (any(tally.positive_steps for tally in tallies) and any(tally.negative_steps for tally in tallies)):
        return False
    means, deviations = np.array([tally.visit_reward() for tally in tallies]).T
    visits = np.array([max(1, tally.visits) for tally in tallies])
    standard_error = math.sqrt(np.nansum((shares * deviations) ** 2 / visits))
    return abs(np.nansum(shares * means)) <= max(3 * standard_error, 0.01 * np.nansum(shares * abs(means)))


def _interval_factor(times: NDArray[np.float64]) -> float:
    """t_ret × or ÷ this is a 95% interval for one seed. The spread over seeds is skewed, so it is taken in logs."""
    logs = np.log(times[~np.isnan(times)])
    return math.exp(stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1)) if len(logs) > 1 else math.nan
