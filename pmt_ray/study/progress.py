"""Progress on standard error: a bar on a terminal or in a notebook, and a plain line now and then in a log."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.2
_WIDTH = 16

_Show = Callable[[int, str], None]


class OnProgress(Protocol):
    def __call__(self, done: int, seconds_left: float | None = None, /) -> None:
        """Without `seconds_left`, the rest is taken to go as fast as what is done."""


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h")):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


@contextmanager
def show_progress(console: Console, title: str, total: int, unit: str, after: float = 0) -> Iterator[OnProgress]:
    """Gives a function to call with the number done so far. Nothing is shown for the first `after` seconds."""
    if total == 0 or console.quiet:
        yield lambda done, seconds_left=None: None
        return
    meter, began = _Meter(total, unit), time.monotonic()
    display = _redrawn_line if console.is_jupyter else _bar if console.is_terminal else _lines
    with ExitStack() as stack:
        shown = cache(lambda: stack.enter_context(display(console, title, meter)))
        if not after:
            shown()

        def on_progress(done: int, seconds_left: float | None = None) -> None:
            if time.monotonic() - began >= after:
                shown()(done, meter.status(done, seconds_left))

        yield on_progress


@contextmanager
def _bar(console: Console, title: str, meter: "_Meter") -> Iterator[_Show]:
    with Progress(TextColumn(title), BarColumn(_WIDTH), TextColumn("{task.description}"), console=console) as bar:
        task = bar.add_task(f"0/{meter.total:,} {meter.unit}", total=meter.total)
        yield lambda done, status: bar.update(task, completed=done, description=status)


@contextmanager
def _redrawn_line(console: Console, title: str, meter: "_Meter") -> Iterator[_Show]:
    """For a notebook, where rich's own bar needs ipywidgets."""
    drawn_at = -math.inf

    def draw(done: int, status: str) -> None:
        nonlocal drawn_at
        if done == meter.total or time.monotonic() - drawn_at > _SECONDS_BETWEEN_DRAWINGS:
            bar = ("━" * (_WIDTH * done // meter.total)).ljust(_WIDTH, "·")
            print(f"\r{title} {bar} {status:<64}", end="", file=console.file, flush=True)
            drawn_at = time.monotonic()

    try:
        yield draw
    finally:
        print(file=console.file)


@contextmanager
def _lines(console: Console, title: str, meter: "_Meter") -> Iterator[_Show]:
    printed_at, printed = time.monotonic(), 0

    def print_line(done: int, status: str) -> None:
        nonlocal printed_at, printed
        if done != printed and (done == meter.total or time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES):
            console.out(f"{title}: {status}", highlight=False)
            printed_at, printed = time.monotonic(), done

    yield print_line


class _Meter:
    def __init__(self, total: int, unit: str):
        self.total, self.unit = total, unit
        self._created = self._began = time.monotonic()

    def status(self, done: int, seconds_left: float | None) -> str:
        now = time.monotonic()
        text = f"{done:,}/{self.total:,} {self.unit}"
        if done == 0:
            self._began = now  # The wait for workers is no part of the speed.
            return text
        speed = done / max(now - self._began, 1e-9)
        if self.unit == "steps":
            text += f", {speed:,.0f} steps/s"
        if done >= self.total:
            return f"{text}, took {duration(now - self._created)}"
        return f"{text}, {duration((self.total - done) / speed if seconds_left is None else seconds_left)} left"
