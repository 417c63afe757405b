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
    **dict.fromkeys(("rel_error", "pool", "precision", "budget"), "float64"),
    **dict.fromkeys(("t_ret_law", "variance_between", "variance_within"), "float64"),
    **dict.fromkeys(("zoo_dir", "stopped_by"), "string"),
}
# Filled in direct rows, where they keep the types that pandas gives them.
_TYPES_IF_EMPTY = {"horizon": "float64", "rate_from": "string", "starts": "string"}
_ADDED_IN_VERSION = {
    2: ("pool", "precision", "budget", "t_ret_law", "variance_between", "variance_within", "stopped_by"),
}


def with_types(results: pd.DataFrame) -> pd.DataFrame:
    return results.astype(_TYPES | {key: kind for key, kind in _TYPES_IF_EMPTY.items() if results[key].isna().all()})


def migrated(results: pd.DataFrame, format_version: int) -> pd.DataFrame:
    """The results of any format, with today's columns. Those that it did not record are empty."""
    added = [key for version, keys in _ADDED_IN_VERSION.items() if version > format_version for key in keys]
    return with_types(results.assign(**dict.fromkeys(added)))


def problem_of(row: Mapping[str, Any]) -> Problem:
    error = (None, row["epsilon"]) if pd.isna(row["rel_error"]) else (row["rel_error"], None)
    return Problem(switching_from_text(row["switching"]), int(row["num_tasks"]), *error)
