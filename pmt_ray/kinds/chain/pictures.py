"""The figures of a chain report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.envs.grid_env import floor_plan
from pmt_ray.kinds.chain.families import MEASURES, SETTINGS, Family, families_of
from pmt_ray.report.drawing import Layout, Panel, Picture
from pmt_ray.report.labels import label_log_axis, tick_only, wrapped
from pmt_ray.report.series import REFERENCE, SHADES, Look, draw_series, log_log, looks, ordered_looks, with_markers
from pmt_ray.study.stored_run import Run

NAMES = ("scaling", "stationary", "update_rate", "estimate_error", "improvement")
_DIAMETERS = ("best_diameter", "hitting_diameter")
_MOST_PANELS = 9
_MOST_VISIBLE_CELLS = 2500
_IMPROVEMENT = {"transient": "backed-up value", "limiting": "exact reward rate ρ"}


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    families = families_of(runs)
    yield _scaling(families)
    yield _stationary(families[:_MOST_PANELS])
    yield _update_rate(families)
    yield _estimate_error(families[:_MOST_PANELS])
    yield _improvement(families[:_MOST_PANELS])


def _table(families: Sequence[Family], parts: Sequence[tuple[Family, pd.DataFrame]]) -> pd.DataFrame:
    """Each family's rows, after its name and the settings that tell it from the others."""
    firsts = pd.concat(family.rows[:1] for family in families)
    keys = [key for key in SETTINGS if key in ("family", "policy") or firsts[key].nunique() > 1]
    tables = [family.rows[:1][keys].assign(line=family.name).merge(rows, "cross") for family, rows in parts]
    return pd.concat(tables, ignore_index=True)


def _by_size(measure: str, means: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"num_states": means.index, "measure": measure, "value": means.to_numpy()})


def _looks(families: Sequence[Family]) -> dict[str, Look]:
    """These series have no bars, so they need no nudge."""
    return {family.name: look for family, look in zip(families, looks(len(families), together=1), strict=True)}


def _tick(value: float) -> str:
    return f"{value:,g}" if 1e-3 <= value < 1e5 else f"{value:.0e}".replace("e+0", "e").replace("e+", "e")


def _log_axes(axes: Axes) -> None:
    log_log(axes, least_ratio=4)
    for axis in (axes.xaxis, axes.yaxis):
        label_log_axis(axis, _tick)


def _scaling(families: Sequence[Family]) -> Picture | None:
    parts, measures = [], []
    for measure in MEASURES:
        if not any(fits := [family.fit(measure) for family in families]):
            continue
        measures.append(measure)
        for family, fit in zip(families, fits, strict=True):
            rows = _by_size(measure, family.by_size(measure).mean())
            sizes = rows["num_states"]
            rows["fit"] = fit.at(sizes.to_numpy(float)) if fit else np.nan
            has_bound = fit and measure in _DIAMETERS
            rows["paper_bound"] = sizes.map(family.by_size("paper_bound").mean()) if has_bound else np.nan
            parts.append((family, rows))
    if not measures:
        return None
    data = _table(families, parts)
    panels = [partial(_draw_scaling, data[data["measure"] == measure], _looks(families)) for measure in measures]
    caption = (
        "Each panel shows one measure of how slowly the chain mixes, against its number of states |S|. Points are "
        "means over seeds, and the lines through them are fitted power laws. The paper's lower bound is d for one room "
        "of side d, d·N for N rooms in turn, and τ·N for passive switching. The paper states it up to a constant, so "
        "compare slopes, not heights."
    )
    return Picture("scaling", "How does each measure grow with the problem?", caption, data, panels, Layout(3, 1.9))


def _draw_scaling(rows: pd.DataFrame, look_of: dict[str, Look], axes: Axes) -> None:
    for name, own in rows.groupby("line", sort=False):
        draw_series(axes, own["num_states"], own, look_of[name], name, through="fit")
    for _, own in rows.dropna(subset="paper_bound").groupby("line", sort=False):
        axes.plot(own["num_states"], own["paper_bound"], label="the paper's lower bound", **REFERENCE)
    axes.set(title=MEASURES[rows["measure"].iloc[0]], xlabel="states |S|")
    _log_axes(axes)
    ends = sorted({rows["num_states"].min(), rows["num_states"].max()})
    if ends[-1] / ends[0] < 150:  # The panel is too narrow for the ticks between the powers of ten.
        middle = float(f"{math.sqrt(ends[0] * ends[-1]):.1g}")
        ticks = sorted([*ends, middle]) if ends[-1] / ends[0] > 3 else ends
        tick_only(axes.xaxis, ticks, map(_tick, ticks))


def _stationary(families: Sequence[Family]) -> Picture | None:
    parts = []
    for family in families:
        if len(cells := family.details("occupancy")):
            sizes = cells.groupby("cell").size().sort_values()
            visible = sizes[sizes <= _MOST_VISIBLE_CELLS]
            cells = cells[cells["cell"] == (visible.index[-1] if len(visible) else sizes.index[0])]
            rows = cells[["num_states", "room", "row", "column", "is_goal"]]
            parts.append((family, rows.assign(measure="probability", value=cells["probability"])))
    if not parts:
        return None
    data = _table(families, parts)
    panels = [partial(_draw_occupancy, rows) for _, rows in data.groupby("line", sort=False)]
    caption = (
        "The shades show the long-run share of time that the agent spends in each square, for the first seed. Lighter "
        "is more. Rooms are in reading order, and stars are goals."
    )
    return Picture("stationary", "Where does the agent spend its time?", caption, data, panels)


