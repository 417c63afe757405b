"""Averages of a run's tables: results over seeds, and tasks over cells."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.mixing.faults import CUT_SHORT, FAULTS, SHORT, UNSTEADY
from pmt_ray.mixing.intervals import interval, margin_of_seeds, margins_of

# Why a pool stopped growing, from best to worst.
STOPS = {"precision": "precision met", "budget": "budget spent", "stitching": "stitching limit"}
STOPS |= {CUT_SHORT: "visits too short", SHORT: "stream too short", UNSTEADY: "never settles"}
_SETTINGS = ("zoo_dir", "actions", "reward", "sticky", *MixingCell.later_keys("rollouts"))


def over_seeds(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each cell, with its settings `keys`."""
    by_cell = results.groupby(["run", "cell"], sort=False)
    averaged = ["reward_rate", "t_ret", "t_ret_normalized", "t_ret_median", "t_ret_p90", "t_ret_max", "censored"]
    averaged += ["t_ret_law", "variance_between", "variance_within"]
    cells = (
        by_cell[keys]
        .first()
        .join(by_cell[averaged].mean())
        .assign(
            t_ret_std=by_cell["t_ret"].std(),
            t_ret_least=by_cell["t_ret"].min(),
            t_ret_most=by_cell["t_ret"].max(),
            short_horizon=by_cell["short_horizon"].any(),
            seeds_disagree=by_cell["seeds_disagree"].any(),
            undefined=by_cell.size() - by_cell["epsilon"].count(),
            unstitched=by_cell["epsilon"].count() - by_cell["t_ret"].count(),
            draws_subsets=by_cell["task_subset"].first() != by_cell["tasks"].first(),
            subsets_differ=by_cell["task_subset"].nunique() > 1,
            has_unpaid_pool=[_has_unpaid_pool(rows) for _, rows in by_cell],
            stopped_by=[_worst_stop(rows["stopped_by"]) for _, rows in by_cell],
        )
        .reset_index()
    )
    cells["is_unbounded"] = cells["seeds_disagree"] | cells["stopped_by"].isin(FAULTS)
    cells[["below", "above"]] = [cell_margins(rows, rows["t_ret"], *row_margins(rows)) for _, rows in by_cell]
    cells["t_ret_low"], cells["t_ret_high"] = interval(cells["t_ret"], cells["below"], cells["above"])
    return cells


def _has_unpaid_pool(rows: pd.DataFrame) -> bool:
    is_nothing = (rows[["reward_rate", "variance_between", "variance_within"]] == 0).all(axis=1)
    return bool((is_nothing & (rows["method"] == "resampled")).any())


def _worst_stop(reasons: pd.Series) -> str:
    """A cell has met its precision only if every seed has."""
    return max(reasons.dropna(), key=list(STOPS).index, default="")


def row_margins(rows: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How far each row's interval reaches below its t_ret, and above it."""
    return margins_of(*(rows[key].to_numpy(float) for key in ("t_ret", "t_ret_low", "t_ret_high")))


def cell_margins(rows: pd.DataFrame, times: ArrayLike, below: ArrayLike, above: ArrayLike) -> tuple[float, float]:
    """For the mean of `times` over one cell's seeds, whose `rows` say which tasks each of them drew."""
    subsets_differ = rows["task_subset"].nunique() > 1
    return margin_of_seeds(times, below, subsets_differ), margin_of_seeds(times, above, subsets_differ)


def with_cell_means(results: pd.DataFrame) -> pd.DataFrame:
    """A run's results, where each row also has the t_ret and the interval that a report gives for its cell."""
    cells = results.groupby("cell")
    margins = {cell: cell_margins(rows, rows["t_ret"], *row_margins(rows)) for cell, rows in cells}
    means = cells["t_ret"].transform("mean")
    low, high = interval(means, *np.transpose([margins[cell] for cell in results["cell"]]))
    return results.assign(cell_t_ret=means, cell_t_ret_low=low, cell_t_ret_high=high)


def differing_settings(tasks: pd.DataFrame) -> list[str]:
    """The settings that have more than one value for some task and policy."""
    counts = tasks.groupby(["run", "task", "policy"])[list(_SETTINGS)].nunique(dropna=False)
    return [key for key in _SETTINGS if counts[key].max() > 1]


def over_cells(tasks: pd.DataFrame) -> pd.DataFrame:
    """A row for each task, policy and τ. Cells share rollouts, so each seed counts once, where it has most visits."""
    keys = ["run", "task", "env", "policy", *_SETTINGS, "on_return", "tau"]
    tasks = tasks.sort_values("task_index", kind="stable").reset_index(drop=True)
    tasks = tasks.loc[tasks.groupby([*keys, "seed", "repeat"], sort=False, dropna=False)["visits"].idxmax()]
    returns = tasks["episodes"] * tasks["mean_return"]
    squares = returns * tasks["mean_return"] + ((tasks["episodes"] - 1) * tasks["std_return"] ** 2).fillna(0)
    groups = tasks.assign(paid=tasks["visits"] * tasks["reward_rate"], returns=returns, squares=squares).groupby(
        keys, sort=False, dropna=False
    )
    sums = groups[["visits", "paid", "paying_steps", "episodes", "returns", "squares"]].sum()
    mean_return = sums["returns"] / sums["episodes"]
    variance = (sums["squares"] - sums["returns"] * mean_return).clip(lower=0) / (sums["episodes"] - 1)
    return sums.assign(
        time_limit=groups["time_limit"].first(),
        reward_rate=sums["paid"] / sums["visits"],
        mean_return=mean_return,
        std_return=np.sqrt(variance.where(sums["episodes"] > 1)),
    ).reset_index()
