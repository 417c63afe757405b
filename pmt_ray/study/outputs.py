"""Replacing a run's *outputs*, which are its tables, manifest and report, as a set.

A folder never has some from one run and some from another.
"""

import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from pmt_ray.storage import Folder
from pmt_ray.study.manifest import MANIFEST

RESULTS, PAGE = "results.parquet", "report.html"
_held: ContextVar[dict[str, bytes] | None] = ContextVar("held", default=None)


@contextmanager
def held_back() -> Iterator[dict[str, bytes]]:
    """A context in which `hand_in` stores nothing. Its files gather in the dictionary that this gives."""
    files: dict[str, bytes] = {}
    token = _held.set(files)
    try:
        yield files
    finally:
        _held.reset(token)


def hand_in(folder: Folder, files: Mapping[str, bytes], report_paths: Iterable[str] = ()) -> None:
    """Store `files` in place of their namesakes and of the earlier report, whose files are among `report_paths`.

    No store can swap many files at once. So all of the old go before any of the new come, and a kill leaves a part of
    one or of the other. The page is the first to go and the last to come, so where there is one, all is there.
    """
    if (held := _held.get()) is not None:
        held.update(files)
        return
    outdated = dict.fromkeys([PAGE, *report_paths, *(name for name in files if name != MANIFEST)])
    # The manifest is never absent, and changes when neither run has a table.
    ordered = sorted(files, key=lambda name: (name == PAGE, name != MANIFEST))
    with _ctrl_c_put_off():
        folder.write_together({name: files[name] for name in ordered}, outdated)


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """A context that delays a Ctrl-C until its end, unless that is pressed twice."""
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    presses: list[int] = []

    def note(number: int, frame: object) -> None:
        presses.append(number)
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if presses:
        signal.raise_signal(signal.SIGINT)
