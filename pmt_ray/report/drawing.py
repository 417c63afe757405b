"""What all figures share: their style, their axes, and their files."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from pmt_ray.report.missing_letters import number_missing_letters

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.fontsize": "small",
    "pdf.fonttype": 42,
    # A name such as "$cost$" is text, not mathematics.
    "text.parse_math": False,
}
WIDTH_INCHES = 10


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    figure: Figure
    key: dict[str, str] = field(init=False, default_factory=dict)  # to the numbers that stand for text in the figure

    def __post_init__(self) -> None:
        self.key.update(number_missing_letters(self.figure))

    def render(self, file_format: str) -> bytes:
        content = _rendered(self.figure, file_format)
        self.figure.set_layout_engine(None)  # The layout is half of the work, and serves for every format.
        return content


def new_figure(height_inches: float) -> Figure:
    # Not through pyplot, which would need a screen and change a notebook's current figure.
    return Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def for_a_user(figure: Figure) -> Figure:
    """The figure, ready to be saved or shown after the style in which it was made has ended."""
    figure.draw_without_rendering()  # Ticks take their style when they are first drawn.
    # A notebook knows how to show a Figure only once pyplot has drawn one.
    vars(figure)["_repr_png_"] = partial(_rendered, figure, "png")
    return figure


def _rendered(figure: Figure, file_format: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=file_format, dpi=130)
    return buffer.getvalue()


def new_panels(count: int, across: int, row_inches: float, legend_inches: float = 0.4) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of at most `across`."""
    down = math.ceil(count / across)
    figure = new_figure(row_inches * down + legend_inches)
    return figure, [figure.add_subplot(down, min(across, count), at + 1) for at in range(count)]


def legend_below(figure: Figure, columns: int) -> None:
    """One entry for each label of any panel."""
    pairs = (pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True))
    entries = {label: handle for handle, label in pairs}
    figure.legend(
        entries.values(), [wrapped(label, 44) for label in entries], loc="outside lower center", ncols=columns
    )


def tick_only(axes: Axes, values: Sequence[float], labels: Sequence[str]) -> None:
    axes.set_xticks(values, labels)
    axes.xaxis.set_minor_locator(NullLocator())


def wrapped(text: str, width: int, most_lines: int = 3) -> str:
    """Never broken inside a setting such as "rel. error = 10%"."""
    joined = re.sub(r"rel\. | = ", lambda part: part[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
    return textwrap.fill(joined, width, max_lines=most_lines, placeholder=" …").replace("\N{NO-BREAK SPACE}", " ")


def label_log_axis(axis: Axis, write: Callable[[float], str] = lambda value: f"{value:,.10g}") -> None:
    """Plain numbers, close enough together that a range of under a decade still has some."""
    low, high = axis.get_view_interval()
    multiples = (1,) if high / low > 300 else (1, 2, 5) if high / low > 4 else (1, 1.5, 2, 3, 4, 5, 6, 8)
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(FuncFormatter(lambda value, _: write(value)))
    axis.set_minor_formatter(NullFormatter())
