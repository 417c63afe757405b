"""A kind's pictures as files beside its report, and as a figure or a table for a user."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from pmt_ray.errors import InputError
from pmt_ray.report.drawing import Panel, Picture, file_of, own_style
from pmt_ray.report.exports import as_csv
from pmt_ray.report.labels import AS_TEXT
from pmt_ray.report.legends import legend_on

Draw = Callable[[], Iterable[Picture | None]]  # It gives the main picture first.
_FORMATS = ("png", "pdf", "csv")


def figure_files(names: Iterable[str]) -> list[str]:
    return [f"figures/{name}.{file_format}" for name in names for file_format in _FORMATS]


def rendered(draw: Draw) -> tuple[dict[str, bytes], list[tuple[Picture, bytes]]]:
    """The files by their paths, and each picture with its PNG."""
    files: dict[str, bytes] = {}
    pictures = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for picture in filter(None, draw()):
            png, pdf = picture.render("png"), picture.render("pdf")
            csv = as_csv(picture.data)
            files |= dict(zip(figure_files([picture.name]), (png, pdf, csv), strict=True))
            pictures.append((picture, png))
    return files, pictures


def plot(draw: Draw, name: str | None, ax: Any) -> Figure:
    return figure_of(_named(draw, name), ax)


def figure_data(draw: Draw, name: str | None) -> pd.DataFrame:
    return _named(draw, name).data


def _named(draw: Draw, name: str | None) -> Picture:
    """By its file's name, with or without the ending. None names the main picture."""
    if not isinstance(name, str | None):
        raise InputError(f"name: give the name of a figure, not {type(name).__name__}. Axes are given as ax=.")
    names = []
    for picture in filter(None, draw()):
        if name is None or name in (picture.name, *(f"{picture.name}.{ending}" for ending in _FORMATS)):
            return picture
        names.append(picture.name)
    if not names:
        raise InputError("This run has no figures, since it has no results that could be drawn. See its tables.")
    raise InputError(f"This run has no figure named {name!r}. Its figures are {', '.join(names)}.")


def figure_of(picture: Picture, ax: Any) -> Figure:
    """The picture on a user's Axes, or else on a figure of its own."""
    if ax is None:
        with own_style():
            picture.figure.draw_without_rendering()  # Ticks take their style when they are first drawn.
        # A notebook knows how to show a Figure only once pyplot has drawn one.
        vars(picture.figure)["_repr_png_"] = partial(file_of, picture.figure, "png")
        return picture.figure

    panels = list(filter(None, picture.panels))
    given = _checked_axes(ax, len(panels))
    for panel, axes in zip(panels, given, strict=False):
        _draw_as_a_guest(panel, axes)
    if picture.has_legend_in_each_panel:
        for axes in given:
            legend_on(axes, [axes])
    else:
        legend_on(given[0], given)
    if picture.colour_bar:
        shades, label = picture.colour_bar
        # An inset takes no room from the user's other Axes.
        given[-1].figure.colorbar(shades, cax=given[-1].inset_axes((1.03, 0, 0.04, 1))).set_label(label, **AS_TEXT)
    return given[0].figure.figure  # The Axes may lie in a subfigure.


def _checked_axes(ax: Any, panels: int) -> list[Axes]:
    given = list(np.ravel(np.array(ax, dtype=object)))
    if wrong := [each for each in given if not isinstance(each, Axes)]:
        raise InputError(f"ax: give a matplotlib Axes, or a list or array of them, not {type(wrong[0]).__name__}.")
    if len(given) not in (1, panels):
        wanted = "1 panel, so give one Axes"
        if panels > 1:
            wanted = f"{panels} panels, so give {panels} Axes, or one for the first panel alone"
        raise InputError(f"ax: this figure has {wanted}. You gave {len(given)}.")
    return given


def _draw_as_a_guest(panel: Panel, axes: Axes) -> None:
    """In the user's style. What the panel writes is plain text, and what the user wrote stays as it is."""

    def texts() -> set[tuple[Text, str]]:
        titles_and_notes = [child for child in axes.get_children() if isinstance(child, Text)]
        return {(text, text.get_text()) for text in (*titles_and_notes, axes.xaxis.label, axes.yaxis.label)}

    theirs = texts()
    panel(axes)
    for text, _ in texts() - theirs:
        text.set(**AS_TEXT)
