"""A kind's pictures as files beside its report, and as a figure for a user."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from pmt_ray.report.drawing import STYLE, Picture, for_a_user

Draw = Callable[[], Iterable[Picture | None]]  # It gives the main picture first.
_FORMATS = ("png", "pdf")


def figure_files(names: Iterable[str]) -> list[str]:
    return [f"figures/{name}.{file_format}" for name in names for file_format in _FORMATS]


def rendered(draw: Draw) -> tuple[dict[str, bytes], list[tuple[Picture, bytes]]]:
    """The files by their paths, and each picture with its PNG."""
    files: dict[str, bytes] = {}
    pictures = []
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for picture in filter(None, draw()):
            png, pdf = map(picture.render, _FORMATS)
            files |= dict(zip(figure_files([picture.name]), (png, pdf), strict=True))
            pictures.append((picture, png))
    return files, pictures


def plot(draw: Draw, name: str | None, ax: Any) -> Figure:
    with matplotlib.style.context(["default", STYLE]):
        return for_a_user(next(filter(None, draw())).figure)
