"""What the rows of both methods have in common, and their cache."""

import math
import statistics
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from pmt_ray.hashing import values_of
from pmt_ray.mixing.intervals import interval, margin_of_seeds, margins_of
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.problem import Problem, cancels
from pmt_ray.mixing.summary import Summary
from pmt_ray.mixing.variance_split import TaskMoments, split_variance
from pmt_ray.rollout.steps import Tally
from pmt_ray.rollout.store import Store
from pmt_ray.study.cache import path_of, read_or_compute

# Raise this with any change to a cell's numbers, so that cached cells are computed again.
_ESTIMATOR_REVISION = 4

Row = dict[str, Any]


def cache_path(work: Any) -> str:
    """`work` is a dataclass whose fields, of which `later_settings` is the last, decide what its `compute` gives."""
    *values, later_settings = values_of(work)
    return path_of(_ESTIMATOR_REVISION, type(work).__name__, values, *later_settings)


def cached(store: Store, work: Any) -> Any:
    return read_or_compute(store.folder, cache_path(work), lambda: work.compute(store))


def row_of(
    rate: float, epsilon: float, summary: Summary | None, moments: TaskMoments, problem: Problem, steps: int
) -> Row:
    empty = {field.name: math.nan for field in fields(Summary)} | {"short_horizon": False}
    measures = asdict(summary) if summary else empty
    between, within = split_variance(moments, problem)
    return {
        "reward_rate": rate,
        "epsilon": epsilon,
        **measures,
        "t_ret_normalized": measures["t_ret"] / (moments.tau * problem.num_tasks),
        "t_ret_law": math.nan if math.isnan(epsilon) else t_ret_law(between + within, epsilon),
        "variance_between": between,
        "variance_within": within,
        "env_steps": steps,
        "stopped_by": None,
    }


def interval_columns(t_ret: float, below: float, above: float) -> Row:
    low, high = interval(t_ret, below, above)
    return {"t_ret_low": float(low), "t_ret_high": float(high)}


def trial_metrics(rows: list[Row], subsets_differ: bool) -> dict[str, float]:
    """The means over seeds that a trial reports. They are not in the runner, whose imports a trial can do without."""
    defined = {key: [row[key] for row in rows if not math.isnan(row[key])] for key in rows[0] if key != "stopped_by"}
    means = {key: statistics.fmean(values) if values else math.nan for key, values in defined.items()}
    times, lows, highs = np.array([[row["t_ret"], row["t_ret_low"], row["t_ret_high"]] for row in rows]).T
    below, above = (margin_of_seeds(times, side, subsets_differ) for side in margins_of(times, lows, highs))
    means |= interval_columns(means["t_ret"], below, above)
    return means | {"t_ret_std": statistics.stdev(defined["t_ret"]) if len(defined["t_ret"]) > 1 else math.nan}


def epsilon_unless_near_zero(rate: float, tallies: list[Tally], moments: TaskMoments, problem: Problem) -> float:
    """NaN if ε would be a share of a rate near zero."""
    is_meaningless = problem.rel_error is not None and (rate == 0 or _is_near_zero(tallies, moments, problem))
    return math.nan if is_meaningless else problem.epsilon_at(rate)


def _is_near_zero(tallies: list[Tally], moments: TaskMoments, problem: Problem) -> bool:
    """Whether rewards cancel so nearly that a share of their rate would be a share of noise.

    Tasks are weighted by their long-run shares, so the luck of one schedule can neither hide a zero nor make one.
    """
    # One-signed rewards cannot cancel, however few or sparse they are.
    if not (any(tally.positive_steps for tally in tallies) and any(tally.negative_steps for tally in tallies)):
        return False
    return cancels(moments.rates, np.sqrt(moments.rate_variances), problem.shares)
