"""The figures of a reinforce report: measures against the number of tasks, and each task's rate over training."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.kinds.reinforce.overview import AXES, Overview, Setting
from pmt_ray.report.drawing import Layout, Panel, Picture
from pmt_ray.report.heat_maps import MOST_HEAT_PANELS, heat_cells, heat_picture
from pmt_ray.report.labels import label_log_axis, tick_only, wrapped
from pmt_ray.report.learning_figures import ONSET_CAPTION, draw_means, means_of, numbered, spread
from pmt_ray.report.over_seeds import DEFINITIONS, MEASURE_NAMES, tau_label
from pmt_ray.report.series import CUT_BARS, NUDGED, REFERENCE, View, include, is_cut, ordered_looks, view_of
from pmt_ray.study.stored_run import Run

_MOST_PANELS, _MOST_ACROSS, _MOST_LABELLED_COUNTS = 6, 3, 5
_HEAT_MAPS = numbered("task_rates", 6)
NAMES = ("reward_rate", "forgetting", *_HEAT_MAPS)
# A step pays 0 or 1. The other measures are differences of two rates.
_RATES, _DIFFERENCES = (0, 1), (-1, 1)


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    overview = Overview(runs)
    yield rate_picture(overview)
    yield continual_picture(overview)
    yield from heat_maps(overview)


def rate_picture(overview: Overview) -> Picture:
    settings = overview.drawn(_MOST_PANELS)
    tables = [_rates(overview, setting) for setting in settings]
    data = pd.concat(tables, ignore_index=True)
    view, across = view_of(data, _RATES), min(len(settings), 2)
    panels = [
        partial(_draw, overview, rows, "reward_rate", view, wrapped(setting.label, 64 // across))
        for setting, rows in zip(settings, tables, strict=True)
    ]
    parts = [
        "Each point is the long-run reward rate of the final policy, averaged over all tasks, visited or not, and over "
        "seeds. Bars are 95% intervals over seeds. Chance is the exact rate of random moves on the same goals."
    ]
    parts += [NUDGED] * (data["tau"].nunique() > 1)
    parts += [CUT_BARS] * is_cut(data, view) + [ONSET_CAPTION] * bool(data["is_onset"].any())
    caption = " ".join(parts) + _left_out(overview, _MOST_PANELS)
    title = "How does the reward rate after training depend on the number of tasks? (Figure 3)"
    return Picture("reward_rate", title, caption, data, panels, Layout(across, 3.4 if across == 1 else 2.9))


def _keys(overview: Overview) -> list[str]:
    return list(dict.fromkeys(["learner", *overview.keys]))


def _means(overview: Overview, setting: Setting, measure: str) -> pd.DataFrame:
    cells = setting.cells.dropna(subset=measure).sort_values(["tau", "num_tasks"])
    return means_of(cells, [*_keys(overview), *AXES], measure)


def _rates(overview: Overview, setting: Setting) -> pd.DataFrame:
    rates = _means(overview, setting, "reward_rate")
    onsets = [overview.verdicts[setting.label, count].onset or -1 for count in rates["num_tasks"]]
    by_count = setting.cells.groupby("num_tasks")
    chance = by_count[_keys(overview)].first().assign(measure="chance_rate", value=by_count["chance_rate"].mean())
    chance = chance.reset_index().assign(lacks_seeds=False, is_onset=False)
    return pd.concat([rates.assign(is_onset=rates["tau"] == onsets).astype({"tau": "Int64"}), chance])


def continual_picture(overview: Overview) -> Picture | None:
    settings = overview.drawn(_MOST_ACROSS)
    measures = [key for key in DEFINITIONS if any(setting.cells[key].notna().any() for setting in settings)]
    if not measures:
        return None
    across, has_cut_bars = max(len(settings), 2), False
    tables: list[pd.DataFrame] = []
    panels: list[Panel] = []
    for measure in measures:
        row = [_means(overview, setting, measure) for setting in settings]
        view = view_of(together := pd.concat(row), _DIFFERENCES)
        has_cut_bars |= is_cut(together, view)
        tables.append(together)
        for setting, rows in zip(settings, row, strict=True):
            title = wrapped(setting.label, 64 // across) * (len(overview.settings) > 1)
            panels.append(partial(_draw, overview, rows, measure, view, title))
    data = pd.concat(tables, ignore_index=True)
    parts = [DEFINITIONS[measure].format("rate") for measure in measures]
    parts.append("Points are means over tasks and seeds, and bars are 95% intervals over seeds.")
    parts += [CUT_BARS] * has_cut_bars
    parts += ["A hollow point lacks some seeds, which have no such measure."] * bool(data["lacks_seeds"].any())
    caption = " ".join(parts) + _left_out(overview, _MOST_ACROSS)
    title = "What does training on one task do to the others?"
    return Picture("forgetting", title, caption, data, panels, Layout(across, 2.3))


def _draw(overview: Overview, rows: pd.DataFrame, measure: str, view: View, title: str, axes: Axes) -> None:
    """A τ has the same look in every panel."""
    taus, counts = (sorted(set(overview.cells[key])) for key in ("tau", "num_tasks"))
    axes.set(xscale="log", xlabel="number of tasks |Z|", ylabel=MEASURE_NAMES[measure], title=title)
    look_of = dict(zip(taus, ordered_looks(len(taus), at_one_x=len(counts) == 1), strict=True))
    for tau, line in rows[rows["measure"] == measure].groupby("tau"):
        draw_means(axes, line["num_tasks"], line, look_of[tau], tau_label(tau), view)
    if measure == "reward_rate":
        chance = rows[rows["measure"] == "chance_rate"]
        lone = {"marker": "_", "markersize": 30, "markeredgewidth": REFERENCE["linewidth"]} if len(chance) == 1 else {}
        axes.plot(chance["num_tasks"], chance["value"], label="chance", **REFERENCE | lone)
    else:
        axes.axhline(0, color="0.35", linewidth=1)
    include(axes, view)
    margin = max(1.4, (counts[-1] / counts[0]) ** 0.08)
    axes.set_xlim(counts[0] / margin, counts[-1] * margin)
    if len(counts) <= _MOST_LABELLED_COUNTS:
        tick_only(axes.xaxis, counts, [f"{count:,}" for count in counts])
    else:
        label_log_axis(axes.xaxis)


def _left_out(overview: Overview, most: int) -> str:
    count = len(overview.settings)
    return f" Of {count} settings, these {most} have the highest mean reward rate." if count > most else ""


def heat_maps(overview: Overview) -> Iterator[Picture]:
    caption = (
        "The shades show each task's exact reward rate for the first seed, and lighter is higher. Within a panel, the "
        "rows are the tracked tasks in the order of their first visits. A line across a task marks when it was being "
        "trained on."
    )
    for name, setting in zip(_HEAT_MAPS, overview.drawn(len(_HEAT_MAPS)), strict=False):
        tables = {}
        for _, cell in setting.cells.sort_values(AXES).iterrows():
            curves = overview.runs[cell["run"]].tables["curves"]
            if (curves := curves[curves["cell"] == cell["cell"]])["step"].nunique() > 1:
                cells = heat_cells(curves, "reward_rate", marked=cell["tau"] != 0)
                settings = pd.DataFrame([cell[[*_keys(overview), *AXES]]])
                tables[cell["num_tasks"], cell["tau"]] = settings.merge(cells, "cross")
        if counts := spread(sorted({count for count, _ in tables}), MOST_HEAT_PANELS):
            shown = {(f"|Z| = {count:,}", tau): table for (count, tau), table in tables.items() if count in counts}
            yield heat_picture(
                name, f"How does each task fare over training? ({setting.label})", caption, shown, _RATES
            )
