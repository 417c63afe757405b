"""Measures against the number of tasks, with a line for each τ and a panel for each setting."""

import math
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from pmt_ray.kinds.reinforce.overview import MEASURES, Overview, written
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, new_figure, wrapped

RATES, CONTINUAL = "reward_rate", "forgetting"
_MOST_PANELS = 6
_MARKERS = "os^DvP"


def rate_picture(overview: Overview) -> Picture:
    settings = overview.drawn(_MOST_PANELS)
    columns = 2 if len(settings) == 4 else min(len(settings), 3)
    rows = math.ceil(len(settings) / columns)
    figure = new_figure(4.6 if rows == 1 else 3.4 * rows)
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for axes, setting in zip(panels, settings, strict=False):
        _draw_lines(axes, overview, setting.cells, "reward_rate")
        chance = setting.cells.groupby("num_tasks")["chance_rate"].mean()
        axes.plot(chance, "--", color="0.35", marker="_", linewidth=1.2, label="chance")
        axes.set_title(wrapped(setting.label, 110 // columns))
    for axes in panels[::columns]:
        axes.set_ylabel("Reward rate over all tasks, after training")
    for axes in panels[len(settings) :]:
        axes.remove()
    _add_legend(figure)
    caption = (
        "Each task's long-run reward rate under the final policy, averaged over all tasks, visited or not. "
        "Bars are 95% intervals over seeds. Chance is the exact rate of random moves on the same goals."
    )
    return Picture(RATES, "Reward rate after training (Figure 3)", caption + _left_out(overview, _MOST_PANELS), figure)


def continual_picture(overview: Overview) -> Picture | None:
    settings = overview.drawn(3)
    if all(setting.cells["forward_transfer"].isna().all() for setting in settings):
        return None
    alone = len(settings) == 1
    figure = new_figure(4.2 if alone else 6.5)
    panels = figure.subplots(*((1, 2) if alone else (2, len(settings))), sharey=False if alone else "row")
    for row, measure in zip(panels.reshape(2, -1), ("forgetting", "forward_transfer"), strict=True):
        for axes, setting in zip(row, settings, strict=True):
            axes.axhline(0, color="0.35", linewidth=1)
            _draw_lines(axes, overview, setting.cells, measure)
            axes.set_title(wrapped(setting.label, 110 // max(2, len(settings))))
        row[0].set_ylabel(MEASURES[measure].capitalize())
    _add_legend(figure)
    caption = (
        "Forgetting is a task's rate after its last visit, less its rate at the end. Forward transfer is its rate "
        "before its first visit, less that of the untrained network. Both are means over the tasks visited."
    )
    return Picture(CONTINUAL, "Forgetting and forward transfer", caption + _left_out(overview, 3), figure)


def _draw_lines(axes: Axes, overview: Overview, cells: pd.DataFrame, measure: str) -> None:
    """A τ has the same colour in every panel."""
    for tau, colour, marker in zip(sorted(set(overview.cells["tau"])), cycle(COLOURS), cycle(_MARKERS)):
        line = cells[cells["tau"] == tau].dropna(subset=measure).sort_values("num_tasks")
        if len(line):
            label = f"τ = {written('tau', tau)}" if tau else "switch every episode"
            style: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4, "capsize": 2.5}
            axes.errorbar(line["num_tasks"], line[measure], line[f"{measure}_margin"], label=label, **style)
    counts = sorted(set(overview.cells["num_tasks"]))
    axes.set(xscale="log", xlabel="Tasks, |Z|", xlim=(counts[0] / 1.4, counts[-1] * 1.4))
    if len(counts) <= 8:
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        label_log_axis(axes.xaxis)


def _add_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=min(len(entries), 6))


def _left_out(overview: Overview, most: int) -> str:
    count = len(overview.settings)
    return f" Of {count} settings, these {most} have the highest mean reward rate." if count > most else ""
