"""What a mixing run stores: its tables of results, tasks and comparisons, and the columns that older formats lack."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import pandas as pd

from pmt_ray.kinds.mixing import comparisons, rates
from pmt_ray.kinds.mixing.analysis.averages import with_cell_means
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.measures import Row
from pmt_ray.kinds.mixing.opened import MixingRun
from pmt_ray.kinds.mixing.plan import Plan
from pmt_ray.rollout.steps import Tally
from pmt_ray.rollout.store import Store
from pmt_ray.study.stored_run import Run

_VARIANCES = ("t_ret_law", "variance_between", "variance_within")
_OF_STREAMS = {"warm_up": "float64", "stream": "string"}
_TYPES = dict.fromkeys(("trained_steps", "time_limit", *_VARIANCES), "float64") | {"stopped_by": "string"} | _OF_STREAMS


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    """The results or the tasks, with a type for each column that may be empty."""
    return MixingCell.typed(table).astype({key: kind for key, kind in _TYPES.items() if key in table})


def migrated(run: Run) -> MixingRun:
    """A run of any format, with today's columns. What it did not record is empty."""
    results, tasks = run.results, MixingCell.with_later_keys(run.tasks)
    if run.manifest["format_version"] < 2:
        settings = dict.fromkeys(("actions", "reward", "sticky")) | {"device": "cpu"}
        unrecorded = dict.fromkeys(("pool", "precision", "budget", "stopped_by", *_VARIANCES))
        results = results.assign(**settings, **unrecorded, trust=False, trained_steps=None)
        tasks = tasks.assign(**settings, reward_scale=1.0)
    if run.manifest["format_version"] < 4:
        results = results.assign(**dict.fromkeys((*rates.COLUMNS, *rates.CELL_COLUMNS), math.nan))
    if run.manifest["format_version"] < 6:
        results = results.assign(seeds_disagree=False)
        tasks = tasks.assign(steps=tasks["visits"] * tasks["tau"], **dict.fromkeys(_OF_STREAMS))
    results, tasks = with_cell_means(with_types(results)), with_types(tasks)
    tables = {"results": results, "tasks": tasks, "comparisons": run.tables.get("comparisons", comparisons_table([]))}
    return MixingRun(run.path, results, tasks, run.manifest, tables)


def results_table(plan: Plan, measures: Sequence[Sequence[dict[str, Any]]]) -> pd.DataFrame:
    rows = []
    for number, (planned, of_cell) in enumerate(zip(plan.cells, measures, strict=True)):
        columns, labels = planned.columns(), planned.cell.task_labels()
        for index, (repeat, measured) in enumerate(zip(planned.repeats, of_cell, strict=True)):
            subset = ", ".join(labels[task] for task in repeat.tasks)
            traces = {"trace": repeat.trace.name, "rate_trace": repeat.rate_trace.name}
            rows.append({"cell": number, **columns, "repeat": index, "task_subset": subset, **measured, **traces})
    return with_cell_means(_table_of(rows))


def tasks_table(plan: Plan, store: Store, of_pools: Mapping[int, Sequence[list[Row] | None]]) -> pd.DataFrame:
    """`of_pools` has, by cell, seed and task, any columns that a pool's own measures give."""
    sums_of = cache(lambda name: attrgetter("tallies", "steps")(store.read_trace(name)))
    rows = []
    for number, planned in enumerate(plan.cells):
        tau, labels = planned.cell.tau, planned.cell.task_labels()
        later = {key: planned.cell.columns()[key] for key in planned.cell.later_keys()}
        for index, repeat in enumerate(planned.repeats):
            tallies, steps = zip(*map(sums_of, {repeat.trace.name, repeat.rate_trace.name}), strict=True)
            of_pool = of_pools[number][index] if number in of_pools else None
            for position, task in enumerate(repeat.tasks):
                player, tally = planned.players[task], Tally.total([own[position] for own in tallies])
                count = sum(int(own[position]) for own in steps)
                mean_return, std_return = tally.episode_return()
                rows.append(
                    {
                        "cell": number,
                        "seed": planned.cell.seed,
                        "repeat": index,
                        "task_index": task,
                        "task": labels[task],
                        "env": player.task.spec.id,
                        "policy": player.source,
                        **later,
                        **player.settings(),  # A task's own signal replaces its cell's.
                        "tau": tau,
                        "on_return": planned.cell.on_return,
                        "time_limit": player.task.time_limit,
                        "visits": int(tally.visits),
                        "reward_rate": tally.reward / count if count else math.nan,
                        "paying_steps": int(tally.positive_steps + tally.negative_steps),
                        "episodes": int(tally.episodes),
                        "mean_return": mean_return,
                        "std_return": std_return,
                        "steps": count,
                        **dict.fromkeys(_OF_STREAMS),
                        **(of_pool[position] if of_pool else {}),
                    }
                )
    return _table_of(rows)


def comparisons_table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """It is stored even with no rows, so that it replaces that of an earlier study in the folder."""
    types = {"cell": "int64", "baseline": "int64"} | dict.fromkeys(comparisons.COLUMNS, "float64")
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Later keys come last, as in an older run that is opened, so that the other columns keep their places."""
    table = pd.DataFrame(rows)
    return with_types(table[sorted(table, key=MixingCell.later_keys().__contains__)])
