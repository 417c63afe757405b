"""Carrying out a plan: rollouts, then Tune trials, then the run's tables and manifest."""

from typing import Any

from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.rollout.damage import discard_damaged
from pmt_ray.rollout.pool import roll_out
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.mixing.direct import DirectCell
from pmt_ray.study.mixing.measures import trial_metrics
from pmt_ray.study.mixing.plan import CellPlan, Plan
from pmt_ray.study.mixing.resampled import ResampledCell
from pmt_ray.study.mixing.rounds import pool_measures, with_larger_pools
from pmt_ray.study.mixing.tables import results_table, tasks_table
from pmt_ray.study.progress import show_progress
from pmt_ray.study.stored_run import write_run
from pmt_ray.study.trials import run_trials


def carry_out(plan: Plan, folder: Folder, workers: int, console: Console) -> None:
    store = Store(folder)
    checked: set[str] = set()
    _discard_damaged(plan, store, checked, console)
    steps = sum(job.steps for job in plan.jobs_left(store))
    work = f"{steps:,} steps to roll out" if steps else "every rollout is stored already"
    console.out(f"{plan.study.name}: {len(plan.cells)} cell{'s' * (len(plan.cells) > 1)}, {work}.", highlight=False)

    _roll_out(plan, store, workers, console)
    while larger := with_larger_pools(plan, store, workers, console):
        plan = larger
        _discard_damaged(plan, store, checked, console)
        steps += _roll_out(plan, store, workers, console)
    configs, cells = [planned.columns() for planned in plan.cells], list(map(_work_of, plan.cells))
    if not any(cell.has_any_result(store) for cell in cells):
        raise InputError(
            "rel_error: the reward rate is too near zero for a relative error. Give an absolute epsilon instead, "
            "as in --set epsilon=0.05. The rollouts are stored and will be reused."
        )
    with show_progress(console, "Estimates", len(cells), "cells") as on_progress:
        run_trials(folder, configs, lambda cell: [trial_metrics(cells[cell].rows(store))], workers, on_progress)

    results = results_table(plan, [cell.rows(store) for cell in cells])
    tables = {"results": results, "tasks": tasks_table(plan, store)}
    write_run(folder, plan.study, tables, cells=configs, agents=_agents(plan), steps_rolled_out=steps)


def _discard_damaged(plan: Plan, store: Store, checked: set[str], console: Console) -> None:
    blocks = [block for block in plan.blocks if block.name not in checked]
    traces = [trace for trace in plan.traces if trace.name not in checked]
    for path in discard_damaged(store, blocks, traces):
        console.out(f"{path} was damaged, and will be made again.", highlight=False)
    checked.update([block.name for block in blocks], [trace.name for trace in traces])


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
