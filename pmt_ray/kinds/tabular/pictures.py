"""Regret as a life goes on, and against the size of the problem."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.kinds.tabular.keys import ENV_KEYS
from pmt_ray.kinds.tabular.overview import Overview
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.labels import in_thousands, label_log_axis, tick_only, wrapped
from pmt_ray.report.series import (
    CUT_BARS,
    NUDGED,
    Look,
    View,
    draw_series,
    include,
    is_cut,
    looks,
    view_of,
    with_markers,
)
from pmt_ray.report.text_table import describe
from pmt_ray.study.stored_run import Run

CURVES, SIZES = "learning_curves", "regret_by_size"
NAMES = (CURVES, SIZES)
_MOST_PANELS = 24
_AXES = {"size": "side of a room", "rooms": "rooms", "exponent": "x, where a room lasts 2·size^x steps"}
_REGRET = "Regret is the best possible reward rate less the agent's average reward so far."


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    overview = Overview(runs)
    yield curves_picture(overview)
    yield sizes_picture(overview)


def curves_picture(overview: Overview) -> Picture:
    worlds = overview.worlds[:_MOST_PANELS]
    tables = [_curves(overview, world) for world in worlds]
    width = 64 if len(worlds) == 1 else 32
    panels = [partial(_draw_curves, rows, _looks(overview), wrapped(rows["world"].iloc[0], width)) for rows in tables]
    caption = (
        f"{_REGRET} The lines are means over the seeds that were not used for tuning, and the bars at some of their "
        f"points are 95% intervals. {_notes(overview, tables, len(overview.worlds))}"
    )
    data, layout = pd.concat(tables, ignore_index=True), Layout(row_inches=3.4 if len(worlds) == 1 else 2.8)
    return Picture(CURVES, "How does regret fall as an agent learns?", caption.strip(), data, panels, layout)


def _curves(overview: Overview, world: str) -> pd.DataFrame:
    curves = overview.curves[overview.curves["world"] == world]
    regrets = curves.groupby(["label", "steps"])["regret"]
    mean, half = regrets.mean(), margin_of_mean(regrets)
    rows = pd.DataFrame({"measure": "regret", "value": mean, "low": mean - half, "high": mean + half}).reset_index()
    agents = overview.searches.loc[overview.searches["world"] == world, ["world", "agent", "label"]].drop_duplicates()
    return with_markers(agents.merge(rows).rename(columns={"label": "line"}), "line")


def _draw_curves(rows: pd.DataFrame, look_of: dict[str, Look], title: str, axes: Axes) -> None:
    axes.set(xscale="log", xlabel="steps", title=title)
    _draw_lines(axes, rows, "steps", look_of)
    label_log_axis(axes.xaxis, in_thousands)


def sizes_picture(overview: Overview) -> Picture | None:
    """A panel for each number of steps and each set of worlds that differ in one size."""
    sweeps = []
    for key in _AXES:
        others = [other for other in (*ENV_KEYS, "seed") if other != key]
        for _, worlds in overview.means.groupby(others, sort=False, dropna=False):
            sweeps += [(key, means) for _, means in worlds.groupby("steps") if means[key].nunique() > 1]
    if not sweeps:
        return None
    tables, panels = [], []
    for key, means in sweeps[:_MOST_PANELS]:
        rows = means[[*ENV_KEYS, "seed", "steps", "agent"]].assign(
            line=means["label"],
            against=key,
            measure="regret",
            value=means["regret"],
            low=means["regret_low"],
            high=means["regret_high"],
        )
        tables.append(rows.sort_values(key, kind="stable"))
        title = _sweep_title(overview, key, means.iloc[0], 64 if len(sweeps) == 1 else 32)
        panels.append(partial(_draw_sweep, tables[-1], key, _looks(overview), title))
    caption = (
        f"{_REGRET} Points are means over the seeds that were not used for tuning, and bars are 95% intervals. "
        + _notes(overview, tables, len(sweeps))
    )
    data = pd.concat(tables, ignore_index=True)
    return Picture(SIZES, "How does regret depend on the size of the problem?", caption.strip(), data, panels)


def _sweep_title(overview: Overview, key: str, first: pd.Series, width: int) -> str:
    fixed = [name for name in ("switching", "size", "rooms", "exponent") if name != key]
    fixed = [name for name in fixed if name != "rooms" or first["family"] != "spatial"]
    fixed += ["seed"] * (overview.means["seed"].nunique() > 1)
    world = ", ".join(filter(None, [first["family"], describe(first, fixed)]))
    return f"{wrapped(world, width)}\nafter {first['steps']:,} steps"


def _draw_sweep(rows: pd.DataFrame, key: str, look_of: dict[str, Look], title: str, axes: Axes) -> None:
    axes.set(xscale="linear" if key == "exponent" else "log", xlabel=_AXES[key], title=title)
    _draw_lines(axes, rows, key, look_of)
    ticks = sorted(rows[key].unique())
    tick_only(axes.xaxis, ticks, [f"{tick:g}" for tick in ticks])


def _looks(overview: Overview) -> dict[str, Look]:
    return dict(zip(overview.labels, looks(len(overview.labels)), strict=True))


def _draw_lines(axes: Axes, rows: pd.DataFrame, x: str, look_of: dict[str, Look]) -> None:
    view = _view(rows)
    for label, look in look_of.items():
        if len(line := rows[rows["line"] == label]):
            draw_series(axes, line[x], line, look, label, view=view)
    axes.set(ylabel="regret (reward per step)", xmargin=0.09)
    include(axes, (0, 0))
    axes.locator_params(axis="y", nbins=5)


def _view(rows: pd.DataFrame) -> View:
    """An agent can beat the best rate only by luck, so an interval is not followed far below zero."""
    return view_of(_with_bars(rows), bounds=(-0.2 * rows["value"].abs().max(), math.inf))


def _with_bars(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["has_marker"]] if "has_marker" in rows else rows


def _notes(overview: Overview, tables: list[pd.DataFrame], panels: int) -> str:
    has_cut_bars = any(is_cut(_with_bars(rows), _view(rows)) for rows in tables)
    is_nudged = len(overview.labels) > 1 and any(len(_with_bars(rows)) == len(rows) for rows in tables)
    notes = [CUT_BARS] * has_cut_bars + [NUDGED] * is_nudged
    return " ".join(notes + [f"Only the first {_MOST_PANELS} of {panels} panels are drawn."] * (panels > _MOST_PANELS))
