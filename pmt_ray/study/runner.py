"""Carrying out a plan: rollouts, then Tune trials, then the run's tables and manifest."""

from typing import Any

import pyarrow as pa
from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.rollout.cluster import connected
from pmt_ray.rollout.pool import roll_out
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.direct import DirectCell
from pmt_ray.study.manifest import RUN, claim, write_manifest
from pmt_ray.study.plan import CellPlan, Plan
from pmt_ray.study.progress import show_progress
from pmt_ray.study.resampled import ResampledCell
from pmt_ray.study.rounds import pool_measures, with_larger_pools
from pmt_ray.study.tables import results_table, tasks_table
from pmt_ray.study.trials import run_trials


def carry_out(plan: Plan, folder: Folder, address: str | None, workers: int | None, console: Console) -> None:
    claim(folder, RUN)
    store = Store(folder)
    steps = sum(job.steps for job in plan.jobs_left(store))
    work = f"{steps:,} steps to roll out" if steps else "every rollout is stored already"
    console.out(f"{plan.study.name}: {len(plan.cells)} cell{'s' * (len(plan.cells) > 1)}, {work}.", highlight=False)

    with connected(address, workers) as count:
        _roll_out(plan, store, count, console)
        while larger := with_larger_pools(plan, store, count, console):
            plan = larger
            steps += _roll_out(plan, store, count, console)
        configs, cells = [planned.columns() for planned in plan.cells], list(map(_work_of, plan.cells))
        if not any(cell.has_any_result(store) for cell in cells):
            raise InputError(
                "rel_error: the reward rate is too near zero for a relative error. Give an absolute epsilon instead, "
                "as in --set epsilon=0.05. The rollouts are stored and will be reused."
            )
        with show_progress(console, "Estimates", len(cells), "cells") as on_progress:
            measures = run_trials(store, configs, cells, count, on_progress)

    results = results_table(plan, measures)
    for name, table in (("results", results), ("tasks", tasks_table(plan, store))):
        folder.write_table(f"{name}.parquet", pa.Table.from_pandas(table, preserve_index=False))
    write_manifest(
        folder,
        RUN,
        name=plan.study.name,
        study=plan.study.keys,
        cells=configs,
        agents=_agents(plan),
        steps_rolled_out=steps,
    )


def _roll_out(plan: Plan, store: Store, workers: int, console: Console) -> int:
    """Fill in what the store lacks, and give the steps that this took."""
    jobs, traces = plan.jobs_left(store), plan.traces_left(store)
    steps = sum(job.steps for job in jobs)
    if jobs or traces:
        with show_progress(console, "Rollouts", steps, "steps") as on_progress:
            roll_out(store, traces, jobs, plan.agents, workers, on_progress)
    return steps


def _work_of(planned: CellPlan) -> DirectCell | ResampledCell:
    cell = planned.cell
    if cell.method == "resampled":
        return ResampledCell(pool_measures(planned))
    traces = [(repeat.trace.name, repeat.rate_trace.name) for repeat in planned.repeats]
    return DirectCell(traces, cell.problem, resumes=cell.on_return == "resume")


def _agents(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "task": label,
            "env": agent.task.spec.id,
            "policy": agent.source,
            "trained_on": agent.trained_on,
            **agent.settings(),
            "policy_hash": agent.policy.fingerprint,
            "task_hash": agent.task.fingerprint,
            "warnings": agent.warnings,
        }
        for label, agent in plan.agents.values()
    ]
