"""The results of one or more runs, summarised over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from pmt_ray.report.numbers import figure, share, with_spread
from pmt_ray.report.words import describe, heading, setting
from pmt_ray.study.stored_run import Run

# What tells cells apart, in the order in which a reader looks for it.
_KEYS = (
    *("run", "policy", "zoo_dir", "tasks", "switching", "on_return", "method", "rate_from", "starts", "horizon"),
    *("seed", "seeds", "num_tasks", "tau", "rel_error", "absolute_error"),
)
ERROR_KEYS = ("rel_error", "absolute_error")


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame, keys: list[str], measures: dict[str, list[str]]) -> "TextTable":
        """The settings `keys` of each row of `frame`, then `measures`."""
        columns = {heading(key): [setting(key, value) for value in frame[key]] for key in keys} | measures
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def with_absolute_error(cells: pd.DataFrame) -> pd.DataFrame:
    """`epsilon` is a setting only where `rel_error` is not. Elsewhere it is a result, and differs between seeds."""
    return cells.assign(absolute_error=cells["epsilon"].where(cells["rel_error"].isna()))


def varying_keys(cells: pd.DataFrame) -> list[str]:
    return [key for key in _KEYS if key in cells and cells[key].nunique(dropna=False) > 1]


def settings_table(cells: pd.DataFrame, measures: dict[str, list[str]]) -> TextTable:
    """A row for each cell: τ, |Z|, the error and whatever else was swept, then `measures`."""
    shown = {"num_tasks", "tau", *(key for key in ERROR_KEYS if cells[key].notna().any()), *varying_keys(cells)}
    return TextTable.of(cells, [key for key in _KEYS if key in shown], measures)


class Overview:
    def __init__(self, runs: Sequence[Run]):
        names = [PurePosixPath(run.path).name for run in runs]
        distinct = len(set(names)) == len(names)
        self.runs = {name if distinct else run.path: run for name, run in zip(names, runs, strict=True)}
        results = pd.concat(run.results.assign(run=name, row=run.results.index) for name, run in self.runs.items())
        self.results = with_absolute_error(results.reset_index(drop=True))
        self.cells = _over_seeds(self.results)
        self.varying = varying_keys(self.cells)
        self.tasks = _over_cells(pd.concat(run.tasks.assign(run=name) for name, run in self.runs.items()))

    def name_of(self, cell: pd.Series) -> str:
        return describe(cell, self.varying or ["tau", *ERROR_KEYS])

    def fixed_settings(self) -> dict[str, str]:
        first = self.cells.iloc[0]
        fixed = [key for key in _KEYS if key not in (*self.varying, "run") and not pd.isna(first[key])]
        return {heading(key): setting(key, first[key]) for key in fixed}

    def results_table(self, in_full: bool) -> TextTable:
        cells = self.cells
        measures = {
            "ρ": list(map(figure, cells["reward_rate"])),
            "t_ret": list(map(with_spread, cells["t_ret"], cells["t_ret_std"])),
            "t_ret/τ|Z|": list(map(figure, cells["t_ret_normalized"])),
        }
        if in_full:
            names = {"median": "t_ret_median", "90th percentile": "t_ret_p90", "maximum": "t_ret_max"}
            measures |= {name: list(map(figure, cells[column])) for name, column in names.items()}
        measures["censored"] = list(map(share, cells["censored"]))
        measures["note"] = np.select([cells["undefined"] > 0, cells["short_horizon"]], ["ρ ≈ 0", "short"], "").tolist()
        return settings_table(cells, measures)

    def tasks_table(self) -> TextTable:
        tasks = self.tasks
        keys = [*(["run"] if len(self.runs) > 1 else []), "task", "env", "policy", "on_return", "tau"]
        measures = {
            "reward rate": list(map(figure, tasks["reward_rate"])),
            "episode return": list(map(with_spread, tasks["mean_return"], tasks["std_return"])),
            "episodes": [f"{count:,}" for count in tasks["episodes"]],
        }
        return TextTable.of(tasks, keys, measures)


def _over_seeds(results: pd.DataFrame) -> pd.DataFrame:
    by_cell = results.groupby(["run", "cell"], sort=False)
    averaged = ["reward_rate", "t_ret", "t_ret_normalized", "t_ret_median", "t_ret_p90", "t_ret_max", "censored"]
    return (
        by_cell[[key for key in _KEYS if key != "run"]]
        .first()
        .join(by_cell[averaged].mean())
        .assign(
            t_ret_std=by_cell["t_ret"].std(),
            t_ret_least=by_cell["t_ret"].min(),
            t_ret_most=by_cell["t_ret"].max(),
            short_horizon=by_cell["short_horizon"].any(),
            undefined=by_cell.size() - by_cell["t_ret"].count(),
        )
        .reset_index()
    )


def _over_cells(tasks: pd.DataFrame) -> pd.DataFrame:
    """A row for each task, policy and τ. Cells share rollouts, so each seed counts once, where it has most visits."""
    keys = ["run", "task", "env", "policy", "on_return", "tau"]
    tasks = tasks.sort_values("task_index", kind="stable").reset_index(drop=True)
    tasks = tasks.loc[tasks.groupby([*keys, "seed", "repeat"], sort=False)["visits"].idxmax()]
    returns = tasks["episodes"] * tasks["mean_return"]
    squares = returns * tasks["mean_return"] + ((tasks["episodes"] - 1) * tasks["std_return"] ** 2).fillna(0)
    groups = tasks.assign(reward=tasks["visits"] * tasks["reward_rate"], returns=returns, squares=squares).groupby(
        keys, sort=False
    )
    sums = groups[["visits", "reward", "paying_steps", "episodes", "returns", "squares"]].sum()
    mean_return = sums["returns"] / sums["episodes"]
    variance = (sums["squares"] - sums["returns"] * mean_return).clip(lower=0) / (sums["episodes"] - 1)
    return sums.assign(
        time_limit=groups["time_limit"].first(),
        reward_rate=sums["reward"] / sums["visits"],
        mean_return=mean_return,
        std_return=np.sqrt(variance.where(sums["episodes"] > 1)),
    ).reset_index()
