"""Regret as a life goes on, and against the size of the problem."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from pmt_ray.kinds.tabular.keys import ENV_KEYS
from pmt_ray.kinds.tabular.overview import Overview
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, new_panels, tick_only, wrapped
from pmt_ray.report.text_table import describe
from pmt_ray.study.stored_run import Run

CURVES, SIZES = "learning_curves", "regret_by_size"
NAMES = (CURVES, SIZES)
_MOST_PANELS = 24
_AXES = {"size": "side of a room", "rooms": "rooms", "exponent": "exponent (a room lasts 2·size^exponent steps)"}


def pictures(runs: Sequence[Run]) -> list[Picture | None]:
    overview = Overview(runs)
    return [curves_picture(overview), sizes_picture(overview)]


def curves_picture(overview: Overview) -> Picture:
    worlds = overview.worlds[:_MOST_PANELS]
    figure, panels = _panels(overview, len(worlds), across=min(3, len(worlds)) if len(worlds) != 4 else 2)
    for axes, world in zip(panels, worlds, strict=True):
        for label, curves in overview.curves[overview.curves["world"] == world].groupby("label", sort=False):
            regrets = curves.groupby("steps")["regret"]
            mean, half, style = regrets.mean(), margin_of_mean(regrets), _style(overview, label)
            axes.plot(mean.index, mean, **style, marker="o" if len(mean) == 1 else None)
            axes.fill_between(mean.index, mean - half, mean + half, color=style["color"], alpha=0.1, linewidth=0)
        axes.set(xscale="log", xlabel="steps", title=wrapped(world, 40))
        axes.locator_params(axis="y", nbins=5)
        label_log_axis(axes.xaxis, EngFormatter(sep=""))
        _from_zero(axes)
    caption = "The regret a step over the life so far: the mean over the reporting seeds, with its 95% interval."
    return Picture(CURVES, "Learning curves", caption + _left_out(len(overview.worlds)), figure)


def sizes_picture(overview: Overview) -> Picture | None:
    """A panel for each number of steps and each set of worlds that differ in one size."""
    sweeps = []
    for key in _AXES:
        others = [other for other in (*ENV_KEYS, "seed") if other != key]
        for _, worlds in overview.means.groupby(others, sort=False, dropna=False):
            sweeps += [(key, means) for _, means in worlds.groupby("steps") if means[key].nunique() > 1]
    if not sweeps:
        return None
    shown = sweeps[:_MOST_PANELS]
    figure, panels = _panels(overview, len(shown), across=3 if overview.means["steps"].nunique() == 3 else 2)
    for axes, (key, means) in zip(panels, shown, strict=True):
        _draw_sweep(axes, overview, key, means)
    caption = "The mean regret over the reporting seeds, with its 95% interval. Points are nudged sideways to be seen."
    return Picture(SIZES, "Regret against problem size", caption + _left_out(len(sweeps)), figure)


def _draw_sweep(axes: Axes, overview: Overview, key: str, means: pd.DataFrame) -> None:
    ticks, logarithmic = sorted(means[key].unique()), key != "exponent"
    for label, line in means.sort_values(key).groupby("label", sort=False):
        nudge = 0.08 * ((overview.labels.index(label) + 0.5) / len(overview.labels) - 0.5)
        x = line[key] * (ticks[-1] / ticks[0]) ** nudge if logarithmic else line[key] + (ticks[-1] - ticks[0]) * nudge
        half = line["regret_high"] - line["regret"]
        axes.errorbar(x, line["regret"], half, marker="o", markersize=4, elinewidth=0.7, **_style(overview, label))
    first = means.iloc[0]
    fixed = [name for name in ("switching", "size", "rooms", "exponent") if name != key]
    fixed = [name for name in fixed if name != "rooms" or first["family"] != "spatial"]
    fixed += ["seed"] * (overview.means["seed"].nunique() > 1)
    title = ", ".join(filter(None, [first["family"], describe(first, fixed), f"{first['steps']:,} steps"]))
    axes.set(xscale="log" if logarithmic else "linear", xlabel=_AXES[key], title=wrapped(title, 55))
    tick_only(axes, ticks, [f"{tick:g}" for tick in ticks])
    _from_zero(axes)


def _panels(overview: Overview, count: int, across: int) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(4, 110 // (max(map(len, overview.labels)) + 6)))
    legend_inches = 0.25 * math.ceil(len(overview.labels) / columns)
    figure, panels = new_panels(count, across, 2.7 if count > across else 3.8, legend_inches)
    for axes in panels[::across]:
        axes.set_ylabel("regret")
    handles = [Line2D([], [], **_style(overview, label)) for label in overview.labels]
    figure.legend(handles, overview.labels, loc="outside upper center", ncols=columns)
    return figure, panels


def _style(overview: Overview, label: str) -> dict[str, Any]:
    lap, place = divmod(overview.labels.index(label), len(COLOURS))
    return {"color": COLOURS[place], "linestyle": ("-", "--", ":", "-.")[lap % 4], "linewidth": 1.5}


def _from_zero(axes: Axes) -> None:
    axes.set_ylim(bottom=min(0, axes.dataLim.ymin))


def _left_out(panels: int) -> str:
    return f" Only the first {_MOST_PANELS} of {panels} panels are drawn." * (panels > _MOST_PANELS)
