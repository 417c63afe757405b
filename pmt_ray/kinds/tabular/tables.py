"""The tables of a tabular run. docs/tabular.md describes their columns."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pmt_ray.agents.tabular.catalogue import HYPERPARAMETERS
from pmt_ray.kinds.tabular.keys import NOT_HYPERPARAMETERS
from pmt_ray.kinds.tabular.plan import Plan
from pmt_ray.kinds.tabular.search import Score


def best_trials(plan: Plan, scores: Sequence[Score]) -> list[int]:
    """For each search, the first of its finished trials with the least regret."""
    best: dict[int, int] = {}
    for cell, (search, _) in enumerate(plan.trials):
        finished = scores[cell]["steps"] == plan.searches[search].steps
        if finished and (search not in best or scores[cell]["regret"] < scores[best[search]]["regret"]):
            best[search] = cell
    return [best[search] for search in range(len(plan.searches))]


def config_of(plan: Plan, cell: int) -> dict[str, Any]:
    search, settings = plan.trials[cell]
    return {"search": search, **plan.searches[search].columns(), **settings}


def tables_of(
    plan: Plan, scores: Sequence[Score], best: Sequence[int], lives: Sequence[Sequence[Sequence[Score]]]
) -> dict[str, pd.DataFrame]:
    """`scores` has each trial's last. `lives` has, for each search and reporting seed, the scores along the way."""
    trials = [_keys(plan, cell) | score | {"chosen": cell in best} for cell, score in enumerate(scores)]
    curves: list[dict[str, Any]] = [
        {"search": search, "repeat": repeat, **score}
        for search, each in enumerate(lives)
        for repeat, life in enumerate(each)
        for score in life
    ]
    keys = [_keys(plan, cell) for cell in best]
    results = [keys[row["search"]] | row for row in curves if row["steps"] in plan.searches[row["search"]].horizons]
    return {"results": _typed(results), "tuning": _typed(trials), "curves": pd.DataFrame(curves)}


def _keys(plan: Plan, cell: int) -> dict[str, Any]:
    config = config_of(plan, cell)
    fixed = {key: value for key, value in config.items() if key in NOT_HYPERPARAMETERS}
    return {"kind": "tabular", "cell": cell, **fixed, **dict.fromkeys(HYPERPARAMETERS), **config}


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
