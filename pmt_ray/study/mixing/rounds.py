"""`precision`: between rounds of rollouts, each pool is measured, and those that are too small are planned larger."""

from collections.abc import Sequence
from dataclasses import replace

import ray
from rich.console import Console

from pmt_ray.rollout.cluster import own_errors
from pmt_ray.rollout.layout import PoolPlan
from pmt_ray.rollout.process import use_one_thread
from pmt_ray.rollout.store import Store
from pmt_ray.study.mixing.measures import cache_path, cached
from pmt_ray.study.mixing.plan import CellPlan, Plan
from pmt_ray.study.mixing.resampled import PoolMeasure
from pmt_ray.study.progress import show_progress

# The driver measures this many in less time than a Ray task takes to start.
_FEW_POOLS = 3


def pool_measures(planned: CellPlan) -> list[PoolMeasure]:
    cell = planned.cell
    budget = cell.budget if cell.grows else None
    return [
        PoolMeasure(repeat.trace.name, cell.problem, cell.seed, index, cell.precision, budget)
        for index, repeat in enumerate(planned.repeats)
    ]


def with_larger_pools(plan: Plan, store: Store, workers: int, console: Console) -> Plan | None:
    """The plan of the next round, or None if every pool is final. The pools of `plan` must be in the store."""
    measures = [measure for planned in plan.cells if planned.cell.grows for measure in pool_measures(planned)]
    if len(new := [measure for measure in measures if not store.folder.exists(cache_path(measure))]) > _FEW_POOLS:
        _compute(new, store, workers, console)
    cells = [_grown(planned, store) if planned.cell.grows else planned for planned in plan.cells]
    is_final = all(new.repeats == old.repeats for new, old in zip(cells, plan.cells, strict=True))
    return None if is_final else Plan(plan.study, cells)


def _grown(planned: CellPlan, store: Store) -> CellPlan:
    repeats = list(planned.repeats)
    for index, measure in enumerate(pool_measures(planned)):
        if counts := cached(store, measure)["grow_to"]:
            pool = PoolPlan(repeats[index].trace.streams, tuple(counts))
            repeats[index] = replace(repeats[index], trace=pool, rate_trace=pool)
    return replace(planned, repeats=repeats)


def _compute(measures: Sequence[PoolMeasure], store: Store, workers: int, console: Console) -> None:
    """Into the cache, from which the trials will report the final ones."""
    task = ray.remote(_measure).options(num_cpus=1)
    waiting = list(measures)
    running: list[ray.ObjectRef] = []
    with show_progress(console, "Intervals", len(measures), "pools") as on_progress, own_errors():
        while waiting or running:
            while waiting and len(running) < workers:
                running.append(task.remote(store, waiting.pop()))
            finished, running = ray.wait(running)
            ray.get(finished)
            on_progress(len(measures) - len(waiting) - len(running))


def _measure(store: Store, measure: PoolMeasure) -> None:
    use_one_thread()
    cached(store, measure)
