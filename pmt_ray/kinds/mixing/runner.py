"""Running a mixing study: rollouts, in rounds while pools must grow, then a trial for each cell, then the tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from pmt_ray.kinds.mixing.comparisons import UNBOUNDED, Comparison, pairs_of
from pmt_ray.kinds.mixing.direct import DirectCell
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.measures import cache_path, cached
from pmt_ray.kinds.mixing.near_zero import NoRelativeError, fitting_epsilon
from pmt_ray.kinds.mixing.plan import CellPlan, Plan
from pmt_ray.kinds.mixing.rates import CellRates
from pmt_ray.kinds.mixing.resampled import PoolMeasure, ResampledCell
from pmt_ray.kinds.mixing.steadiness import drift_warnings
from pmt_ray.kinds.mixing.stored import comparisons_table, results_table, tasks_table
from pmt_ray.kinds.mixing.vetting import Vetting
from pmt_ray.mixing.faults import CUT_SHORT
from pmt_ray.mixing.rate_interval import Sampling
from pmt_ray.rollout.damage import discard_damaged
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.layout import PoolPlan
from pmt_ray.rollout.paces import Pace
from pmt_ray.rollout.store import Store
from pmt_ray.study.cache import stored_paths
from pmt_ray.study.engine import Crew, Engine
from pmt_ray.study.stored_run import write_run

# So few cells, comparisons or pools, of so few steps, take less time here than another process takes to start.
_FEW = 3
_FEW_STEPS = 10**5


def carry_out(plan: Plan, engine: Engine) -> None:
    store = Store(engine.folder)
    with engine.crew(plan.players) as crew:
        plan, steps = rolled_out(plan, store, crew, engine)
    configs, cells = [planned.columns() for planned in plan.cells], list(map(_rates_of, plan.cells))
    if not any(work.cell.has_any_result(store) for work in cells):
        raise NoRelativeError(fitting_epsilon(plan, store))
    is_quick = _is_quick_to_measure(plan)
    if not is_quick:
        costs = [planned.cell.seeds * planned.cell.steps_per_repeat for planned in plan.cells]
        engine.run_trials("Estimates", configs, lambda at: [cells[at].metrics(store)], "cells", costs=costs)

    results = results_table(plan, [cell.rows(store) for cell in cells])
    comparisons = comparisons_table(_compared(plan, cells, store, engine))
    agents = _players(plan, drift_warnings(plan, store))
    of_pools = {at: it.cell.task_columns(store) for at, it in enumerate(cells) if isinstance(it.cell, ResampledCell)}
    tables = {"results": results, "tasks": tasks_table(plan, store, of_pools), "comparisons": comparisons}
    write_run(engine.folder, plan.study, tables, cells=configs, agents=agents, steps_rolled_out=steps)
    if is_quick:  # The trials only report, and the report is drawn while their processes start.
        metrics = [cell.metrics(store) for cell in cells]
        engine.run_trials("Estimates", configs, lambda at: [metrics[at]], "cells")


def _is_quick_to_measure(plan: Plan) -> bool:
    is_direct = all(planned.cell.method == "direct" for planned in plan.cells)  # Stitching can be slow on any pool.
    return is_direct and len(plan.cells) <= _FEW and sum(block.steps for block in plan.blocks) <= _FEW_STEPS


def rolled_out(first: Plan, store: Store, crew: Crew, engine: Engine) -> tuple[Plan, int]:
    """Roll out in rounds until no pool must grow. Returns the last round's plan, and the steps of all rounds."""
    plan, paces = _vetted(first, store, crew, engine)
    checked: set[str] = set()
    steps, is_first = 0, True
    while True:
        _discard_damaged(plan, store, checked, engine)
        rollouts = Rollouts(store, plan.jobs_left(store), plan.traces_left(store), plan.players, paces)
        if is_first:
            work = f"{rollouts.steps:,} steps to roll out" if rollouts.steps else "every rollout is stored already"
            engine.say(f"{plan.study.name}: {len(plan.cells)} cell{'s' * (len(plan.cells) > 1)}, {work}.")
        if rollouts.jobs or rollouts.traces:
            engine.roll_out(crew, rollouts)
        steps, is_first = steps + rollouts.steps, False
        if not (larger := _with_larger_pools(plan, store, crew, engine)):
            return plan, steps
        plan = larger


def _vetted(plan: Plan, store: Store, crew: Crew, engine: Engine) -> tuple[Plan, dict[str, Pace]]:
    """The plan once every task has been probed with its policy, and how fast each of them stepped."""
    vetting = Vetting(plan, store)
    probes, jobs = vetting.probes(), vetting.likely_plan.jobs_left(store)
    findings = crew.probe(probes, plan.players, sum(job.steps for job in jobs))
    vetted, notes = vetting.settle(probes, findings)
    vetting.save()
    for note in notes:
        engine.say(note)
    return vetted, vetting.paces(vetted, probes, findings)


