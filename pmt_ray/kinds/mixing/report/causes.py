"""Why a problem mixes slowly: which part of σ² is the larger, or that σ² is not what sets t_ret."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pmt_ray.kinds.mixing.analysis.overview import Overview, settings_table
from pmt_ray.kinds.mixing.analysis.task_rates import TaskRates
from pmt_ray.report.text_table import TextTable
from pmt_ray.report.words import figure, share

# With t_ret this many times the law, something else than σ² sets it.
_FAR_ABOVE_LAW = 2
# From this many times the σ² of `random`, a rule is said to linger. From this share of σ², lengths are named.
_LINGERS, _MUCH_FROM_LENGTHS = 1.5, 0.1
_TEXTS = {
    "tolerated": (
        "Every task's own rate is within the error {where}, so only noise can carry an average outside it. There, "
        "t_ret levels off as τ grows, and the law is a poor guide."
    ),
    "between": (
        "The tasks' rates differ, and that makes {between} of σ² {where}. An average must see enough visits to even "
        "out the schedule's luck. At fixed rates, that makes t_ret linear in τ."
    ),
    "lingers": (
        "The tasks' rates differ, and that makes {between} of σ² {where}. The schedule lingers among tasks that pay "
        "alike: with the turns drawn at random, σ² would be {if_random}, and it is {variance}. At fixed rates t_ret is "
        "linear in τ, and under a walk along rates that rise or fall evenly it grows like |Z|²."
    ),
    "within": (
        "Noise within the tasks makes {within} of σ² {where}. An average must see enough steps to even that out, so "
        "the switching matters little."
    ),
    "cancelled": (
        "The tasks take turns so evenly {where} that the gaps between their rates cancel out of σ², and noise within "
        "the tasks makes {within} of what is left. The rule of switching matters: with the turns drawn at random, σ² "
        "would be {if_random}."
    ),
    "swings": (
        "The tasks take turns so evenly {where} that the gaps between their rates add little to σ². But an average "
        "swings with each turn, and that sets t_ret: the law is a poor guide at this error, and "
        "the steps needed hold only for whole rounds of the tasks."
    ),
    "unexplained": (
        "t_ret is over twice the law {where}, so σ² does not explain it. Rewards that rise or fall within each visit "
        "have that effect, as do rare large ones."
    ),
}
_LENGTHS = "The random lengths of visits make {lengths} of σ² {where}. Not even a cycle cancels that part."


def causes(overview: Overview) -> list[str]:
    cells = overview.cells.dropna(subset="t_ret_law")
    rates = [TaskRates.of(overview, cell) for _, cell in cells.iterrows()]
    spreads, variance = np.array([each.spread for each in rates]), cells["variance_between"] + cells["variance_within"]
    from_lengths = np.minimum((cells["tau"] - 1) * spreads, cells["variance_between"])
    from_lengths *= cells["visit_length"] == "geometric"
    cells = cells.assign(
        between=_between_share(cells),
        variance=variance,
        lengths=from_lengths / variance,
        if_random=cells["tau"] * spreads + from_lengths + cells["variance_within"],
    )
    cases = np.array([_case(cell, each) for (_, cell), each in zip(cells.iterrows(), rates, strict=True)], str)
    chosen = {text: cases == case for case, text in _TEXTS.items()} | {_LENGTHS: cells["lengths"] >= _MUCH_FROM_LENGTHS}
    return [
        text.format(
            where=overview.where(some),
            between=_range(some["between"], share),
            within=_range(1 - some["between"], share),
            if_random=_range(some["if_random"], figure),
            variance=_range(some["variance"], figure),
            lengths=_range(some["lengths"], share),
        )
        for text, applies in chosen.items()
        if len(some := cells[applies])
    ]


def _case(cell: pd.Series, rates: TaskRates) -> str:
    is_far = cell["t_ret"] > _FAR_ABOVE_LAW * max(1, cell["t_ret_law"])
    # As a rule in rounds does, but also no_repeat between few tasks, or a matrix that is nearly a cycle.
    has_even_lengths = not rates.problem.is_geometric or cell["tau"] == 1
    is_evened_out = rates.spread_left < rates.spread / 2 and has_even_lengths
    is_hidden = is_evened_out and cell["tau"] * rates.spread >= cell["variance_within"]
    if rates.are_within_error and (cell["between"] >= 0.5 or is_hidden):
        return "tolerated"
    if is_evened_out and is_far and not rates.are_within_error:
        return "swings"
    if cell["between"] >= 0.5:
        return "lingers" if cell["variance"] > _LINGERS * cell["if_random"] else "between"
    if is_hidden:
        return "cancelled"
    return "unexplained" if is_far else "within" if cell["between"] < 0.5 else ""


def variance_table(overview: Overview) -> TextTable:
    cells = overview.cells
    columns = {"σ² between": "variance_between", "σ² within": "variance_within"}
    measures = {name: list(map(figure, cells[column])) for name, column in columns.items()}
    measures["share between"] = list(map(share, _between_share(cells)))
    measures |= {"law": list(map(figure, cells["t_ret_law"])), "t_ret": list(map(figure, cells["t_ret"]))}
    return settings_table(cells, measures)


def _between_share(cells: pd.DataFrame) -> pd.Series:
    return cells["variance_between"] / (cells["variance_between"] + cells["variance_within"])


def _range(values: pd.Series, write: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(write, (values.min(), values.max()))))
