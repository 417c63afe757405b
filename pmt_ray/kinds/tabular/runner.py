"""Running a tabular study: trials that sweep the grids, trials of the winners on fresh seeds, and then the tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from pmt_ray.agents.tabular.catalogue import HYPERPARAMETERS
from pmt_ray.kinds.tabular.keys import MEASURES, NOT_HYPERPARAMETERS
from pmt_ray.kinds.tabular.plan import Plan
from pmt_ray.kinds.tabular.search import Score, Search, mean_score
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from pmt_ray.study.stored_run import write_run

Candidate = tuple[Search, dict[str, Any]]  # a search, and the settings at one point of its grid


def carry_out(plan: Plan, engine: Engine) -> None:
    folder, candidates = engine.folder, [(plan.searches[search], settings) for search, settings in plan.trials]
    engine.say(f"{plan.study.name}: {len(candidates):,} trial{'s' * (len(candidates) > 1)}.")
    scores = _tune(plan, candidates, engine)
    best = _best_trials(plan, scores)
    winners, configs = [candidates[trial] for trial in best], [_config_of(plan, trial) for trial in best]
    engine.run_trials("Fresh seeds", configs, partial(_reporting_trial, folder, winners), "trials", name="reporting")

    curves = [_curves(folder, winner) for winner in winners]
    seconds: Counter[str] = Counter()
    for search, settings in candidates:
        seconds[search.agent.name] += folder.read_json(search.trial_path(settings))["cpu_seconds"]
    for search, each in zip(plan.searches, curves, strict=True):
        seconds[search.agent.name] += sum(curve["cpu_seconds"] for curve in each)
    tables = _tables_of(plan, scores, best, [[curve["scores"] for curve in each] for each in curves])
    hashes = {search.own.source: search.own.fingerprint for search in plan.searches if search.own}
    write_run(folder, plan.study, tables, agent_hashes=hashes, cpu_seconds=seconds)


def _tune(plan: Plan, candidates: Sequence[Candidate], engine: Engine) -> list[Score]:
    """Run every trial on the tuning seeds, and give each one's last score."""
    configs = [_config_of(plan, trial) for trial in range(len(candidates))]
    halved = {number: search.steps for number, search in enumerate(plan.searches) if search.cell.scheduler == "asha"}
    options: dict[str, Any] = {}
    if halved:
        from pmt_ray.kinds.tabular.asha import AshaForEachSearch, InTurn  # It imports Tune.

        options = {"scheduler": AshaForEachSearch(halved), "searcher": InTurn(configs)}
    results = engine.run_trials(
        "Tuning", configs, partial(_tuning_trial, engine.folder, candidates), "trials", **options
    )
    return [{key: last[key] for key in ("steps", *MEASURES)} for last in results]


def _tuning_trial(folder: Folder, candidates: Sequence[Candidate], trial: int) -> Iterator[Score]:
    search, settings = candidates[trial]
    return map(_for_tune, search.trial(folder, settings))


def _reporting_trial(folder: Folder, winners: Sequence[Candidate], number: int) -> Iterator[Score]:
    for scores in zip(*(curve["scores"] for curve in _curves(folder, winners[number])), strict=True):
        if scores[0]["steps"] in winners[number][0].horizons:
            yield _for_tune(mean_score(scores))


def _curves(folder: Folder, winner: Candidate) -> list[dict[str, Any]]:
    search, settings = winner
    return [search.curve(folder, settings, repeat) for repeat in range(search.cell.seeds)]


def _for_tune(score: Score) -> Score:
    # TensorBoard takes this key for its horizontal axis.
    return {**score, "timesteps_total": score["steps"]}


def _best_trials(plan: Plan, scores: Sequence[Score]) -> list[int]:
    """For each search, the first of its finished trials with the least regret."""
    best: dict[int, int] = {}
    for trial, (search, _) in enumerate(plan.trials):
        finished = scores[trial]["steps"] == plan.searches[search].steps
        if finished and (search not in best or scores[trial]["regret"] < scores[best[search]]["regret"]):
            best[search] = trial
    return [best[search] for search in range(len(plan.searches))]


def _config_of(plan: Plan, trial: int) -> dict[str, Any]:
    search, settings = plan.trials[trial]
    return {"search": search, **plan.searches[search].columns(), **settings}


def _tables_of(
    plan: Plan, scores: Sequence[Score], best: Sequence[int], lives: Sequence[Sequence[Sequence[Score]]]
) -> dict[str, pd.DataFrame]:
    """The run's tables.

    `scores` has each trial's last score. `lives` has, for each search and reporting seed, the scores along the way.
    """
    trials = [_keys(plan, trial) | score | {"chosen": trial in best} for trial, score in enumerate(scores)]
    curves: list[dict[str, Any]] = [
        {"search": search, "repeat": repeat, **score}
        for search, each in enumerate(lives)
        for repeat, life in enumerate(each)
        for score in life
    ]
    keys = [_keys(plan, trial) for trial in best]
    results = [keys[row["search"]] | row for row in curves if row["steps"] in plan.searches[row["search"]].horizons]
    return {"results": _typed(results), "tuning": _typed(trials), "curves": pd.DataFrame(curves)}


def _keys(plan: Plan, trial: int) -> dict[str, Any]:
    config = _config_of(plan, trial)
    fixed = {key: value for key, value in config.items() if key in NOT_HYPERPARAMETERS}
    return {"kind": "tabular", "cell": trial, **fixed, **dict.fromkeys(HYPERPARAMETERS), **config}


def _typed(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A column is numbers or text, even if it is empty or users' agents gave it both."""
    table = pd.DataFrame(rows)
    for key in table.columns:
        values = [row.get(key) for row in rows]
        if key == "switching" or any(isinstance(value, str) for value in values):
            table[key] = pd.array([None if value is None else str(value) for value in values], dtype="str")
        elif key == "exponent" or (key not in NOT_HYPERPARAMETERS and table[key].dtype != bool):
            table[key] = table[key].astype(float)
    return table
