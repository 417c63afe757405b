"""Finding tasks and policies that share a name but are not the same, by the hashes that a run stores."""

import pandas as pd

from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.study.stored_run import Run

_MAY_CHANGE_WEIGHTS = ["zoo_dir", "trust", "device"]
# What a reader sees of a task, by its cell's keys, and what the manifest lists an agent under.
_SHOWN = ["task", "cell_policy", "cell_actions", "reward", "sticky", *MixingCell.player_keys(), *_MAY_CHANGE_WEIGHTS]
_LISTED = ["task", "env", "policy", "actions", "reward", "sticky", *MixingCell.player_keys()]


def tasks_with_hashes(run: Run) -> pd.DataFrame:
    """Its tasks, with their cells' settings, the `hashes` that their names stand for, and `is_ambiguous`.

    Only an earlier release can have stored a run in which a name is ambiguous.
    """
    cells = run.results.drop_duplicates("cell").rename(columns={"policy": "cell_policy", "actions": "cell_actions"})
    tasks = run.tasks.merge(cells[["cell", "cell_policy", "cell_actions", "zoo_dir", "trust"]], "left")
    agents: dict[tuple, set[str]] = {}
    for agent in run.manifest["agents"]:
        for key in (tuple(map((MixingCell.player_keys() | agent).get, _LISTED)), (agent["env"],)):
            agents.setdefault(key, set()).add(f"{agent['task_hash']} {agent['policy_hash']}")
    tasks = tasks.assign(hashes="", is_ambiguous=False)
    for names, rows in tasks.groupby(_LISTED, dropna=False):
        own = agents.get(tuple(None if pd.isna(name) else name for name in names), set())
        # An agent that has several names is listed under one. Then it is among those of its environment.
        tasks.loc[rows.index, "hashes"] = ", ".join(sorted(own or agents[names[1],]))
        tasks.loc[rows.index, "is_ambiguous"] = len(own) > len(rows[_MAY_CHANGE_WEIGHTS].drop_duplicates())
    return tasks.assign(is_ambiguous=tasks["is_ambiguous"] | has_namesake(tasks))


def has_namesake(tasks: pd.DataFrame) -> pd.Series:
    return tasks.groupby(_SHOWN, dropna=False)["hashes"].transform("nunique") > 1


def numbered_where_ambiguous(results: pd.DataFrame, tasks: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables, with its cell's number after each ambiguous name. Nothing says which of those cells are alike."""

    def numbered(table: pd.DataFrame, key: str, where: pd.Series) -> pd.DataFrame:
        return table.assign(**{key: table[key].mask(where, table[key] + " (cell " + table["cell"].astype(str) + ")")})

    is_ambiguous = tasks["is_ambiguous"]
    in_results = results["cell"].isin(tasks.loc[is_ambiguous, "cell"])
    return numbered(results, "tasks", in_results), numbered(tasks, "task", is_ambiguous)
