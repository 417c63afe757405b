"""The figures of a reinforce report: measures against the number of tasks, and each task's rate over training."""

import math
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import EngFormatter, MaxNLocator

from pmt_ray.kinds.reinforce.overview import MEASURES, Overview, Setting, tau_label
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, legend_below, new_figure, tick_only, wrapped

_MOST_PANELS = 6
_MARKERS = "os^DvP"
_HEAT_MAPS = ("task_rates", *(f"task_rates_{number}" for number in range(2, 7)))
NAMES = ("reward_rate", "forgetting", *_HEAT_MAPS)
_MOST_LINES = 8  # of panels, each way
_SHADES = ScalarMappable(Normalize(0, 1), "viridis")


def pictures(overview: Overview) -> list[Picture | None]:
    return [rate_picture(overview), continual_picture(overview), *heat_maps(overview)]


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
    legend_below(figure, 6)
    caption = (
        "Each task's long-run reward rate under the final policy, averaged over all tasks, visited or not. "
        "Bars are 95% intervals over seeds. Chance is the exact rate of random moves on the same goals."
    )
    caption += _left_out(overview, _MOST_PANELS)
    return Picture("reward_rate", "Reward rate after training (Figure 3)", caption, figure)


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
    legend_below(figure, 6)
    caption = (
        "Forgetting is a task's rate after its last visit, less its rate at the end. Forward transfer is its rate "
        "before its first visit, less that of the untrained network. Both are means over the tasks visited."
    )
    return Picture("forgetting", "Forgetting and forward transfer", caption + _left_out(overview, 3), figure)


def _draw_lines(axes: Axes, overview: Overview, cells: pd.DataFrame, measure: str) -> None:
    """A τ has the same colour in every panel."""
    for tau, colour, marker in zip(sorted(set(overview.cells["tau"])), cycle(COLOURS), cycle(_MARKERS)):
        line = cells[cells["tau"] == tau].dropna(subset=measure).sort_values("num_tasks")
        if len(line):
            style: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4, "capsize": 2.5}
            axes.errorbar(line["num_tasks"], line[measure], line[f"{measure}_margin"], label=tau_label(tau), **style)
    counts = sorted(set(overview.cells["num_tasks"]))
    axes.set(xscale="log", xlabel="Tasks, |Z|", xlim=(counts[0] / 1.4, counts[-1] * 1.4))
    if len(counts) <= 8:
        tick_only(axes, counts, [f"{count:,}" for count in counts])
    else:
        label_log_axis(axes.xaxis)


def _left_out(overview: Overview, most: int) -> str:
    count = len(overview.settings)
    return f" Of {count} settings, these {most} have the highest mean reward rate." if count > most else ""


def heat_maps(overview: Overview) -> Iterator[Picture]:
    for name, setting in zip(_HEAT_MAPS, overview.drawn(len(_HEAT_MAPS)), strict=False):
        curves = {}
        for cell in setting.cells.itertuples():
            table = overview.runs[cell.run].tables["curves"]
            if len(rows := table[table["cell"] == cell.cell]):
                curves[cell.num_tasks, cell.tau] = rows
        if curves:
            yield _heat_map(name, setting, curves)


def _heat_map(name: str, setting: Setting, curves: dict[tuple[int, int], pd.DataFrame]) -> Picture:
    counts, taus = (_spread(sorted(set(values))) for values in zip(*curves, strict=True))
    figure = new_figure(1.3 + 1.45 * len(counts))
    panels = figure.subplots(len(counts), len(taus), squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        if (place := (counts[row], taus[column])) in curves:
            _draw_heat(axes, curves[place], marked=taus[column] != 0)
        else:
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, tau in zip(panels[0], taus, strict=True):
        axes.set_title(tau_label(tau))
    for axes, count in zip(panels[:, 0], counts, strict=True):
        axes.set_ylabel(f"|Z| = {count:,}")
    for axes in panels[-1]:
        axes.set_xlabel("Training steps")
    gap = 0.15 / figure.get_figheight()
    figure.colorbar(_SHADES, ax=panels, location="top", label="Reward rate", shrink=0.4, aspect=30, pad=gap)
    caption = (
        "Exact rates for the first seed alone. Rows are the tracked tasks, in the order of their first visits. "
        "Red marks show which were being trained on."
    )
    return Picture(name, f"Each task over training: {setting.label}", caption, figure)


def _draw_heat(axes: Axes, curves: pd.DataFrame, marked: bool) -> None:
    """A column spans the steps that led to its checkpoint, so the untrained network is not shown."""
    rates = curves.pivot(index="task", columns="step", values="reward_rate")
    edges = rates.columns.to_numpy()
    tasks = np.arange(len(rates) + 1) + 0.5
    axes.pcolormesh(edges, tasks, rates.to_numpy()[:, 1:], cmap=_SHADES.cmap, vmin=0, vmax=1, rasterized=True)
    if marked:
        trained = curves[curves["trained"]]
        began = edges[np.searchsorted(edges, trained["step"]) - 1]
        axes.hlines(trained["task"] + 1, began, trained["step"], color="#E8112D", linewidth=0.9)
    axes.set_ylim(tasks[-1], tasks[0])
    axes.set_yticks(sorted({1, len(rates)}))
    axes.xaxis.set(major_locator=MaxNLocator(2), major_formatter=EngFormatter(sep=""))
    axes.tick_params(labelsize="small")
    axes.grid(False)


def _spread(values: list[int]) -> list[int]:
    chosen = np.linspace(0, len(values) - 1, min(len(values), _MOST_LINES)).round().astype(int)
    return [values[index] for index in chosen]