def _draw_occupancy(cells: pd.DataFrame, axes: Axes) -> None:
    side = int(cells["row"].max()) + 1
    shares, goals = (cells[key].to_numpy(float).reshape(-1, side, side) for key in ("value", "is_goal"))
    plan = floor_plan(shares, math.nan)
    image = axes.imshow(plan, cmap=SHADES, vmin=0)
    star: dict[str, Any] = {"markersize": np.clip(170 / plan.shape[1], 6, 14), "markeredgewidth": 0.6}
    axes.plot(*np.nonzero(floor_plan(goals, 0))[::-1], "*", color="white", markeredgecolor="black", **star)
    axes.set_title(wrapped(f"{cells['line'].iloc[0]}, |S| = {cells['num_states'].iloc[0]:,}", 32))
    axes.set_axis_off()
    axes.figure.colorbar(image, cax=axes.inset_axes((1.01, 0.1, 0.05, 0.8)), label="share of time")


def _update_rate(families: Sequence[Family]) -> Picture | None:
    parts = []
    for family in families:
        time = "t_cesaro" if family.by_size("t_mix").empty else "t_mix"  # A periodic chain has no t_mix.
        if len(times := family.by_size(time).mean()):
            parts.append((family, _by_size(f"1/{time}", 1 / times)))
    if not parts:
        return None
    data = _table(families, parts)
    caption = (
        "An unbiased update must wait for the chain to mix, so a learner can make at most 1/t_mix of them per step "
        "(the paper's Corollaries 2 and 3)."
    )
    panels = [partial(_draw_update_rates, data, _looks(families))]
    return Picture("update_rate", "How often can a learner make an unbiased update?", caption, data, panels)


def _draw_update_rates(data: pd.DataFrame, look_of: dict[str, Look], axes: Axes) -> None:
    for (name, measure), rows in data.groupby(["line", "measure"], sort=False):
        label = name + " (by the Cesàro time)" * (measure == "1/t_cesaro")
        draw_series(axes, rows["num_states"], rows, look_of[name], label)
    axes.set(xlabel="states |S|", ylabel="updates per step")
    _log_axes(axes)


def _draw_sizes(axes: Axes, rows: pd.DataFrame, x: str, labelled: bool = True) -> None:
    sizes = rows.groupby("num_states")
    for (states, curve), look in zip(sizes, ordered_looks(len(sizes)), strict=True):
        draw_series(axes, curve[x], curve, replace(look, nudge=0), f"|S| = {states:,}" * labelled)


def _estimate_error(families: Sequence[Family]) -> Picture | None:
    parts = []
    for family in families:
        if len(rows := family.details("estimate_errors")):
            errors = (rows["worst_error"] / rows["gain"]).groupby([rows["num_states"], rows["h"]]).mean()
            table = errors.index.to_frame(index=False).assign(measure="relative_error", value=errors.to_numpy())
            parts.append((family, with_markers(table, "num_states").assign(allowed=family.rows["rel_error"].iloc[0])))
    if not parts:
        return None
    data = _table(families, parts)
    panels = [partial(_draw_errors, rows) for _, rows in data.groupby("line", sort=False)]
    caption = (
        "The lines show how far the expected average reward over h steps is from the reward rate ρ, from the worst "
        "start and as a share of ρ. The thick level line is the error that is allowed. A line falls below it for good "
        "at t_ret."
    )
    title = "How wrong is an estimate of the reward rate from h steps?"
    return Picture("estimate_error", title, caption, data, panels, has_legend_in_each_panel=True)


def _draw_errors(rows: pd.DataFrame, axes: Axes) -> None:
    _draw_sizes(axes, rows, "h")
    axes.axhline(rows["allowed"].iloc[0], **REFERENCE)
    axes.set(title=wrapped(rows["line"].iloc[0], 32), xlabel="steps averaged, h", ylabel="error / ρ")
    _log_axes(axes)


def _improvement(families: Sequence[Family]) -> Picture | None:
    parts: dict[bytes, tuple[Family, pd.DataFrame]] = {}
    for family in families:
        if len(steps := family.details("improvement").query("repeat == 0")):
            rows = steps.melt(["num_states", "step"], list(_IMPROVEMENT), "measure", "value")
            falls = rows.groupby(["measure", "num_states"])["value"].diff() < -1e-10
            rows = rows.assign(has_fallen=falls & (rows["measure"] == "limiting"))
            rows = pd.concat(with_markers(own, "num_states") for _, own in rows.groupby("measure", sort=False))
            # The steps do not depend on the policy that was measured, so families that differ only in that share them.
            parts.setdefault(steps["limiting"].to_numpy().tobytes(), (family, rows))
    if not parts:
        return None
    data = _table(families, list(parts.values()))
    panels: list[Panel] = [partial(_draw_steps, rows) for _, rows in data.groupby(["line", "measure"], sort=False)]
    caption = (
        "Each step makes the policy greedy in values that are only partly backed up, as in the paper's Corollary 4. "
        "On the left are those transient values, and on the right is the policy's true long-run reward rate. Both are "
        "for the first seed."
    )
    caption += " A cross marks a step after which the reward rate was lower." * bool(data["has_fallen"].any())
    title = "Do greedy steps on a short horizon improve the policy?"
    return Picture("improvement", title, caption, data, panels, has_legend_in_each_panel=True)


def _draw_steps(rows: pd.DataFrame, axes: Axes) -> None:
    name, measure = rows.iloc[0][["line", "measure"]]
    _draw_sizes(axes, rows, "step", labelled=measure == "transient")
    falls = rows[rows["has_fallen"]]
    axes.plot(falls["step"], falls["value"], "x", color="black", markersize=6, zorder=3)
    axes.set(title=wrapped(name, 32), xlabel="greedy steps", ylabel=_IMPROVEMENT[measure])
