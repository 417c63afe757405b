"""The figures of a reinforce report: measures against the number of tasks, and each task's rate over training."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.kinds.reinforce.overview import Overview, Setting
from pmt_ray.report.drawing import Picture, label_log_axis, legend_below, new_figure, tick_only, wrapped
from pmt_ray.report.learning_figures import (
    MOST_HEAT_PANELS,
    ONSET_CAPTION,
    draw_means,
    heat_map,
    line_styles,
    mark_onset,
    numbered,
    spread,
)
from pmt_ray.report.over_seeds import DEFINITIONS, MEASURE_NAMES, tau_label
from pmt_ray.study.stored_run import Run

_MOST_PANELS = 6
_HEAT_MAPS = numbered("task_rates", 6)
NAMES = ("reward_rate", "forgetting", *_HEAT_MAPS)


def pictures(runs: Sequence[Run]) -> list[Picture | None]:
    overview = Overview(runs)
    return [rate_picture(overview), continual_picture(overview), *heat_maps(overview)]


def rate_picture(overview: Overview) -> Picture:
    settings = overview.drawn(_MOST_PANELS)
    columns = 2 if len(settings) == 4 else min(len(settings), 3)
    rows = math.ceil(len(settings) / columns)
    figure = new_figure(4.6 if rows == 1 else 3.4 * rows)
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for axes, setting in zip(panels, settings, strict=False):
        _draw_lines(axes, overview, setting, "reward_rate")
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
        "Bars are 95% intervals over seeds. Chance is the exact rate of random moves on the same goals. "
    )
    caption += ONSET_CAPTION + _left_out(overview, _MOST_PANELS)
    return Picture("reward_rate", "Reward rate after training (Figure 3)", caption, figure)


def continual_picture(overview: Overview) -> Picture | None:
    settings = overview.drawn(3)
    measures = [key for key in DEFINITIONS if any(setting.cells[key].notna().any() for setting in settings)]
    if not measures:
        return None
    alone, count = len(settings) == 1, len(measures)
    figure = new_figure(4.2 if alone else 3.25 * count)
    shape = (1, count) if alone else (count, len(settings))
    panels = figure.subplots(*shape, sharey=False if alone else "row", squeeze=False)
    for row, measure in zip(panels.reshape(count, -1), measures, strict=True):
        for axes, setting in zip(row, settings, strict=True):
            axes.axhline(0, color="0.35", linewidth=1)
            _draw_lines(axes, overview, setting, measure)
            axes.set_title(wrapped(setting.label, 110 // (count if alone else len(settings))))
        row[0].set_ylabel(MEASURE_NAMES[measure].capitalize())
    legend_below(figure, 6)
    caption = " ".join(DEFINITIONS[measure].format("rate") for measure in measures)
    caption += " Each is a mean over tasks. A hollow point lacks some seeds, which have no such measure."
    title = ", ".join(MEASURE_NAMES[measure] for measure in measures).capitalize()
    return Picture("forgetting", title, caption + _left_out(overview, 3), figure)


def _draw_lines(axes: Axes, overview: Overview, setting: Setting, measure: str) -> None:
    """A τ has the same colour in every panel."""
    for tau, style in zip(sorted(set(overview.cells["tau"])), line_styles(), strict=False):
        line = setting.cells[setting.cells["tau"] == tau].dropna(subset=measure).sort_values("num_tasks")
        if line.empty:
            continue
        x, means, is_partial = line["num_tasks"], line[measure], line[f"{measure}_count"] < line["repeats"]
        draw_means(axes, x, means, line[f"{measure}_margin"], is_partial, tau_label(tau), **style)
        for count, mean in zip(x, means, strict=True):
            if measure == "reward_rate" and overview.verdicts[setting.label, count].onset == tau:
                mark_onset(axes, count, mean, style["color"])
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
    counts = spread(sorted({count for count, _ in curves}), MOST_HEAT_PANELS)
    panels = {(f"|Z| = {count:,}", tau): curves[count, tau] for count, tau in sorted(curves) if count in counts}
    figure = heat_map(panels, "reward_rate", "Reward rate", (0, 1))
    caption = (
        "Exact rates for the first seed alone. Rows are the tracked tasks, in the order of their first visits. "
        "Red marks show which were being trained on."
    )
    return Picture(name, f"Each task over training: {setting.label}", caption, figure)
