"""A picture is a description of a figure: its words, its data, and a function that draws each of its panels."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from pmt_ray.report.labels import wrapped
from pmt_ray.report.legends import legend_below, legend_inside
from pmt_ray.report.missing_letters import number_missing_letters

STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": 11,
    "grid.alpha": 0.3,
    "legend.columnspacing": 1.2,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,
    # A name such as "$cost$" is text, not mathematics.
    "text.parse_math": False,
    "xtick.labelsize": 10,
    "ytick.labelsize": 10,
}
_WIDTH_INCHES = 7  # the text of a two-column paper
_LEAST_PANEL_INCHES, _MARGIN_INCHES = 1.15, 1.8
_DOTS_PER_INCH = 150

Panel = Callable[[Axes], None]


@dataclass(frozen=True)
class Layout:
    """How the panels are set out on a figure of their own."""

    across: int = 2
    row_inches: float = 2.9
    widths: Sequence[float] | None = None
    heading: str = ""


@dataclass(frozen=True, eq=False)
class Picture:
    """The panels draw `data` and nothing else. Each is complete by itself, and the first is the main one."""

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    panels: Sequence[Panel | None]  # None leaves a gap in the grid.
    layout: Layout = Layout()
    colour_bar: tuple[ScalarMappable, str] | None = None  # with its label
    has_legend_in_each_panel: bool = False
    key: dict[str, str] = field(init=False, default_factory=dict)  # to the numbers that stand for text in the figure

    @cached_property
    def figure(self) -> Figure:
        """All panels on a figure of their own, which is drawn when it is first asked for."""
        with own_style():
            figure, grid = self._drawn_grid()
            if self.has_legend_in_each_panel:
                for axes in grid:
                    legend_inside(axes)
            else:
                legend_below(figure)
            if self.colour_bar:
                shades, label = self.colour_bar
                figure.set_figheight(height := figure.get_figheight() + 0.8)
                figure.colorbar(shades, ax=grid, location="top", label=label, shrink=0.5, aspect=30, pad=0.1 / height)
            if self.layout.heading:
                figure.suptitle(wrapped(self.layout.heading, 75), fontsize="medium")
            self.key.update(number_missing_letters(figure))
            for legend in figure.legends:  # It takes no room from the panels.
                figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
        return figure

    def _drawn_grid(self) -> tuple[Figure, list[Axes]]:
        across = min(self.layout.across, len(self.panels))
        down = math.ceil(len(self.panels) / across)
        width = max(_WIDTH_INCHES, _MARGIN_INCHES + _LEAST_PANEL_INCHES * across)
        # Not through pyplot, which would need a screen and change a notebook's current figure.
        figure = Figure(figsize=(width, 0.5 + self.layout.row_inches * down), layout="constrained")
        places = figure.add_gridspec(down, across, width_ratios=self.layout.widths)
        grid = {}
        for at, panel in enumerate(self.panels):
            if panel:
                grid[divmod(at, across)] = axes = figure.add_subplot(places[at])
                panel(axes)
        _drop_repeated_labels(grid)
        return figure, list(grid.values())

    def render(self, file_format: str) -> bytes:
        with own_style():
            if layout := self.figure.get_layout_engine():  # It is half of the work, and serves for every format.
                layout.execute(self.figure)
                self.figure.set_layout_engine(None)
            return file_of(self.figure, file_format)


@contextmanager
def own_style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]):
        yield


def file_of(figure: Figure, file_format: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=file_format, dpi=_DOTS_PER_INCH)
    return buffer.getvalue()


def _drop_repeated_labels(grid: dict[tuple[int, int], Axes]) -> None:
    """What a panel's neighbour in the grid already says is left out."""
    titles = {at: axes.get_title() for at, axes in grid.items()}
    x_labels = {at: axes.get_xlabel() for at, axes in grid.items()}
    y_labels = {at: axes.get_ylabel() for at, axes in grid.items()}
    for (row, column), axes in grid.items():
        if titles[row, column] == titles.get((row - 1, column)):
            axes.set_title("")
        if x_labels[row, column] == x_labels.get((row + 1, column)):
            axes.set_xlabel("")
        if y_labels[row, column] == y_labels.get((row, column - 1)):
            axes.set_ylabel("")
            if _y_ticks(axes) == _y_ticks(grid[row, column - 1]):
                axes.tick_params(labelleft=False)


def _y_ticks(axes: Axes) -> tuple[object, ...]:
    return axes.get_ylim(), axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
