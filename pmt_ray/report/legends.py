"""Legends, on a figure of our own and on a user's Axes."""

from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

from pmt_ray.report.labels import AS_TEXT, wrapped

_LETTER_WIDTH = 0.55  # in font sizes
_LEAST_LETTERS = 24
_MOST_COVERED = 0.15  # of a panel's area, by a legend inside it


def legend_label(name: str) -> str:
    """matplotlib leaves a label that starts with an underscore out of the legend."""
    return f" {name}" if name.startswith("_") else name


def legend_below(figure: Figure) -> None:
    """One entry for each label of any panel."""
    if entries := _entries(figure.axes):
        labels, columns = _fitted(list(entries), figure.get_figwidth())
        figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)


def legend_inside(axes: Axes) -> None:
    if entries := _entries([axes]):
        _legend(axes, entries, _fitted(list(entries), axes.bbox.width / axes.figure.dpi)[0])


def legend_on(axes: Axes, panels: Sequence[Axes]) -> None:
    """One entry for each label of any of the `panels`. It is inside `axes`, unless it would hide much of them.

    It then goes below them, if the figure has a layout engine that will make room for it there.
    """
    if not (entries := _entries(panels)):
        return
    labels, columns = _fitted(list(entries), axes.bbox.width / axes.figure.dpi)
    box = _legend(axes, entries, labels).get_window_extent()
    hides_much = box.width * box.height > _MOST_COVERED * axes.bbox.width * axes.bbox.height
    if hides_much and axes.figure.figure.get_layout_engine():
        inches = (axes.bbox.y0 - (axes.xaxis.get_tightbbox() or axes.bbox).y0) / axes.figure.dpi
        below = axes.transAxes + ScaledTranslation(0, -inches, axes.figure.dpi_scale_trans)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        _legend(axes, entries, labels, ncols=columns, **place)


def _legend(axes: Axes, entries: dict[str, Artist], labels: list[str], **options: Any) -> Legend:
    legend = axes.legend(entries.values(), labels, **options)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
    return legend


def _entries(panels: Sequence[Axes]) -> dict[str, Artist]:
    pairs = (pair for axes in panels for pair in zip(*axes.get_legend_handles_labels(), strict=True))
    return {label: handle for handle, label in pairs}


def _fitted(labels: list[str], inches: float) -> tuple[list[str], int]:
    """The labels wrapped to a width, and the number of columns of them that fit it."""
    room = int(72 * inches / FontProperties(size=rcParams["legend.fontsize"]).get_size_in_points() / _LETTER_WIDTH)
    handle = round((rcParams["legend.handlelength"] + rcParams["legend.handletextpad"]) / _LETTER_WIDTH)
    gap = round(rcParams["legend.columnspacing"] / _LETTER_WIDTH)
    # A list of tasks comes early in a name, and must not crowd out the settings that tell lines apart.
    width = max(_LEAST_LETTERS, room - handle)
    labels = ["\n".join(wrapped(line, width, most_lines=6) for line in label.split("\n")) for label in labels]
    widths = [max(map(len, label.split("\n"))) + handle + gap for label in labels]
    return labels, len(labels) if sum(widths) <= room else max(1, room // max(widths))
