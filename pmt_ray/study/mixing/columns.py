"""The columns of the results: their types, those that older formats lack, and reading a row's settings back."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pmt_ray.envs.schedules import switching_from_text
from pmt_ray.mixing.problem import Problem

# The other method ignores these, so that one study can hold cells of both.
KEYS_OF_METHOD = {"direct": ("horizon", "rate_from", "starts"), "resampled": ("pool", "precision", "budget")}
# A column that is empty in a run keeps its type, so that runs can be concatenated.
_TYPES = {
    **dict.fromkeys(("rel_error", "pool", "precision", "budget", "sticky", "trained_steps", "time_limit"), "float64"),
    **dict.fromkeys(("t_ret_law", "variance_between", "variance_within"), "float64"),
    **dict.fromkeys(("zoo_dir", "stopped_by", "actions", "reward"), "string"),
}
# Filled in direct rows, where they keep the types that pandas gives them.
_TYPES_IF_EMPTY = {"horizon": "float64", "rate_from": "string", "starts": "string"}


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    """For the results, or the tasks."""
    empty = {key: kind for key, kind in _TYPES_IF_EMPTY.items() if key in table and table[key].isna().all()}
    return table.astype({key: kind for key, kind in _TYPES.items() if key in table} | empty)


def migrated(results: pd.DataFrame, tasks: pd.DataFrame, format_version: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of any format, with today's columns. What it did not record is empty."""
    if format_version < 2:
        settings = dict.fromkeys(("actions", "reward", "sticky")) | {"device": "cpu"}
        unrecorded = ("pool", "precision", "budget", "stopped_by", "t_ret_law", "variance_between", "variance_within")
        results = results.assign(**settings, **dict.fromkeys(unrecorded), trust=False, trained_steps=None)
        tasks = tasks.assign(**settings, reward_scale=1.0)
    return with_types(results), with_types(tasks)


def problem_of(row: Mapping[str, Any]) -> Problem:
    error = (None, row["epsilon"]) if pd.isna(row["rel_error"]) else (row["rel_error"], None)
    return Problem(switching_from_text(row["switching"]), int(row["num_tasks"]), *error)
