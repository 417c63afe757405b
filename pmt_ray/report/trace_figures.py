"""The figures of `estimate` and `compare`, and their data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmt_ray.mixing.trace_rate import TraceRate
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.figures import figure_of
from pmt_ray.report.labels import in_thousands, label_log_axis, label_steps
from pmt_ray.report.series import COLOURS, CUT_BARS, draw_series, looks, with_markers

_STARTS, _LENGTHS = 12, 300
_COLUMNS = ["measure", "line", "from_step", "step", "value", "low", "high"]


def estimate_figure(rate: TraceRate, epsilon: float, t_ret: float, unit: str, ax: Any = None) -> Figure:
    data = estimate_data(rate, epsilon, t_ret)
    reach = 5 * min(epsilon, rate.binned.highest - rate.binned.lowest)
    panels = [partial(_draw_rate, data, unit), partial(_draw_settling, data, unit, reach)]
    caption = "The first panel shows the rewards over time, and the second shows their averages from several starts."
    return figure_of(Picture("estimate", "How sure is the reward rate?", caption, data, panels), ax)


def estimate_data(rate: TraceRate, epsilon: float, t_ret: float) -> pd.DataFrame:
    low, high = rate.interval()
    levels = [
        {"measure": "reward_rate", "value": rate.rate, "low": low, "high": high},
        {"measure": "within_epsilon", "value": rate.rate, "low": rate.rate - epsilon, "high": rate.rate + epsilon},
        {"measure": "t_ret", "value": t_ret},
    ]
    return _table([pd.DataFrame(levels), *_over_time(rate, "mean reward"), *_running_averages(rate)])


def comparison_figure(
    rates: Sequence[TraceRate], difference: float, low: float, high: float, unit: str, ax: Any = None
) -> Figure:
    data = comparison_data(rates, difference, low, high)
    panels = [partial(_draw_over_time, data, unit), partial(_draw_difference, data)]
    caption = f"The first panel shows both agents' rewards, and the second their difference. {CUT_BARS}"
    return figure_of(Picture("compare", "Which agent is ahead?", caption, data, panels, Layout(widths=[4, 1])), ax)


def comparison_data(rates: Sequence[TraceRate], difference: float, low: float, high: float) -> pd.DataFrame:
    gap = pd.DataFrame([{"measure": "difference", "value": difference, "low": low, "high": high}])
    return _table([gap, *_over_time(rates[0], "A"), *_over_time(rates[1], "B")])


def _table(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)[_COLUMNS]


def _over_time(rate: TraceRate, name: str) -> list[pd.DataFrame]:
    levels = {"measure": "mean_reward", "from_step": rate.edges[:-1], "step": rate.edges[1:], "value": rate.levels}
    warm_up = {"measure": "warm_up", "value": [rate.warm_up]}
    return [pd.DataFrame(part).assign(line=name) for part in (levels, warm_up)]


def _running_averages(rate: TraceRate) -> list[pd.DataFrame]:
    stride, traces, parts = rate.binned.stride, rate.binned.excesses, []
    for index in range(_STARTS):
        trace = traces[index % len(traces)]
        path = trace[len(trace) * index // (2 * _STARTS) :].cumsum()
        bins = np.unique(np.geomspace(1, len(path), _LENGTHS).round().astype(int))
        averages = {"step": bins * stride, "value": rate.rate + path[bins - 1] / bins / stride}
        parts.append(pd.DataFrame(averages).assign(measure="running_average", line=f"start {index + 1}"))
    return parts


def _rows(data: pd.DataFrame, measure: str) -> pd.DataFrame:
    return data[data["measure"] == measure]


def _draw_over_time(data: pd.DataFrame, unit: str, axes: Axes) -> None:
    lines = with_markers(_rows(data, "mean_reward"), "line").groupby("line", sort=False)
    for (name, rows), look in zip(lines, looks(len(lines)), strict=True):
        edges = [rows["from_step"].iloc[0], *rows["step"]]
        axes.stairs(rows["value"], edges, baseline=None, linewidth=0.9, **look.line, label=name * (len(lines) == 1))
        if len(lines) > 1:  # Dashes alone are lost in a jagged line.
            some = rows[rows["has_marker"]]
            point: dict[str, Any] = look.point | {"markeredgecolor": "black"}
            axes.plot((some["from_step"] + some["step"]) / 2, some["value"], linestyle="", zorder=3, **point)
            axes.plot([], [], label=name, **look.line | point)
    warm_ups = _rows(data, "warm_up")
    for name, steps, hatch in zip(warm_ups["line"], warm_ups["value"], ("///", "\\\\\\"), strict=False):
        if steps:
            label = f"warm-up of {name}" if len(lines) > 1 else "warm-up"
            axes.axvspan(0, steps, fill=False, hatch=hatch, edgecolor="0.75", linewidth=0, zorder=0.9, label=label)
    axes.set(title="Rewards over time", xlabel=unit, ylabel=f"reward per {unit}")
    label_steps(axes.xaxis, 4)


def _draw_rate(data: pd.DataFrame, unit: str, axes: Axes) -> None:
    _draw_over_time(data, unit, axes)
    rate = _rows(data, "reward_rate").iloc[0]
    axes.axhline(rate["value"], color="black", linewidth=1, label="reward rate")
    bottom, top = axes.get_ylim()
    for end in filter(np.isfinite, (rate["low"], rate["high"])):
        axes.axhline(end, color="black", linestyle=":", linewidth=1.2, label="its 95% interval")
    axes.set_ylim(bottom, top)


def _draw_settling(data: pd.DataFrame, unit: str, reach: float, axes: Axes) -> None:
    for _, path in _rows(data, "running_average").groupby("line", sort=False):
        axes.plot(path["step"], path["value"], color=COLOURS[0], alpha=0.6, linewidth=0.7)
    rate, low, high = _rows(data, "within_epsilon").iloc[0][["value", "low", "high"]]
    axes.axhline(rate, color="black", linewidth=1)
    axes.axvline(_rows(data, "t_ret")["value"].item(), color="black", linestyle="--", linewidth=1.2, label="t_ret")
    bottom, top = (rate - reach, rate + reach) if rate - reach < rate + reach else axes.get_ylim()
    axes.axhspan(max(low, bottom), min(high, top), color="0.85", linewidth=0, zorder=0.4, label="within ε of the rate")
    axes.set(xscale="log", ylim=(bottom, top), title="Averages from several starts", xlabel=f"{unit}s averaged")
    axes.set_ylabel(f"reward per {unit}")
    label_log_axis(axes.xaxis, in_thousands)


def _draw_difference(data: pd.DataFrame, axes: Axes) -> None:
    gap = _rows(data, "difference")
    reach = 1.3 * max(abs(end) for end in gap.iloc[0][["value", "low", "high"]] if np.isfinite(end)) or 1
    axes.axhline(0, color="black", linestyle=":", linewidth=1)
    look = replace(looks(1)[0], colour="black", marker="D")
    draw_series(axes, [0], gap, look, "A less B, with its 95% interval", view=(-reach, reach))
    axes.set(ylim=(-1.05 * reach, 1.05 * reach), xticks=[], title="A less B")
