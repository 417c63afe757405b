"""How a series of points looks, and how it is drawn from its rows of a figure's data.

The rows have a `value`. They may have the ends of a bar, `low` and `high`, and `has_marker` where the points are too
many for each to have a marker and a bar.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.path import Path
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import ArrayLike, NDArray

from pmt_ray.report.legends import legend_label

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#000000", "#888888")
# Its lightness only rises, so it reads the same in grey.
SHADES = colormaps["viridis"]
# For a line that the series are compared with, such as chance.
REFERENCE: dict[str, Any] = {"color": "0.68", "linewidth": 2.5, "marker": "", "zorder": 1.8}
CUT_BARS = "A bar that ends in an arrow goes on beyond it."
NUDGED = "Series are nudged sideways so that their bars do not overlap."

_MARKERS = "os^DvPX*"
_DASHES = ((), (4, 1.5), (1, 1.3), (5, 1.3, 1, 1.3), (8, 2), (3, 1.2, 1, 1.2, 1, 1.2), (2, 2.5))
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "||||", "oo", "++")
_MARKER_POINTS = {"s": 5, "D": 4.6, "P": 6.5, "X": 6.5, "*": 8.5}  # so that all look as large as a circle
_ARROWS = {"low": Path([(-0.7, 1), (0, 0), (0.7, 1)]), "high": Path([(-0.7, -1), (0, 0), (0.7, -1)])}
_MOST_MARKERS = 6

View = tuple[float, float]


@dataclass(frozen=True)
class Look:
    """No two series differ by colour alone. `nudge` moves one sideways, in points, and leaves its data as they are."""

    colour: str
    marker: str
    dashes: tuple[float, ...]
    hatch: str
    nudge: float

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}

    @property
    def point(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "markersize": _MARKER_POINTS.get(self.marker, 5.5)}

    def nudged(self, axes: Axes, transform: Transform | None = None) -> Transform:
        return (transform or axes.transData) + ScaledTranslation(self.nudge / 72, 0, axes.figure.dpi_scale_trans)


def looks(count: int, together: int | None = None, at_one_x: bool = False) -> list[Look]:
    """For `count` series, of which each `together` in turn share a panel. By default all of them do.

    If all points are `at_one_x`, there is room to set the series further apart.
    """
    together = min(together or count, count)
    gap = min(4, 18 / max(together, 1)) * (5 if at_one_x else 1)
    return [
        Look(
            COLOURS[(at + at // len(_MARKERS)) % len(COLOURS)],  # A marker that comes again has another colour.
            _MARKERS[at % len(_MARKERS)],
            _DASHES[at % len(_DASHES)],
            _HATCHES[at % len(_HATCHES)],
            gap * (at % together - (together - 1) / 2),
        )
        for at in range(count)
    ]


def ordered_looks(count: int, at_one_x: bool = False) -> list[Look]:
    """For series that have an order, such as rising τ. They run from dark to light."""
    shades = SHADES(np.linspace(0, 0.8, count))
    return [
        replace(look, colour=to_hex(shade)) for look, shade in zip(looks(count, at_one_x=at_one_x), shades, strict=True)
    ]


def with_markers(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """`rows` with `has_marker`. Long series, which the column `by` tells apart, take turns to have a marker."""
    series = rows.groupby(by, sort=False)
    lengths, from_the_end = series[by].transform("size"), series.cumcount(ascending=False)
    strides = np.maximum(np.ceil(lengths / _MOST_MARKERS), series.ngroups)
    has_turn = from_the_end % strides == series.ngroup() * strides // series.ngroups
    return rows.assign(has_marker=has_turn | (lengths <= max(_MOST_MARKERS, 2 * series.ngroups)))


def view_of(rows: pd.DataFrame, bounds: View = (-math.inf, math.inf)) -> View:
    """The range to show on a linear axis: all points, and their bars as far as those leave the points readable.

    The interval of two seeds can be many times the value itself, and run far outside the value's natural `bounds`.
    """
    least, most = rows["value"].min(), rows["value"].max()
    reach = max(most, 0) - min(least, 0) or math.inf
    low = max(rows[["value", "low"]].min(axis=None), least - reach, min(bounds[0], least))
    high = min(rows[["value", "high"]].max(axis=None), most + reach, max(bounds[1], most))
    return low, high


def is_cut(rows: pd.DataFrame, view: View) -> bool:
    return bool(((rows["low"] < view[0]) | (rows["high"] > view[1])).any())


def include(axes: Axes, view: View) -> None:
    """Stretch the y-axis over `view`. Panels that are given one view have one scale."""
    if np.isfinite(view).all():
        axes.update_datalim([(1, end) for end in view], updatex=False)
        axes.autoscale_view()


def log_log(axes: Axes, least_ratio: float = 2) -> None:
    """Call it after drawing. The y-axis spans at least `least_ratio`, or a constant would fill it with its rounding."""
    axes.set(xscale="log", yscale="log")
    low, high = axes.get_ylim()
    if high / low < least_ratio:
        middle = math.sqrt(low * high)
        include(axes, (middle / math.sqrt(least_ratio), middle * math.sqrt(least_ratio)))


def draw_series(
    axes: Axes,
    x: ArrayLike,
    rows: pd.DataFrame,
    look: Look,
    label: str = "",
    *,
    view: View = (-math.inf, math.inf),
    hollow: str | None = None,
    through: str = "value",
) -> None:
    """Points and their bars. A bar that leaves the `view` ends there in an arrow.

    Points are hollow where the column `hollow` is true, and the line runs through the column `through`.
    """
    x, values = np.asarray(x, float), rows["value"].to_numpy(float)
    marked = np.asarray(rows.get("has_marker", np.ones(len(rows))), bool)
    style: dict[str, Any] = look.line | look.point | {"markevery": None if marked.all() else marked.tolist()}
    if through != "value":
        style["linestyle"] = ""
    drawn: list[Any] = [*axes.plot(x, values, label=legend_label(label), gid="points", zorder=2.2, **style)]
    if through != "value":
        drawn += axes.plot(x, rows[through], marker="", gid=through, **look.line)
    if hollow and (is_hollow := rows[hollow].to_numpy(bool) & marked).any():
        style = look.point | {"linestyle": "", "markerfacecolor": "white", "zorder": 2.3}
        drawn += axes.plot(x[is_hollow], values[is_hollow], gid="hollow", **style)
    if "low" in rows:
        drawn += _draw_bars(axes, x[marked], rows[marked], look.colour, view)
    if marked.all():  # Markers that take turns need no nudge.
        for artist in drawn:  # Only now, since the axes take their limits from data that has not been moved.
            artist.set_transform(look.nudged(axes))


def _draw_bars(axes: Axes, x: NDArray[np.float64], rows: pd.DataFrame, colour: str, view: View) -> list[Any]:
    ends = {end: rows[end].to_numpy(float) for end in _ARROWS}
    shown = {end: np.clip(values, *view) for end, values in ends.items()}
    drawn: list[Any] = [axes.vlines(x, shown["low"], shown["high"], color=colour, linewidth=1, gid="bars")]
    for end, arrow in _ARROWS.items():
        if (cut := (ends[end] < view[0]) | (ends[end] > view[1])).any():
            style: dict[str, Any] = {"marker": arrow, "markersize": 9, "markerfacecolor": "none", "color": colour}
            drawn += axes.plot(x[cut], shown[end][cut], linestyle="", gid="arrows", **style)
    return drawn
