"""The figures of `estimate` and `compare`."""

from collections.abc import Sequence

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmt_ray.mixing.trace_rate import TraceRate
from pmt_ray.report.drawing import COLOURS, STYLE, for_a_user, label_log_axis, legend_below, new_figure, new_panels

_STARTS, _LENGTHS = 12, 300


@matplotlib.style.context(["default", STYLE])
def estimate_figure(rate: TraceRate, epsilon: float, t_ret: float, unit: str) -> Figure:
    figure, (over_time, settling) = new_panels(2, across=2, row_inches=3.2, legend_inches=0.6)
    _draw_over_time(over_time, [rate], ["Mean reward"], unit)
    over_time.axhline(rate.rate, color="black", linewidth=1, label="Reward rate")
    _draw_band(over_time, *rate.interval(), color=COLOURS[1], label="Its 95% interval")

    _draw_running_averages(settling, rate)
    settling.axhline(rate.rate, color="black", linewidth=1)
    settling.axvline(t_ret, color="black", linestyle="--", linewidth=1, label="t_ret")
    reach = 5 * min(epsilon, rate.binned.highest - rate.binned.lowest)
    if rate.rate - reach < rate.rate + reach:
        settling.set_ylim(rate.rate - reach, rate.rate + reach)
    _draw_band(settling, rate.rate - epsilon, rate.rate + epsilon, color=COLOURS[2], label="Within ε of the rate")
    settling.set(xscale="log", title="Running averages from several starts", xlabel=f"{unit.capitalize()}s averaged")
    label_log_axis(settling.xaxis)
    legend_below(figure, columns=6)
    return for_a_user(figure)


@matplotlib.style.context(["default", STYLE])
def comparison_figure(rates: Sequence[TraceRate], difference: float, low: float, high: float, unit: str) -> Figure:
    figure = new_figure(3.8)
    over_time, gap = figure.subplots(1, 2, width_ratios=[4, 1])
    _draw_over_time(over_time, rates, ["A", "B"], unit)
    gap.axhline(0, color="black", linestyle=":", linewidth=1, label="No difference")
    gap.axhline(difference, color="black", linewidth=1, label="The difference")
    reach = 1.3 * max(abs(end) for end in (difference, low, high) if np.isfinite(end)) or 1
    gap.set(ylim=(-reach, reach), xticks=[], title="A less B")
    _draw_band(gap, low, high, color=COLOURS[2], label="Its 95% interval")
    legend_below(figure, columns=6)
    return for_a_user(figure)


def _draw_over_time(axes: Axes, rates: Sequence[TraceRate], names: Sequence[str], unit: str) -> None:
    for rate, name, colour in zip(rates, names, COLOURS, strict=False):
        axes.stairs(rate.levels, rate.edges, baseline=None, color=colour, linewidth=0.8, label=name)
        if rate.warm_up:
            axes.axvspan(0, rate.warm_up, color="black", alpha=0.08, linewidth=0, label="Warm-up")
    axes.set(title="Rewards over time", xlabel=unit.capitalize(), ylabel=f"Reward for a {unit}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(axis="x", nbins=4)


def _draw_running_averages(axes: Axes, rate: TraceRate) -> None:
    stride, traces = rate.binned.stride, rate.binned.excesses
    for index in range(_STARTS):
        trace = traces[index % len(traces)]
        path = trace[len(trace) * index // (2 * _STARTS) :].cumsum()
        bins = np.unique(np.geomspace(1, len(path), _LENGTHS).round().astype(int))
        axes.plot(bins * stride, rate.rate + path[bins - 1] / bins / stride, color=COLOURS[0], alpha=0.5, linewidth=0.7)


def _draw_band(axes: Axes, low: float, high: float, color: str, label: str) -> None:
    """An open end runs off the panel."""
    bottom, top = axes.get_ylim()
    axes.axhspan(max(low, bottom), min(high, top), color=color, alpha=0.25, linewidth=0, label=label)
    axes.set_ylim(bottom, top)
