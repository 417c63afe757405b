"""Sorting cells into lines, along each of which only one key changes."""

import pandas as pd

from pmt_ray.report.mixing.overview import ERROR_KEYS, varying_keys
from pmt_ray.report.words import describe

_ALWAYS_NAMED = ("run", "policy", "method", "num_tasks", "tau", *ERROR_KEYS)


def lines_along(swept: str, cells: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Cells that differ in nothing but the swept key, with their name."""
    keys = [key for key in varying_keys(cells) if key != swept]
    if "run" in keys:
        others = [key for key in keys if key != "run"]
        overlap = cells.duplicated([swept, *others]).any()
        is_one_sweep_in_parts = not overlap and len(_groups(cells, others)) < len(_groups(cells, keys))
        # A run's name stands for the settings that it holds fixed, but for the few that a reader always wants.
        swept_in_a_run = {key for _, run in cells.groupby("run") for key in varying_keys(run)}
        keys = others if is_one_sweep_in_parts else [key for key in keys if key in {*_ALWAYS_NAMED, *swept_in_a_run}]
    return [(describe(line.iloc[0], keys or ["policy"]), line.sort_values(swept)) for line in _groups(cells, keys)]


def _groups(cells: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    return [group for _, group in cells.groupby(keys or (lambda _: "all"), sort=False, dropna=False)]
