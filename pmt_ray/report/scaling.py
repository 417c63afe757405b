"""The paper's Figures 4, 5 and 6: t_ret against the error, |Z| and τ, raw and over τ|Z|."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, new_figure, wrapped
from pmt_ray.report.overview import ERROR_KEYS, Overview, varying_keys
from pmt_ray.report.words import describe, setting

_MOST_ROWS = 6
_MOST_LABELLED_VALUES = 8
_ALWAYS_NAMED = ("run", "policy", "num_tasks", "tau", *ERROR_KEYS)


@dataclass(frozen=True)
class Sweep:
    key: str
    name: str
    title: str
    axis_label: str
    logarithmic: bool = True


SWEEPS = (
    Sweep("rel_error", "rel_error", "Mixing time against relative error (Figure 4)", "relative error ε/|ρ|"),
    Sweep("absolute_error", "epsilon", "Mixing time against absolute error (Figure 4)", "ε (reward per step)"),
    Sweep("num_tasks", "num_tasks", "Mixing time against the number of tasks (Figure 5)", "number of tasks |Z|", False),
    Sweep("tau", "tau", "Mixing time against task duration (Figure 6)", "task duration τ (steps)"),
)


def scaling_pictures(overview: Overview) -> list[Picture]:
    cells = overview.cells.dropna(subset="t_ret")
    swept = [sweep for sweep in SWEEPS if cells[sweep.key].nunique() > 1]
    # With none of them swept, policies or runs can still be compared at their one error.
    shown = swept or [sweep for sweep in SWEEPS if sweep.key in ERROR_KEYS and cells[sweep.key].notna().any()]
    return [_picture(sweep, cells.dropna(subset=sweep.key)) for sweep in shown]


def _picture(sweep: Sweep, cells: pd.DataFrame) -> Picture:
    lines = _lines(sweep, cells)
    rows = [lines[at : at + len(COLOURS)] for at in range(0, len(lines), len(COLOURS))]
    figure = new_figure(3.7 * min(len(rows), _MOST_ROWS))
    for row, (raw, normalised) in zip(
        rows, figure.subplots(min(len(rows), _MOST_ROWS), 2, squeeze=False), strict=False
    ):
        handles = _panel(raw, sweep, [line for _, line in row], normalise=False)
        _panel(normalised, sweep, [line for _, line in row], normalise=True)
        normalised.legend(handles, [wrapped(name, 26) for name, _ in row], loc="upper left", bbox_to_anchor=(1, 1))

    fixed = [key for key in ("tau", "num_tasks", *ERROR_KEYS) if key != sweep.key and key not in varying_keys(cells)]
    figure.suptitle(describe(cells.iloc[0], [*fixed, "method"]), fontsize="medium")
    caption = "Points are means over seeds, and bars run from the lowest seed to the highest."
    if cells["short_horizon"].any():
        caption += " Hollow points have a short horizon, and may read low."
    if len(rows) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS * len(COLOURS)} of {len(lines)} lines are drawn; the table has them all."
    return Picture(sweep.name, sweep.title, caption, figure)


def _lines(sweep: Sweep, cells: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Cells that differ in nothing but the swept key, with their name."""
    keys = [key for key in varying_keys(cells) if key != sweep.key]
    if "run" in keys:
        others = [key for key in keys if key != "run"]
        overlap = cells.duplicated([sweep.key, *others]).any()
        is_one_sweep_in_parts = not overlap and len(_groups(cells, others)) < len(_groups(cells, keys))
        # A run's name stands for the settings that it holds fixed, but for the few that a reader always wants.
        swept_in_a_run = {key for _, run in cells.groupby("run") for key in varying_keys(run)}
        keys = others if is_one_sweep_in_parts else [key for key in keys if key in {*_ALWAYS_NAMED, *swept_in_a_run}]
    return [(describe(line.iloc[0], keys or ["policy"]), line.sort_values(sweep.key)) for line in _groups(cells, keys)]


def _groups(cells: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    return [group for _, group in cells.groupby(keys, sort=False, dropna=False)] if keys else [cells]


def _panel(axes: Axes, sweep: Sweep, lines: list[pd.DataFrame], normalise: bool) -> list[Any]:
    handles = []
    for line, colour in zip(lines, COLOURS, strict=False):
        unit = line["tau"] * line["num_tasks"] if normalise else 1
        x, short = line[sweep.key], line["short_horizon"]
        mean, least, most = (line[column] / unit for column in ("t_ret", "t_ret_least", "t_ret_most"))
        handles += axes.plot(x, mean, "o-", color=colour)
        axes.plot(x[short], mean[short], "o", color=colour, markerfacecolor="white")
        axes.vlines(x, least, most, color=colour, alpha=0.6)
        axes.fill_between(x, least, most, color=colour, alpha=0.12, linewidth=0)

    axes.set(xlabel=sweep.axis_label, ylabel="t_ret / τ|Z|" if normalise else "t_ret (steps)")
    if sweep.logarithmic:
        axes.set(xscale="log", yscale="log")
        label_log_axis(axes.xaxis, lambda value: setting(sweep.key, round(value) if sweep.key == "tau" else value))
        label_log_axis(axes.yaxis)
    else:
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    values = sorted(set(pd.concat(lines)[sweep.key]))
    if len(values) <= _MOST_LABELLED_VALUES:
        axes.set_xticks(values, [setting(sweep.key, value) for value in values])
        axes.xaxis.set_minor_locator(NullLocator())
    return handles
