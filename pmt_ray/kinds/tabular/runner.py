"""Carrying out a plan: a Tune experiment that sweeps the grids, then one that runs the winners on fresh seeds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pmt_ray.kinds.tabular.keys import MEASURES
from pmt_ray.kinds.tabular.plan import Plan
from pmt_ray.kinds.tabular.search import Score, Search, mean_score
from pmt_ray.kinds.tabular.tables import best_trials, config_of, tables_of
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from pmt_ray.study.stored_run import write_run

Point = tuple[Search, dict[str, Any]]


def carry_out(plan: Plan, engine: Engine) -> None:
    folder, points = engine.folder, [(plan.searches[search], settings) for search, settings in plan.trials]
    engine.say(f"{plan.study.name}: {len(points):,} trial{'s' * (len(points) > 1)}.")
    scores = _tune(plan, points, engine)
    best = best_trials(plan, scores)
    winners, configs = [points[cell] for cell in best], [config_of(plan, cell) for cell in best]
    engine.run_trials("Fresh seeds", configs, partial(_reporting_trial, folder, winners), "trials", name="reporting")

    curves = [_curves(folder, winner) for winner in winners]
    seconds: Counter[str] = Counter()
    for search, settings in points:
        seconds[search.agent.name] += folder.read_json(search.trial_path(settings))["cpu_seconds"]
    for search, each in zip(plan.searches, curves, strict=True):
        seconds[search.agent.name] += sum(curve["cpu_seconds"] for curve in each)
    tables = tables_of(plan, scores, best, [[curve["scores"] for curve in each] for each in curves])
    hashes = {search.own.source: search.own.fingerprint for search in plan.searches if search.own}
    write_run(folder, plan.study, tables, agent_hashes=hashes, cpu_seconds=seconds)


def _tune(plan: Plan, points: Sequence[Point], engine: Engine) -> list[Score]:
    """Each trial's last score."""
    configs = [config_of(plan, cell) for cell in range(len(points))]
    halved = {number: search.steps for number, search in enumerate(plan.searches) if search.cell.scheduler == "asha"}
    options: dict[str, Any] = {}
    if halved:
        from pmt_ray.kinds.tabular.asha import AshaForEachSearch, InTurn  # It imports Tune.

        options = {"scheduler": AshaForEachSearch(halved), "searcher": InTurn(configs)}
    results = engine.run_trials("Tuning", configs, partial(_tuning_trial, engine.folder, points), "trials", **options)
    return [{key: last[key] for key in ("steps", *MEASURES)} for last in results]


def _tuning_trial(folder: Folder, points: Sequence[Point], cell: int) -> Iterator[Score]:
    search, settings = points[cell]
    return map(_for_tune, search.trial(folder, settings))


def _reporting_trial(folder: Folder, winners: Sequence[Point], number: int) -> Iterator[Score]:
    for scores in zip(*(curve["scores"] for curve in _curves(folder, winners[number])), strict=True):
        if scores[0]["steps"] in winners[number][0].horizons:
            yield _for_tune(mean_score(scores))


def _curves(folder: Folder, winner: Point) -> list[dict[str, Any]]:
    search, settings = winner
    return [search.curve(folder, settings, repeat) for repeat in range(search.cell.seeds)]


def _for_tune(score: Score) -> Score:
    # TensorBoard takes this key for its horizontal axis.
    return {**score, "timesteps_total": score["steps"]}
