"""The paper's Figures 4, 5 and 6: t_ret against the error, |Z| and τ, raw and over τ|Z|."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from pmt_ray.kinds.mixing.analysis.fits import FITTED_KEYS, RATES_CHANGE, Fit, exponent, fit_line
from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview, lines_along, varying_keys
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, new_figure, tick_only, wrapped
from pmt_ray.report.text_table import describe, setting, short_task_lists

_MOST_ROWS = 6
_MOST_LABELLED_VALUES = 8
_LETTERS_ALONG_AN_AXIS = 30
# An open bar runs to this many times the highest value in its panel.
_OPEN_BARS_REACH = 1.5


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
TRAINING = Sweep("trained_steps", "training", "Mixing time along training", "steps of training", False)


@dataclass(frozen=True)
class _Line:
    name: str
    cells: pd.DataFrame
    fit: Fit | None

    @property
    def label(self) -> str:
        # A list of tasks comes early in a name, and must not crowd out the settings that tell lines apart.
        name = wrapped(self.name, 26, most_lines=6)
        if not self.fit:
            return name
        note = f"\n{RATES_CHANGE} with τ" * self.fit.rates_change
        return f"{name}\nk = {exponent(self.fit.law.k, *self.fit.law.interval)}{note}"


def scaling_pictures(overview: Overview) -> list[Picture]:
    cells = overview.cells.dropna(subset="t_ret")
    swept = [sweep for sweep in SWEEPS if cells[sweep.key].nunique() > 1]
    # With none of them swept, policies or runs can still be compared at their one error.
    shown = swept or [sweep for sweep in SWEEPS if sweep.key in ERROR_KEYS and cells[sweep.key].notna().any()]
    pictures = [_picture(overview, sweep, cells.dropna(subset=sweep.key)) for sweep in shown]
    checkpoints = _by_training_run(cells)
    is_along_training = (checkpoints.groupby("policy")["trained_steps"].nunique() > 1).any()
    return pictures + ([_picture(overview, TRAINING, checkpoints)] if is_along_training else [])


def _by_training_run(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells of checkpoints, where those whose names differ only in their step count as one policy."""
    checkpoints = cells[cells["policy"].str.startswith(("sb3:", "rllib:")) & cells["trained_steps"].notna()]
    return checkpoints.assign(policy=list(map(_without_step, checkpoints["policy"], checkpoints["trained_steps"])))


def _without_step(policy: str, steps: float) -> str:
    """Of the numbers in a checkpoint's own name, that is the one that equals its steps, or else the last."""
    numbers = list(re.finditer(r"\d+(?=[^/]*/?$)", policy))
    counts = [number for number in numbers if int(number[0]) == steps] or numbers
    return f"{policy[: counts[-1].start()]}*{policy[counts[-1].end() :]}" if counts else policy


def _picture(overview: Overview, sweep: Sweep, cells: pd.DataFrame) -> Picture:
    short_lists = short_task_lists(cells["tasks"])
    named = lines_along(sweep.key, cells.replace({"tasks": short_lists}))
    lines = [
        _Line(name, line, fit_line(overview, sweep.key, line) if sweep.key in FITTED_KEYS else None)
        for name, line in named[: _MOST_ROWS * len(COLOURS)]
    ]
    rows = [lines[at : at + len(COLOURS)] for at in range(0, len(lines), len(COLOURS))]
    legend_inches = max(sum(0.1 + 0.16 * len(line.label.splitlines()) for line in row) for row in rows)
    figure = new_figure(max(3.7, legend_inches + 0.5) * len(rows))
    for row, (raw, normalised) in zip(rows, figure.subplots(len(rows), 2, squeeze=False), strict=True):
        _panel(raw, sweep, [line.cells for line in row], normalise=False)
        handles = _panel(normalised, sweep, [line.cells for line in row], normalise=True)
        normalised.legend(handles, [line.label for line in row], loc="upper left", bbox_to_anchor=(1, 1))
        _draw_fits(raw, sweep.key, row)

    unnamed = {sweep.key, *varying_keys(cells)}
    fixed = [key for key in ("tau", "num_tasks", *ERROR_KEYS, "method") if key not in unnamed]
    figure.suptitle(describe(cells.iloc[0], fixed), fontsize="medium")
    caption = "Points are means over seeds. "
    if (has_interval := _has_own_interval(cells)).all():
        caption += "Bars are 95% intervals."
    else:
        caption += "Bars run from the lowest seed to the highest"
        caption += ", or are 95% intervals where resampled seeds share their tasks." if has_interval.any() else "."
    if np.isinf(cells["t_ret_high"]).any():
        caption += " A bar that ends in an arrow has no upper end."
    if sweep.key in FITTED_KEYS:
        caption += " Dashed lines are fitted power laws, with the exponent k and its 95% interval."
    if cells["short_horizon"].any():
        caption += " Hollow points have a short horizon, and may read low."
    if short_lists and any("tasks = all" in line.name for line in lines):
        caption += f" “All” tasks are {next(iter(short_lists))}."
    if len(lines) < len(named):
        caption += f" The first {len(lines)} of {len(named)} lines are drawn; the table has them all."
    return Picture(sweep.name, sweep.title, caption, figure)


