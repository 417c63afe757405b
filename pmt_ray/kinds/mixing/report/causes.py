"""Why a problem mixes slowly: which part of σ² is the larger, or that σ² is not what sets t_ret."""

import pandas as pd

from pmt_ray.envs.schedules import IN_ROUNDS
from pmt_ray.kinds.mixing.analysis.overview import Overview, settings_table
from pmt_ray.report.text_table import TextTable
from pmt_ray.report.words import figure, share

# With t_ret this many times the law, something else than σ² sets it.
_FAR_ABOVE_LAW = 2


def causes(overview: Overview) -> list[str]:
    cells = overview.cells.dropna(subset="t_ret_law")
    between = _between_share(cells)
    is_in_rounds = cells["switching"].isin(IN_ROUNDS) | (
        (cells["switching"] == "no_repeat") & (cells["num_tasks"] == 2)
    )
    swings = is_in_rounds & (cells["num_tasks"] > 1) & (cells["t_ret"] > _FAR_ABOVE_LAW * cells["t_ret_law"])
    found, is_between = [], ~swings & (between >= 0.5)
    is_tolerated = pd.Series(
        [_rates_are_within_error(overview, cell) for _, cell in cells.iterrows()], cells.index, bool
    )
    if len(some := cells[is_between & is_tolerated]):
        found.append(
            f"Every task's own rate is within the error {overview.where(some)}, so only noise can carry an average "
            "outside it. There, t_ret levels off as τ grows, and the law is a poor guide."
        )
    if len(some := cells[is_between & ~is_tolerated]):
        found.append(
            f"The tasks' rates differ, and that makes {_range(between[some.index])} of σ² {overview.where(some)}. "
            "An average must see enough visits to even out the schedule's luck. At fixed rates, that makes t_ret "
            "linear in τ."
        )
    if len(some := cells[~swings & (between < 0.5)]):
        found.append(
            f"Noise within the tasks makes {_range(1 - between[some.index])} of σ² {overview.where(some)}. "
            "An average must see enough steps to even that out, so the switching matters little."
        )
    if len(some := cells[swings]):
        found.append(
            f"Every round holds the same tasks {overview.where(some)}, so their differences add nothing to σ². But an "
            "average swings within each round, and that sets t_ret: the law is a poor guide at this error."
        )
    return found


def _rates_are_within_error(overview: Overview, cell: pd.Series) -> bool:
    rows = overview.rows_of(cell).merge(overview.runs[cell["run"]].tasks, on=["cell", "repeat"], suffixes=("", "_task"))
    return not ((rows["reward_rate_task"] - rows["reward_rate"]).abs() > rows["epsilon"]).any()


def variance_table(overview: Overview) -> TextTable:
    cells = overview.cells
    columns = {"σ² between": "variance_between", "σ² within": "variance_within"}
    measures = {name: list(map(figure, cells[column])) for name, column in columns.items()}
    measures["share between"] = list(map(share, _between_share(cells)))
    measures |= {"law": list(map(figure, cells["t_ret_law"])), "t_ret": list(map(figure, cells["t_ret"]))}
    return settings_table(cells, measures)


def _between_share(cells: pd.DataFrame) -> pd.Series:
    return cells["variance_between"] / (cells["variance_between"] + cells["variance_within"])


def _range(shares: pd.Series) -> str:
    return " to ".join(dict.fromkeys(map(share, (shares.min(), shares.max()))))
