"""The figures of a chain report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from pmt_ray.envs.grid_env import floor_plan
from pmt_ray.kinds.chain.families import MEASURES, Family, families_of
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, legend_below, new_panels, wrapped
from pmt_ray.study.stored_run import Run

NAMES = ("scaling", "stationary", "update_rate", "estimate_error", "improvement")
_DIAMETERS = ("best_diameter", "hitting_diameter")
_MOST_PANELS = 9


def pictures(runs: Sequence[Run]) -> list[Picture | None]:
    families = families_of(runs)
    shown = families[:_MOST_PANELS]
    return [_scaling(families), _stationary(shown), _update_rate(families), _estimate_error(shown), _improvement(shown)]


def _style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": "os^Dv"[number // len(COLOURS) % 5]}


def _tick(value: float) -> str:
    return f"{value:,g}" if 1e-3 <= value < 1e6 else f"{value:.0e}".replace("e+0", "e").replace("e+", "e")


def _log_log(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    low, high = axes.get_ylim()
    if high / low < 4:  # A constant would otherwise fill the panel with its rounding.
        axes.set_ylim(math.sqrt(low * high) / 2, math.sqrt(low * high) * 2)
    for axis in (axes.xaxis, axes.yaxis):
        label_log_axis(axis, _tick)
    axes.tick_params(labelsize="small")


def _scaling(families: Sequence[Family]) -> Picture | None:
    measures = [measure for measure in MEASURES if any(family.fit(measure) for family in families)]
    if not measures:
        return None
    figure, panels = new_panels(len(measures), 3, 2.5)
    for axes, measure in zip(panels, measures, strict=True):
        for number, family in enumerate(families):
            means, fit, style = family.by_size(measure).mean(), family.fit(measure), _style(number)
            axes.plot(means, linestyle="", markersize=4, label=family.name, **style)
            if fit:
                axes.plot(means.index, fit.at(means.index.to_numpy(float)), color=style["color"], linewidth=1)
            if fit and measure in _DIAMETERS:
                bound = family.by_size("paper_bound").mean()[means.index]
                axes.plot(bound, color="0.3", linestyle="--", linewidth=1, label="the paper's lower bound")
        axes.set(title=MEASURES[measure], xlabel="|S|")
        _log_log(axes)
    legend_below(figure, 3)
    caption = (
        "Means over seeds, and the fitted power laws. The dashed bound is d for one room, d·N for N rooms in turn and "
        "τ·N for passive switching. The paper states it up to a constant, so compare slopes, not heights."
    )
    return Picture("scaling", "How each measure grows", caption, figure)


def _stationary(families: Sequence[Family]) -> Picture | None:
    drawn = [(family, cells) for family in families if len(cells := family.details("occupancy"))]
    if not drawn:
        return None
    figure, panels = new_panels(len(drawn), 3, 4.5 if len(drawn) < 3 else 3.1)
    for axes, (family, cells) in zip(panels, drawn, strict=True):
        # Cells must stay large enough to see.
        sizes = cells.groupby("cell").size().sort_values()
        cells = cells[cells["cell"] == (sizes[sizes <= 2500].index[-1] if sizes.min() <= 2500 else sizes.index[0])]
        side = int(cells["row"].max()) + 1
        shares, goals = (cells[key].to_numpy(float).reshape(-1, side, side) for key in ("probability", "is_goal"))
        image = axes.imshow(floor_plan(shares, math.nan), cmap=colormaps["Blues"].with_extremes(bad="#3c4450"), vmin=0)
        axes.plot(*np.nonzero(floor_plan(goals, 0))[::-1], "*", color=COLOURS[1], markersize=6)
        axes.set_title(wrapped(f"{family.name}, |S| = {cells['num_states'].iloc[0]:,}", 36))
        axes.set_axis_off()
        figure.colorbar(image, shrink=0.7).ax.tick_params(labelsize="small")
    caption = (
        "The long-run share of time in each cell, for the first seed. Rooms are in reading order. Stars are goals."
    )
    return Picture("stationary", "Where the agent spends its time", caption, figure)


def _update_rate(families: Sequence[Family]) -> Picture | None:
    figure, (axes,) = new_panels(1, 1, 3.6)
    for number, family in enumerate(families):
        is_periodic = family.by_size("t_mix").empty
        if len(times := family.by_size("t_cesaro" if is_periodic else "t_mix").mean()):
            label = f"{family.name} (by the Cesàro time)" if is_periodic else family.name
            axes.plot(1 / times, label=label, **_style(number))
    if not axes.lines:
        return None
    axes.set(xlabel="|S|", ylabel="updates a step")
    _log_log(axes)
    legend_below(figure, 3)
    caption = "1/t_mix: an unbiased update must wait for the chain to mix (Corollaries 2 and 3)."
    return Picture("update_rate", "Myopic bias: the highest rate of unbiased updates", caption, figure)


def _shades(count: int) -> np.ndarray:
    return colormaps["viridis"](np.linspace(0, 0.85, count))


def _estimate_error(families: Sequence[Family]) -> Picture | None:
    drawn = [(family, rows) for family in families if len(rows := family.details("estimate_errors"))]
    if not drawn:
        return None
    figure, panels = new_panels(len(drawn), 3, 3.2)
    for axes, (family, rows) in zip(panels, drawn, strict=True):
        errors = (rows["worst_error"] / rows["gain"]).groupby([rows["num_states"], rows["h"]]).mean().unstack()
        for colour, (states, curve) in zip(_shades(len(errors)), errors.iterrows(), strict=True):
            axes.plot(curve, color=colour, label=f"|S| = {states:,}")
        axes.axhline(family.rows["rel_error"].iloc[0], color="0.3", linestyle=":")
        axes.set(title=wrapped(family.name, 36), xlabel="h", ylabel="error / ρ")
        _log_log(axes)
        axes.legend(fontsize="x-small")
    caption = (
        "The expected average of h steps less ρ, from the worst start. It passes the dotted line for good at t_ret."
    )
    return Picture("estimate_error", "Myopic bias: the error of an h-step estimate of ρ", caption, figure)


def _improvement(families: Sequence[Family]) -> Picture | None:
    runs = [(family, rows.query("repeat == 0")) for family in families if len(rows := family.details("improvement"))]
    # The run does not depend on the policy that was measured, so families that differ only in that share one.
    drawn = list({rows["limiting"].to_numpy().tobytes(): (family, rows) for family, rows in reversed(runs)}.values())
    if not drawn:
        return None
    figure, panels = new_panels(2 * len(drawn), 2, 2.9)
    for (family, rows), left, right in zip(reversed(drawn), panels[::2], panels[1::2], strict=True):
        sizes = rows.groupby("num_states")
        for colour, (states, steps) in zip(_shades(len(sizes)), sizes, strict=True):
            left.plot(steps["step"], steps["transient"], color=colour, label=f"|S| = {states:,}")
            right.plot(steps["step"], steps["limiting"], color=colour)
            falls = steps[steps["limiting"].diff() < -1e-10]
            right.plot(falls["step"], falls["limiting"], "v", color=COLOURS[1], markersize=4)
        left.set(title=wrapped(family.name, 50), xlabel="greedy steps", ylabel="transient: backed-up value")
        right.set(xlabel="greedy steps", ylabel="limiting: exact ρ")
        left.legend(fontsize="x-small")
    caption = "Corollary 4, for the first seed. A triangle marks a step after which the policy's reward rate was lower."
    return Picture("improvement", "Myopic bias: greedy steps on partly backed-up values", caption, figure)
