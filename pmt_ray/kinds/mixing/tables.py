"""A run's two tables: results, with a row for each cell and seed, and tasks, with a row for each of their tasks."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from pmt_ray.kinds.mixing.plan import Plan
from pmt_ray.kinds.mixing.stored import with_types
from pmt_ray.rollout.store import Store
from pmt_ray.rollout.tally import Tally


def results_table(plan: Plan, measures: Sequence[Sequence[dict[str, Any]]]) -> pd.DataFrame:
    rows = []
    for number, (planned, of_cell) in enumerate(zip(plan.cells, measures, strict=True)):
        columns, labels = planned.columns(), planned.cell.task_labels()
        for index, (repeat, measured) in enumerate(zip(planned.repeats, of_cell, strict=True)):
            subset = ", ".join(labels[task] for task in repeat.tasks)
            traces = {"trace": repeat.trace.name, "rate_trace": repeat.rate_trace.name}
            rows.append({"cell": number, **columns, "repeat": index, "task_subset": subset, **measured, **traces})
    return with_types(pd.DataFrame(rows))


def tasks_table(plan: Plan, store: Store) -> pd.DataFrame:
    tallies_of = cache(lambda name: store.read_trace(name).tallies)
    rows = []
    for number, planned in enumerate(plan.cells):
        tau, labels = planned.cell.tau, planned.cell.task_labels()
        later = {key: planned.cell.columns()[key] for key in planned.cell.later_keys()}
        for index, repeat in enumerate(planned.repeats):
            names = {repeat.trace.name, repeat.rate_trace.name}
            for position, task in enumerate(repeat.tasks):
                player, tally = planned.players[task], Tally.total([tallies_of(name)[position] for name in names])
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
                        **player.settings(),
                        **later,
                        "tau": tau,
                        "on_return": planned.cell.on_return,
                        "time_limit": player.task.time_limit,
                        "visits": int(tally.visits),
                        "reward_rate": tally.visit_reward()[0] / tau,
                        "paying_steps": int(tally.positive_steps + tally.negative_steps),
                        "episodes": int(tally.episodes),
                        "mean_return": mean_return,
                        "std_return": std_return,
                    }
                )
    return with_types(pd.DataFrame(rows))
