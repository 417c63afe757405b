"""The paper's Figures 4, 5 and 6: t_ret against the error, |Z| and τ, raw and over τ|Z|."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from pmt_ray.kinds.mixing.analysis.fits import FITTED_KEYS, RATES_CHANGE, Fit, exponent, fit_line
from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview, lines_along, varying_keys
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.labels import in_thousands, label_log_axis, label_steps, tick_only
from pmt_ray.report.series import NUDGED, Look, draw_series, include, log_log, looks
from pmt_ray.report.text_table import describe, setting, spelt_out

_MOST_ROWS, _LINES_IN_A_ROW = 6, 8
_MOST_LABELLED_VALUES = 8
_LETTERS_ALONG_AN_AXIS = 26
# An open bar runs to this many times the highest value in its panel.
_OPEN_BARS_REACH = 1.5
_MEASURES = {"t_ret": "t_ret (steps)", "t_ret_normalized": "t_ret / τ|Z|"}
_INTERVAL, _RANGE = "95% interval", "range of seeds"


@dataclass(frozen=True)
class Sweep:
    key: str
    name: str
    title: str
    axis_label: str
    logarithmic: bool = True


SWEEPS = (
    Sweep("rel_error", "rel_error", "How does t_ret depend on the relative error? (Figure 4)", "relative error ε/|ρ|"),
    Sweep("absolute_error", "epsilon", "How does t_ret depend on the error ε? (Figure 4)", "ε (reward per step)"),
    Sweep("num_tasks", "num_tasks", "How does t_ret grow with the number of tasks? (Figure 5)", "number of tasks |Z|"),
    Sweep("tau", "tau", "How does t_ret grow with the duration of a task? (Figure 6)", "task duration τ (steps)"),
)
TRAINING = Sweep("trained_steps", "training", "How does t_ret change with training?", "steps of training", False)


def scaling_pictures(overview: Overview) -> list[Picture]:
    cells = overview.cells.dropna(subset="t_ret")
    swept = [sweep for sweep in SWEEPS if cells[sweep.key].nunique() > 1]
    # With none of them swept, policies or runs can still be compared at their one error.
    shown = swept or [sweep for sweep in SWEEPS if sweep.key in ERROR_KEYS and cells[sweep.key].notna().any()]
    pictures = [_picture(overview, sweep, cells.dropna(subset=sweep.key)) for sweep in shown]
    checkpoints = cells.assign(policy=cells["training_run"]).dropna(subset="policy")
    is_along_training = (checkpoints.groupby("policy")["trained_steps"].nunique() > 1).any()
    return pictures + ([_picture(overview, TRAINING, checkpoints)] if is_along_training else [])


def _picture(overview: Overview, sweep: Sweep, cells: pd.DataFrame) -> Picture:
    named = lines_along(sweep.key, cells)
    varying = varying_keys(cells)
    fixed = [key for key in ("tau", "num_tasks", *ERROR_KEYS, "method") if key not in (sweep.key, *varying)]
    keys = [key for key in dict.fromkeys(["policy", *varying, *fixed, sweep.key]) if cells[key].notna().any()]
    tables = [
        _line_data(name, keys, line, sweep, fit_line(overview, sweep.key, line) if sweep.key in FITTED_KEYS else None)
        for name, line in named[: _MOST_ROWS * _LINES_IN_A_ROW]
    ]
    at_one_x = cells[sweep.key].nunique() == 1
    lines = list(zip(tables, looks(len(tables), _LINES_IN_A_ROW, at_one_x), strict=True))
    panels = [
        partial(_draw, sweep, measure, lines[first : first + _LINES_IN_A_ROW])
        for first in range(0, len(lines), _LINES_IN_A_ROW)
        for measure in _MEASURES
    ]
    data = pd.concat(tables, ignore_index=True)
    caption = _caption(data)
    for label, tasks in spelt_out(overview.task_lists).items():
        if data["line"].str.contains(label, regex=False).any():
            caption += f" “{label}” stands for {tasks}."
    if len(lines) < len(named):
        caption += f" The first {len(lines)} of {len(named)} lines are drawn; the table has them all."
    return Picture(sweep.name, sweep.title, caption, data, panels, Layout(heading=describe(cells.iloc[0], fixed)))


def _line_data(name: str, keys: list[str], line: pd.DataFrame, sweep: Sweep, fit: Fit | None) -> pd.DataFrame:
    # Elsewhere the interval rests on a few seeds, and is often too wide to draw.
    has_interval = (line["method"] == "resampled") & ~line["subsets_differ"]
    raw = line[keys].assign(
        line=name,
        measure="t_ret",
        value=line["t_ret"],
        low=line["t_ret_low"].where(has_interval, line["t_ret_least"]),
        high=line["t_ret_high"].where(has_interval | np.isinf(line["t_ret_high"]), line["t_ret_most"]),
        bar=np.where(has_interval, _INTERVAL, _RANGE),
        short_horizon=line["short_horizon"],
    )
    scaled = {column: raw[column] / (line["tau"] * line["num_tasks"]) for column in ("value", "low", "high")}
    normalised = raw.assign(measure="t_ret_normalized", **scaled)
    if fit:
        low, high = fit.law.interval
        fitted = fit.law.at(line[sweep.key].to_numpy(float))
        raw = raw.assign(fit=fitted, k=fit.law.k, k_low=low, k_high=high, rates_change=fit.rates_change)
    return pd.concat([raw, normalised], ignore_index=True)


def _caption(data: pd.DataFrame) -> str:
    parts = [
        "The return mixing time t_ret is the number of steps after which the average reward stays close to its "
        "long-run rate. On the right it is divided by τ|Z|, the steps in one round of all the tasks. Points are means "
        "over seeds."
    ]
    if (has_interval := data["bar"] == _INTERVAL).all():
        parts.append("Bars are 95% intervals.")
    else:
        otherwise = ", or are 95% intervals where resampled seeds share their tasks" * bool(has_interval.any())
        parts.append(f"Bars run from the lowest seed to the highest{otherwise}.")
    if np.isinf(data["high"]).any():
        parts.append("A bar that ends in an arrow has no upper end.")
    if "fit" in data:
        parts.append(
            "The lines on the left are fitted power laws. The legend gives each exponent k and its 95% interval."
        )
    if data["short_horizon"].any():
        parts.append("A hollow point comes from a trace that was too short, and may read low.")
    return " ".join(parts + [NUDGED] * (data["line"].nunique() > 1))


def _label(line: pd.DataFrame) -> str:
    first = line.iloc[0]
    if "fit" not in line:
        return str(first["line"])
    note = f"\n{RATES_CHANGE} with τ" * bool(first["rates_change"])
    return f"{first['line']}\nk = {exponent(first['k'], first['k_low'], first['k_high'])}{note}"


def _draw(sweep: Sweep, measure: str, lines: list[tuple[pd.DataFrame, Look]], axes: Axes) -> None:
    shown = pd.concat(line for line, _ in lines).query("measure == @measure")
    top = _OPEN_BARS_REACH * shown[["value", "high"]].replace(np.inf, np.nan).max(axis=None)
    for line, look in lines:
        rows = line[line["measure"] == measure]
        # Joining the points would hide a fit that passes through them.
        through = "fit" if "fit" in rows and measure == "t_ret" else "value"
        label = _label(line)
        draw_series(axes, rows[sweep.key], rows, look, label, view=(0, top), hollow="short_horizon", through=through)

    axes.set(xlabel=sweep.axis_label, ylabel=_MEASURES[measure], xmargin=0.1)
    if sweep.logarithmic:
        log_log(axes)
        is_whole = sweep.key in FITTED_KEYS
        label_log_axis(axes.xaxis, lambda value: setting(sweep.key, round(value, 1) if is_whole else value))
        label_log_axis(axes.yaxis, in_thousands if measure == "t_ret" else "{:,.10g}".format)
    else:
        include(axes, (0, 0))
        label_steps(axes.xaxis, 4)
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    values = sorted(set(shown[sweep.key]))
    if len(values) <= _MOST_LABELLED_VALUES:
        tick_only(axes.xaxis, values, _labels_with_room(sweep, values))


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
