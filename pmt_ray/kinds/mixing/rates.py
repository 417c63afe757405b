"""A cell's interval for ρ, steps_needed, t_expected and discount_needed, from the traces that its rates came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pmt_ray.envs.schedules import round_length
from pmt_ray.kinds.mixing.direct import DirectCell
from pmt_ray.kinds.mixing.measures import Row, cached, interval_columns, trial_metrics
from pmt_ray.kinds.mixing.reading import has_paid, sample_of
from pmt_ray.kinds.mixing.resampled import ResampledCell
from pmt_ray.mixing.expected_return import discount_needed, t_expected
from pmt_ray.mixing.faults import FAULTS
from pmt_ray.mixing.law import steps_needed
from pmt_ray.mixing.mean_curves import TaskCurve, expected_gaps
from pmt_ray.mixing.outlook import outlook_of
from pmt_ray.mixing.rate_interval import RateError, Sample, Sampling, disagree, margins
from pmt_ray.rollout.store import Store, Trace

# Raise this with any change to these numbers or to comparisons. A cell's t_ret then stays cached.
RATES_REVISION = 2
COLUMNS = ("reward_rate_low", "reward_rate_high", "steps_needed", "t_expected", "discount_needed")
CELL_COLUMNS = ("cell_reward_rate_low", "cell_reward_rate_high")
# The tasks' curves are held in memory, at 16 bytes for each task and step. No pool has more.
MOST_CURVE_STEPS = 25 * 10**6
_UNBOUNDED = {"reward_rate_low": -math.inf, "reward_rate_high": math.inf, "steps_needed": math.nan}


@dataclass(frozen=True)
class CellRates:
    """The work of adding these columns to a cell's rows. Its fields name its place in the cache."""

    cell: DirectCell | ResampledCell
    traces: list[str]  # for each seed, the trace of its rate
    sampling: Sampling
    subsets: list[list[int]]  # for each seed, its tasks
    revision: int = RATES_REVISION
    later_settings: tuple = ()

    def rows(self, store: Store) -> list[Row]:
        """All of the cell's measures, in a row for each seed."""
        return [row | more for row, more in zip(self.cell.rows(store), cached(store, self), strict=True)]

    def metrics(self, store: Store) -> dict[str, float]:
        """What its trial reports: means over seeds, with the intervals of those means."""
        rows = self.rows(store)
        means = trial_metrics(
            [{key: row[key] for key in row if key not in CELL_COLUMNS} for row in rows], self.subsets_differ
        )
        return means | {key.removeprefix("cell_"): rows[0][key] for key in CELL_COLUMNS}

    @property
    def subsets_differ(self) -> bool:
        return len(set(map(tuple, self.subsets))) > 1

    def is_unbounded(self, store: Store) -> bool:
        """Whether a pool has a fault, or the seeds disagree. Nothing then bounds the rate."""
        return any(row["stopped_by"] in FAULTS or row["seeds_disagree"] for row in self.rows(store))

    def compute(self, store: Store) -> list[Row]:
        rows, found, samples = self.cell.rows(store), [], []
        for name, row in zip(self.traces, rows, strict=True):
            values, sample = self._of_seed(store.read_trace(name), row)
            found.append(dict(zip(COLUMNS, values, strict=True)))
            samples.append(sample)
        ends = interval(fmean(row["reward_rate"] for row in rows), [it.error for it in samples], self.subsets_differ)
        # Streams that each look steady, but at different rates, remember for longer than they last.
        epsilon = fmean(row["epsilon"] for row in rows)
        seeds_disagree = self.sampling.resumes and disagree(samples, self.subsets, epsilon)
        if seeds_disagree or any(row["stopped_by"] in FAULTS for row in rows):
            ends = -math.inf, math.inf
        for own, row in zip(found, rows, strict=True):
            own.update(zip(CELL_COLUMNS, ends, strict=True), seeds_disagree=seeds_disagree)
            if seeds_disagree or row["stopped_by"] in FAULTS:
                own.update(_UNBOUNDED | interval_columns(row["t_ret"], math.inf, math.inf))
        return found

    def _of_seed(self, trace: Trace, row: Row) -> tuple[tuple[Any, ...], Sample]:
        """One seed's values of `COLUMNS`, and the sample of visits that they came from."""
        sampling, steps, ahead = self.sampling, math.nan, (math.nan, math.nan)
        # Rewards that were never seen may have any size, so a trace with none has no σ² and no curves.
        epsilon = row["epsilon"] if has_paid(trace) else math.nan
        # Curves are by task and step of a visit. A resumed task remembers more, and a geometric visit has no last step.
        has_curves = epsilon > 0 and sampling.is_plain and trace.visits.min() > 1
        if has_curves and trace.tau * len(trace.visits) <= MOST_CURVE_STEPS:
            curves = [TaskCurve.of(trace.of_task(task), trace.tau) for task in range(len(trace.visits))]
            sample = sample_of(trace, sampling, [curve.rates for curve in curves])
            if (gaps := expected_gaps(curves, sampling.problem.shares, epsilon)) is not None:
                outlook = outlook_of(sampling.problem)
                ahead = t_expected(gaps, outlook, epsilon), discount_needed(gaps, outlook, epsilon)
        else:
            sample = sample_of(trace, sampling)
        if not math.isnan(epsilon):
            steps = steps_to_know(row["variance_between"] + row["variance_within"], epsilon, sampling)
        return (*interval(row["reward_rate"], [sample.error]), steps, *ahead), sample


def interval(rate: float, errors: Sequence[RateError], subsets_differ: bool = False) -> tuple[float, float]:
    below, above = margins(errors, subsets_differ)
    return rate - below, rate + above


def steps_to_know(variance: float, epsilon: float, sampling: Sampling) -> float:
    """`steps_needed`, rounded up to whole visits, or whole rounds. σ² says nothing of a part of one."""
    problem = sampling.problem
    unit = sampling.tau * (1 if problem.is_geometric else round_length(problem.switching, problem.num_tasks))
    steps = steps_needed(variance, epsilon)
    return float(unit * max(1, math.ceil(steps / unit))) if math.isfinite(steps) else steps
