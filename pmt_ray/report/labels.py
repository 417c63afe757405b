"""The text on figures: wrapped names and ticks."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

# A name such as "$cost$" is text, not mathematics, whatever a user's rcParams say.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_GLUE = "\N{NO-BREAK SPACE}"


def wrapped(text: str, width: int, most_lines: int = 3) -> str:
    """A setting such as "rel. error = 10%" stays on one line if it can, and a long path breaks between its parts."""
    glued = re.sub(r"rel\. | = ", lambda part: part[0].replace(" ", _GLUE), text)
    pieces = " ".join(piece for word in glued.split(" ") for piece in _pieces(word, width))
    lines = textwrap.fill(pieces, width, max_lines=most_lines, placeholder=" …", break_on_hyphens=False)
    return lines.replace(_GLUE, " ")


def _pieces(word: str, width: int) -> list[str]:
    pieces = [""]
    for part in re.split(f"(?<=[-/:_(,={_GLUE}])", word):
        if pieces[-1] and len(pieces[-1] + part) > width:
            pieces.append("")
        pieces[-1] += part
    return pieces


def tick_only(axis: Axis, values: Iterable[float], labels: Iterable[str]) -> None:
    axis.set_ticks(list(values), list(labels), **AS_TEXT)
    axis.set_minor_locator(NullLocator())


def label_log_axis(axis: Axis, write: Callable[[float], str] = lambda value: f"{value:,.10g}") -> None:
    """Plain numbers, close enough together that a range of under a decade still has some."""
    low, high = axis.get_view_interval()
    ratio = high / low
    multiples = (1,) if ratio > 150 else (1, 3) if ratio > 40 else (1, 2, 5) if ratio > 12 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=multiples, numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: write(value)))
    axis.set_minor_locator(NullLocator())


def in_thousands(value: float) -> str:
    """For example "20k" or "1.5M"."""
    return EngFormatter(sep="", usetex=False, useMathText=False).format_eng(value)


def label_steps(axis: Axis, most_gaps: int) -> None:
    axis.set_major_locator(MaxNLocator(most_gaps, steps=[1, 2, 2.5, 4, 5, 8, 10], integer=True))
    axis.set_major_formatter(FuncFormatter(lambda value, _: in_thousands(value)))
