"""A learner report's figures: measures against τ, and each task over training."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.envs.switcher import Rules, Timetable
from pmt_ray.kinds.learner.keys import seeds_of
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.kinds.learner.sheets import MOST_SHEETS, Sheet, sheets_of
from pmt_ray.kinds.learner.t_ret_picture import t_ret_along_training
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.heat_maps import MOST_HEAT_PANELS, heat_cells, heat_picture
from pmt_ray.report.labels import tick_only, wrapped
from pmt_ray.report.learning_figures import ONSET_CAPTION, draw_means, means_of, numbered, spread
from pmt_ray.report.over_seeds import CELL, DEFINITIONS, MEASURE_NAMES, joined
from pmt_ray.report.series import CUT_BARS, View, include, is_cut, looks, view_of
from pmt_ray.report.text_table import setting
from pmt_ray.study.stored_run import Run

__all__ = ["NAMES", "pictures", "sheets_of"]

_AGAINST_TAU, _HEAT_MAPS, _T_RET = (numbered(name, MOST_SHEETS) for name in ("against_tau", "task_rates", "t_ret"))
NAMES = (*_AGAINST_TAU, *_HEAT_MAPS, *_T_RET)
_PANEL_TITLES = {
    "score": "After training, over all tasks",
    "online_reward_rate": "While training",
    "forgetting": "Forgetting",
    "myopic_gap": "Myopic gap",
}
_MOST_LABELLED_TAUS, _MOST_LEVEL_LABELS = 9, 4


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    overview = Overview(runs)
    sheets = sheets_of(overview)
    checkpoints = joined(overview.runs, "checkpoints")
    yield from map(against_tau, _AGAINST_TAU, sheets)
    for names, draw in ((_HEAT_MAPS, tasks_over_training), (_T_RET, t_ret_along_training)):
        for name, sheet in zip(names, sheets, strict=False):
            yield draw(name, sheet, checkpoints) if len(checkpoints) else None


def against_tau(name: str, sheet: Sheet) -> Picture | None:
    shown = [key for key in _PANEL_TITLES if any(line.cells[key].notna().any() for _, line in sheet.lines)]
    if "score" not in shown:
        return None
    tables = {measure: _means(sheet, measure) for measure in shown}
    views = {measure: view_of(rows) for measure, rows in tables.items()}
    if sheet.score == "reward_rate" and "online_reward_rate" in shown:
        both = ("score", "online_reward_rate")
        views |= dict.fromkeys(both, view_of(pd.concat(tables[measure] for measure in both)))
    panels = [partial(_draw_against_tau, sheet, measure, tables[measure], views[measure]) for measure in shown]
    data = pd.concat(tables.values(), ignore_index=True)

    score = MEASURE_NAMES[sheet.score]
    parts = ["Points are means over seeds, and bars are 95% intervals. The values of τ are spaced evenly."]
    parts += [CUT_BARS] * any(is_cut(tables[measure], views[measure]) for measure in shown)
    parts += [ONSET_CAPTION] * bool(data["is_onset"].any())
    parts += [DEFINITIONS[measure].format(score) for measure in shown if measure in DEFINITIONS]
    parts += ["A hollow point lacks some seeds."] * bool((data["lacks_seeds"] & data["value"].notna()).any())
    parts += ["A marker that is crossed out on the axis means that all seeds diverged."] * bool(data["diverged"].any())
    title = f"How does the {score} depend on the duration of a task?{sheet.subtitle}"
    return Picture(name, title, " ".join(parts), data, panels, Layout(row_inches=2.6))


def _means(sheet: Sheet, measure: str) -> pd.DataFrame:
    tables = []
    for label, line in sheet.lines:
        cells = line.cells.assign(line=label)
        rows = means_of(cells, [*sheet.keys, "line"], measure).assign(diverged=cells["diverged"] == cells["repeats"])
        if measure == "score":
            rows = rows.assign(measure=sheet.score, is_onset=rows["tau"] == (line.verdict.onset or -1))
        tables.append(rows)
    return pd.concat(tables, ignore_index=True)


def _draw_against_tau(sheet: Sheet, measure: str, data: pd.DataFrame, view: View, axes: Axes) -> None:
    taus = sheet.taus
    if measure in DEFINITIONS:
        axes.axhline(0, color="0.35", linewidth=1)
    for (label, _), look in zip(sheet.lines, looks(len(sheet.lines), at_one_x=len(taus) == 1), strict=True):
        rows = data[data["line"] == label]
        x = np.searchsorted(taus, rows["tau"])
        draw_means(axes, x, rows, look, label, view)
        if len(lost := x[rows["diverged"]]):
            on_axis: dict[str, Any] = {"transform": look.nudged(axes, axes.get_xaxis_transform()), "clip_on": False}
            for mark in (look.point, {"marker": "x", "markersize": 10, "color": "black"}):
                axes.plot(lost, [0] * len(lost), linestyle="", zorder=3, **on_axis, **mark)
    include(axes, view)
    unit = "reward rate" if measure == "online_reward_rate" else MEASURE_NAMES[sheet.score]
    axes.set(title=_PANEL_TITLES[measure], xlabel="task duration τ (steps)", ylabel=unit, xlim=(-0.4, len(taus) - 0.6))
    labelled = spread(taus, _MOST_LABELLED_TAUS)
    tick_only(axes.xaxis, range(len(taus)), [setting("tau", tau) * (tau in labelled) for tau in taus])
    if len(taus) > _MOST_LEVEL_LABELS:
        for text in axes.get_xticklabels():
            text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def tasks_over_training(name: str, sheet: Sheet, checkpoints: pd.DataFrame) -> Picture | None:
    tables: dict[tuple[str, int], pd.DataFrame] = {}
    for label, line in sheet.lines:
        losses = line.rows.groupby("repeat")["diverged"].agg(["size", "sum"])
        repeat = losses.sort_values(["size", "sum"], ascending=[False, True], kind="stable").index[0]
        cells = line.rows[line.rows["repeat"] == repeat]
        row = f"{wrapped(label, 14, most_lines=4)}\nrepeat {repeat}"
        while any(row == taken for taken, _ in tables):  # Long labels may be cut short alike.
            row += " "
        for _, cell in cells.iterrows():
            curves = checkpoints.merge(cells.loc[[cell.name], [*CELL, "repeat"]])
            if curves["step"].nunique() > 1:
                curves["visit_steps"] = _visit_steps(cell, curves["step"])
                settings = line.cells.merge(curves[CELL][:1])[sheet.keys].assign(line=label, repeat=repeat)
                tables[row, cell["tau"]] = settings.merge(heat_cells(curves, sheet.score, cell["tau"] != 0), "cross")
    if not tables:
        return None
    scores = pd.concat(table["value"] for table in tables.values())
    if (scores := scores[np.isfinite(scores)]).empty:
        return None
    caption = (
        f"The shades show each task's {MEASURE_NAMES[sheet.score]} at each checkpoint, and lighter is higher. A line "
        "across a task marks the visit in which a checkpoint fell, so visits between checkpoints have no mark. Each "
        "agent is shown by one seed, the first of those that diverged least often. If that seed diverged, its panel "
        "ends there, or is left out if that was before the first checkpoint."
    )
    if len(sheet.taus) > MOST_HEAT_PANELS:
        caption += f" Only {MOST_HEAT_PANELS} of the {len(sheet.taus)} values of τ are shown."
    title = f"How does each task fare over training?{sheet.subtitle}"
    return heat_picture(name, title, caption, tables, (scores.min(), scores.max()))


def _visit_steps(cell: pd.Series, steps: pd.Series) -> "int | pd.Series":
    """The most that the visit under way can have lasted at each of `steps`. Both count all of the environments."""
    tau, count = cell["tau"], cell["n_envs"]
    if not tau or cell["visit_length"] == "fixed":
        return tau * count
    rules = Rules(tau, cell["switching"], cell["on_return"], None, math.ceil(cell["steps"] / count), "geometric")
    _, schedule_seed = seeds_of(int(cell["seed"]), int(cell["repeat"]))
    ends = count * Timetable(rules, schedule_seed).ends_before(math.ceil(steps.max() / count))
    return steps - np.append(0, ends)[np.searchsorted(ends, steps)]