def _discard_damaged(plan: Plan, store: Store, checked: set[str], engine: Engine) -> None:
    blocks = [block for block in plan.blocks if block.name not in checked]
    traces = [trace for trace in plan.traces if trace.name not in checked]
    for path in discard_damaged(store, blocks, traces):
        engine.say(f"{path} was damaged, and will be made again.")
    checked.update([block.name for block in blocks], [trace.name for trace in traces])


def _work_of(planned: CellPlan) -> DirectCell | ResampledCell:
    cell = planned.cell
    if cell.method == "resampled":
        return ResampledCell(_pool_measures(planned))
    traces = [(repeat.trace.name, repeat.rate_trace.name) for repeat in planned.repeats]
    return DirectCell(traces, cell.problem, cell.resumes, cell.later_settings("analysis"))


def _rates_of(planned: CellPlan) -> CellRates:
    cell, repeats = planned.cell, planned.repeats
    # Without the error allowed, so that cells which differ only in that share their comparisons.
    problem = replace(cell.problem, rel_error=None, epsilon=None)
    sampling = Sampling(problem, cell.tau, cell.method == "resampled", cell.resumes)
    traces, subsets = [repeat.rate_trace.name for repeat in repeats], [repeat.tasks for repeat in repeats]
    return CellRates(_work_of(planned), traces, sampling, subsets)


def _compared(plan: Plan, cells: Sequence[CellRates], store: Store, engine: Engine) -> list[dict[str, Any]]:
    pairs = list(pairs_of([planned.cell for planned in plan.cells]))
    works = [Comparison.of(cells[cell], cells[baseline]) for cell, baseline in pairs]
    if calls := _calls_if_many(works, store):
        engine.call_each("Comparisons", calls, "pairs")
    faulty = {number for number in set(chain(*pairs)) if cells[number].is_unbounded(store)}
    return [
        {"cell": cell, "baseline": baseline, **cached(store, work), **(UNBOUNDED if faulty & {cell, baseline} else {})}
        for (cell, baseline), work in zip(pairs, works, strict=True)
    ]


def _calls_if_many(works: Sequence[Any], store: Store) -> Sequence[Callable[[], Any]]:
    """A call for each of `works` that is not cached yet, or none if so few are left that this process can do them."""
    if len(distinct := {cache_path(work): work for work in works}) <= _FEW:
        return []
    stored = stored_paths(store.folder)
    new = [partial(cached, store, work) for path, work in distinct.items() if path not in stored]
    return new if len(new) > _FEW else []


def _players(plan: Plan, warnings: dict[str, tuple[str, ...]]) -> list[dict[str, Any]]:
    """The manifest's `agents`: an entry for each distinct task under each distinct policy."""
    return [
        {
            "task": label,
            "env": player.task.spec.id,
            "policy": player.source,
            "trained_on": player.trained_on,
            **{name: value for name, value in player.later_settings if name in MixingCell.player_keys()},
            **player.settings(),
            "policy_hash": player.policy.fingerprint,
            # Reports join the cells of several runs only where this is the same.
            "task_hash": player.task.fingerprint + player.inputs,
            "warnings": player.warnings + warnings[key],
        }
        for key, (label, player) in plan.players.items()
    ]


def _pool_measures(planned: CellPlan) -> list[PoolMeasure]:
    cell = planned.cell
    budget, later = cell.budget if cell.grows else None, cell.later_settings("analysis")
    return [
        PoolMeasure(
            repeat.trace.name, cell.problem, cell.seed, index, cell.precision, budget, cell.resumes, cell.tau, later
        )
        for index, repeat in enumerate(planned.repeats)
    ]


def _with_larger_pools(plan: Plan, store: Store, crew: Crew, engine: Engine) -> Plan | None:
    """The plan of the next round, or None if every pool is final. The pools of `plan` must be in the store."""
    measures = [measure for planned in plan.cells if planned.cell.grows for measure in _pool_measures(planned)]
    if calls := _calls_if_many(measures, store):  # The trials will report the final ones from the cache.
        with engine.progress("Intervals", len(calls), "pools") as on_progress:
            crew.call_each(calls, on_progress)
    cells = [_grown(planned, store) if planned.cell.grows else planned for planned in plan.cells]
    is_final = all(new.repeats == old.repeats for new, old in zip(cells, plan.cells, strict=True))
    return None if is_final else Plan(plan.study, cells)


def _grown(planned: CellPlan, store: Store) -> CellPlan:
    repeats = list(planned.repeats)
    for index, measure in enumerate(_pool_measures(planned)):
        if counts := (found := cached(store, measure))["grow_to"]:
            times = 2 if found["row"]["stopped_by"] == CUT_SHORT else 1
            pool = PoolPlan(
                tuple(replace(each, tau=times * each.tau) for each in repeats[index].trace.streams), tuple(counts)
            )
            repeats[index] = replace(repeats[index], trace=pool, rate_trace=pool)
    return replace(planned, repeats=repeats)
