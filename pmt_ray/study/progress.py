"""Progress on standard error: a bar on a terminal, and a plain line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 10


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h")):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


@contextmanager
def show_progress(console: Console, title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number done so far."""
    meter = _Meter(total, unit)
    if total == 0:
        yield lambda done: None
    elif console.is_terminal:
        with Progress(TextColumn(title), BarColumn(16), TextColumn("{task.description}"), console=console) as bar:
            task = bar.add_task(meter.status(0), total=total)
            yield lambda done: bar.update(task, completed=done, description=meter.status(done))
    else:
        printed_at = time.monotonic()
        printed = 0

        def print_line(done: int) -> None:
            nonlocal printed_at, printed
            status = meter.status(done)
            if done != printed and (done == total or time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES):
                console.out(f"{title}: {status}", highlight=False)
                printed_at, printed = time.monotonic(), done

        yield print_line


class _Meter:
    def __init__(self, total: int, unit: str):
        self._total, self._unit = total, unit
        self._created = self._began = time.monotonic()

    def status(self, done: int) -> str:
        now = time.monotonic()
        text = f"{done:,}/{self._total:,} {self._unit}"
        if done == 0:
            self._began = now  # The wait for workers is no part of the speed.
            return text
        speed = done / max(now - self._began, 1e-9)
        if self._unit == "steps":
            text += f", {speed:,.0f} steps/s"
        if done >= self._total:
            return f"{text}, took {duration(now - self._created)}"
        return f"{text}, {duration((self._total - done) / speed)} left"