def _has_own_interval(cells: pd.DataFrame) -> pd.Series:
    """Elsewhere the interval rests on a few seeds, and is often too wide to draw."""
    return (cells["method"] == "resampled") & ~cells["subsets_differ"]


def _bars(line: pd.DataFrame, normalise: bool) -> pd.DataFrame:
    has_interval = _has_own_interval(line)
    least = line["t_ret_low"].where(has_interval, line["t_ret_least"])
    most = line["t_ret_high"].where(has_interval | np.isinf(line["t_ret_high"]), line["t_ret_most"])
    bars = pd.DataFrame({"mean": line["t_ret"], "least": least, "most": most})
    return bars.div(line["tau"] * line["num_tasks"], axis=0) if normalise else bars


def _draw_fits(axes: Axes, key: str, lines: list[_Line]) -> None:
    for line, colour in zip(lines, COLOURS, strict=False):
        if line.fit:
            x = np.geomspace(line.cells[key].min(), line.cells[key].max(), 30)
            axes.plot(x, line.fit.law.at(x), "--", color=colour, linewidth=1)


def _panel(axes: Axes, sweep: Sweep, lines: list[pd.DataFrame], normalise: bool) -> list[Any]:
    handles, all_bars = [], [_bars(line, normalise) for line in lines]
    top = _OPEN_BARS_REACH * pd.concat(all_bars).replace(np.inf, np.nan).max(axis=None)
    for line, bars, colour in zip(lines, all_bars, COLOURS, strict=False):
        x, short, is_open = line[sweep.key], line["short_horizon"], np.isinf(bars["most"])
        mean, least, most = bars["mean"], bars["least"], bars["most"].mask(is_open, top)
        # Joining the points would hide a fit that passes through them.
        handles += axes.plot(x, mean, "o" if sweep.key in FITTED_KEYS and not normalise else "o-", color=colour)
        axes.plot(x[short], mean[short], "o", color=colour, markerfacecolor="white")
        axes.vlines(x, least, most, color=colour, alpha=0.6)
        axes.fill_between(x, least, most, color=colour, alpha=0.12, linewidth=0)
        if is_open.any():
            axes.plot(x[is_open], most[is_open], "^", color=colour, alpha=0.6)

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
        tick_only(axes, values, _labels_with_room(sweep, values))
    return handles


def _labels_with_room(sweep: Sweep, values: list[float]) -> list[str]:
    """A label that would touch the one before it is left out."""
    places = np.log(values) if sweep.logarithmic else np.array(values)
    half_a_letter = np.ptp(places) / _LETTERS_ALONG_AN_AXIS / 2
    labels, taken_up_to = [], -np.inf
    for value, place in zip(values, places, strict=True):
        label = setting(sweep.key, value)
        reach = (len(label) + 1) * half_a_letter
        has_room = place - reach >= taken_up_to
        labels.append(label if has_room else "")
        taken_up_to = place + reach if has_room else taken_up_to
    return labels
