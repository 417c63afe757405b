"""A learner report's figures: measures against τ, each task over training, and t_ret along training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.envs.switcher import Rules, Timetable
from pmt_ray.kinds.learner.keys import seeds_of
from pmt_ray.kinds.learner.overview import HORIZONS, Line, Overview, label_of, with_log_t_ret
from pmt_ray.mixing.intervals import interval, margin_of_mean
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, legend_below, new_panels, tick_only, wrapped
from pmt_ray.report.learning_figures import (
    MOST_HEAT_PANELS,
    ONSET_CAPTION,
    draw_means,
    heat_map,
    label_steps,
    line_styles,
    mark_onset,
    numbered,
    spread,
)
from pmt_ray.report.over_seeds import CELL, DEFINITIONS, MEASURE_NAMES, joined, tau_label
from pmt_ray.report.text_table import describe, setting
from pmt_ray.study.stored_run import Run

_MOST_SHEETS = 6
_MOST_LINES = len(COLOURS)  # on a sheet
_AGAINST_TAU, _HEAT_MAPS, _T_RET = (numbered(name, _MOST_SHEETS) for name in ("against_tau", "task_rates", "t_ret"))
NAMES = (*_AGAINST_TAU, *_HEAT_MAPS, *_T_RET)
_UNIT_KEYS = ["tasks", "reward", "judged_by"]  # Scores under different values of these have no axis in common.
_DASHES = dict(zip(HORIZONS, ("--", ":", "-."), strict=True))


@dataclass(frozen=True)
class Sheet:
    """Lines that are drawn together, each with the label that tells it from the others here."""

    lines: list[tuple[str, Line]]
    subtitle: str
    score: str

    @property
    def taus(self) -> list[int]:
        return sorted({tau for _, line in self.lines for tau in line.cells["tau"]})


def sheets_of(overview: Overview) -> list[Sheet]:
    firsts = pd.concat([line.cells[:1] for line in overview.lines], ignore_index=True)
    parts = [
        alike.iloc[places]
        for _, alike in firsts.groupby(_UNIT_KEYS, sort=False, dropna=False)
        for places in np.array_split(np.arange(len(alike)), math.ceil(len(alike) / _MOST_LINES))
    ][:_MOST_SHEETS]
    sheets = []
    for number, part in enumerate(parts, 1):
        own = [key for key in overview.keys if part[key].nunique(dropna=False) > 1]
        shared = describe(part.iloc[0], [key for key in overview.keys if key not in own])
        subtitle = f" ({number} of {len(parts)})" * (len(parts) > 1) + (f": {shared}" if shared else "")
        lines = [(label_of(cell, own), overview.lines[at]) for at, cell in part.iterrows()]
        sheets.append(Sheet(lines, subtitle, part["judged_by"].iloc[0]))
    return sheets


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    overview = Overview(runs)
    sheets = sheets_of(overview)
    checkpoints = joined(overview.runs, "checkpoints")
    yield from map(against_tau, _AGAINST_TAU, sheets)
    for names, draw in ((_HEAT_MAPS, tasks_over_training), (_T_RET, t_ret_along_training)):
        for name, sheet in zip(names, sheets, strict=False):
            yield draw(name, sheet, checkpoints) if len(checkpoints) else None


def against_tau(name: str, sheet: Sheet) -> Picture | None:
    if all(line.cells["score"].isna().all() for _, line in sheet.lines):
        return None
    score, taus = MEASURE_NAMES[sheet.score], sheet.taus
    titles = {
        "score": f"{score.capitalize()} over all tasks, after training",
        "online_reward_rate": "Reward rate while training",
        "forgetting": "Forgetting",
        "myopic_gap": "Myopic gap",
    }
    shown = [key for key in titles if any(line.cells[key].notna().any() for _, line in sheet.lines)]
    figure, panels = new_panels(len(shown), 2, 3.3, 0.3 + 0.2 * math.ceil(len(sheet.lines) / 3))
    for axes, measure in zip(panels, shown, strict=True):
        if measure in DEFINITIONS:
            axes.axhline(0, color="0.35", linewidth=1)
        if measure == "online_reward_rate" and sheet.score == "reward_rate":
            axes.sharey(panels[0])
        _draw_against_tau(axes, sheet, measure)
        unit = "reward rate" if measure == "online_reward_rate" else score
        axes.set(title=titles[measure], xlabel="Steps in a visit, τ", ylabel=unit.capitalize())
        axes.set_xlim(-0.5, len(taus) - 0.5)
        places = spread(range(len(taus)), 6)
        tick_only(axes, places, [setting("tau", taus[place]) for place in places])
        axes.ticklabel_format(axis="y", useOffset=False)
    legend_below(figure, 3)
    parts = [f"Bars are 95% intervals over seeds, and the values of τ are spaced evenly. {ONSET_CAPTION}"]
    parts += [DEFINITIONS[measure].format(score) for measure in shown if measure in DEFINITIONS]
    parts.append("A hollow point lacks some seeds, and a cross on the axis stands for a cell whose seeds all diverged.")
    return Picture(name, f"{score.capitalize()} against τ{sheet.subtitle}", " ".join(parts), figure)


def _draw_against_tau(axes: Axes, sheet: Sheet, measure: str) -> None:
    count = len(sheet.lines)
    shifts = (np.arange(count) - (count - 1) / 2) * 0.035  # so that bars do not hide each other
    for (label, line), shift, style in zip(sheet.lines, shifts, line_styles(), strict=False):
        cells = line.cells.set_index("tau")
        x = pd.Series(np.searchsorted(sheet.taus, cells.index) + shift, cells.index)
        is_partial = cells[f"{measure}_count"] < cells["repeats"]
        # matplotlib leaves a label that starts with an underscore out of the legend.
        label = f" {label}" if label.startswith("_") else label
        draw_means(axes, x, cells[measure], cells[f"{measure}_margin"], is_partial, label, **style)
        if len(lost := x[cells["diverged"] == cells["repeats"]]):
            on_axis = axes.get_xaxis_transform()
            axes.plot(lost, [0] * len(lost), "x", color=style["color"], transform=on_axis, clip_on=False, zorder=3)
        if measure == "score" and (onset := line.verdict.onset):
            mark_onset(axes, x[onset], cells["score"][onset], style["color"])


def tasks_over_training(name: str, sheet: Sheet, checkpoints: pd.DataFrame) -> Picture | None:
    curves: dict[tuple[str, int], pd.DataFrame] = {}
    for label, line in sheet.lines:
        losses = line.rows.groupby("repeat")["diverged"].agg(["size", "sum"])
        repeat = losses.sort_values(["size", "sum"], ascending=[False, True], kind="stable").index[0]
        cells = line.rows[line.rows["repeat"] == repeat]
        row = f"{wrapped(label, 18)}\nrepeat {repeat}"
        while any(row == taken for taken, _ in curves):  # Long labels may be cut short alike.
            row += " "
        for _, cell in cells.iterrows():
            table = checkpoints.merge(cells.loc[[cell.name], [*CELL, "repeat"]])
            if table["step"].nunique() > 1:
                curves[row, cell["tau"]] = table.assign(visit_steps=_visit_steps(cell, table["step"]))
    if not curves:
        return None
    scores = pd.concat(table.loc[table["checkpoint"] > 0, sheet.score] for table in curves.values())
    if (scores := scores[np.isfinite(scores)]).empty:
        return None
    score = MEASURE_NAMES[sheet.score]
    figure = heat_map(curves, sheet.score, score.capitalize(), (scores.min(), scores.max()))
    caption = (
        f"Each task's {score} at each checkpoint, for one seed of each agent: the first of those that diverged least "
        "often. If it diverged, its panel ends there, or is left out if that was before the first checkpoint. A red "
        "mark shows the visit in which a checkpoint fell. Visits between checkpoints have none."
    )
    if len(sheet.taus) > MOST_HEAT_PANELS:
        caption += f" Only {MOST_HEAT_PANELS} of the {len(sheet.taus)} values of τ are shown."
    return Picture(name, f"Each task over training{sheet.subtitle}", caption, figure)


def _visit_steps(cell: pd.Series, steps: pd.Series) -> "int | pd.Series":
    """The most that the visit under way can have lasted at each of `steps`. Both count all of the environments."""
    tau, count = cell["tau"], cell["n_envs"]
    if not tau or cell["visit_length"] == "fixed":
        return tau * count
    rules = Rules(tau, cell["switching"], cell["on_return"], None, math.ceil(cell["steps"] / count), "geometric")
    _, schedule_seed = seeds_of(int(cell["seed"]), int(cell["repeat"]))
    ends = count * Timetable(rules, schedule_seed).ends_before(math.ceil(steps.max() / count))
    return steps - np.append(0, ends)[np.searchsorted(ends, steps)]


def t_ret_along_training(name: str, sheet: Sheet, checkpoints: pd.DataFrame) -> Picture | None:
    times = with_log_t_ret(checkpoints.drop_duplicates([*CELL, "repeat", "checkpoint"]))
    tables = [times.merge(line.cells[[*CELL, "tau", "repeats"]]) for _, line in sheet.lines]
    if all(table["log_t_ret"].isna().all() for table in tables):
        return None
    styles = dict(zip(spread(sheet.taus, len(COLOURS)), line_styles(), strict=False))
    across = 2 if len(tables) in (2, 4) else 3
    figure, panels = new_panels(len(tables), across, 3.6 if len(tables) < 3 else 2.9, 0.6)
    for axes, (label, line), table in zip(panels, sheet.lines, tables, strict=True):
        axes.set(yscale="log", xlabel="Training steps", title=wrapped(label, 100 // across))
        axes.sharey(panels[0])
        for tau, own in table[table["tau"].isin(styles)].groupby("tau"):
            _draw_t_ret(axes, own, tau_label(tau), styles[tau])
        _draw_horizons(axes, line.cells[line.cells["tau"].isin(styles)], styles)
        last_step = max([line.cells["steps"].max(), *table["step"]])
        axes.set_xlim(-0.03 * last_step, 1.03 * last_step)
        label_steps(axes, 4)
    for axes in panels[::across]:
        axes.set_ylabel("t_ret, in steps of one environment")
    _limit_to_the_points(panels)
    label_log_axis(panels[0].yaxis)
    legend_below(figure, 6)
    caption = (
        "The return mixing time of the policy at each checkpoint, were it frozen and its tasks switched at the "
        "cell's τ. Points are geometric means over seeds, and bars are 95% intervals, which may run off the panel. A "
        "hollow point lacks seeds that had diverged or have no t_ret there. Level lines are the learner's own "
        "horizons, in the colour of a τ if they hold only for some. Where t_ret is above them, the learner looks at "
        "fewer steps than its rewards need to settle to their long-run rate."
    )
    if len(styles) < len(sheet.taus):
        caption += f" Only {len(styles)} of the {len(sheet.taus)} values of τ are shown."
    if any(np.isinf(line.cells["discount_horizon"]).any() for _, line in sheet.lines):
        caption += " Where γ is 1, its horizon is infinite, and has no line."
    return Picture(name, f"t_ret along training{sheet.subtitle}", caption, figure)


def _draw_t_ret(axes: Axes, times: pd.DataFrame, label: str, style: dict[str, str]) -> None:
    points = times.groupby("checkpoint")
    logs = points["log_t_ret"]
    means, margins = np.exp(logs.mean()), margin_of_mean(logs)
    lows, highs = interval(means, margins, margins)
    is_partial = logs.count() < points["repeats"].first()
    draw_means(axes, points["step"].mean(), means, [means - lows, highs - means], is_partial, label, **style)


def _limit_to_the_points(panels: list[Axes]) -> None:
    """The interval of two seeds can span ten decades, and would flatten every line."""
    drawn = [line for axes in panels for line in axes.lines if line.get_linestyle() != "None"]
    heights = np.concatenate([np.asarray(line.get_ydata(), float) for line in drawn])
    low, high = panels[0].get_ylim()
    panels[0].set_ylim(max(low, np.nanmin(heights) / 10), min(high, np.nanmax(heights) * 10))


def _draw_horizons(axes: Axes, cells: pd.DataFrame, styles: dict[int, dict[str, str]]) -> None:
    for key, name in HORIZONS.items():
        known = cells[np.isfinite(cells[key]) & (cells[key] > 0)]
        if len(known):
            axes.plot([], [], color="0.3", linestyle=_DASHES[key], linewidth=1.2, label=name)
        for steps, own in known.groupby(key):
            colour = "0.3" if len(own) == len(cells) else styles[own["tau"].iloc[0]]["color"]
            axes.axhline(steps, color=colour, linestyle=_DASHES[key], linewidth=1.2, gid=key)
