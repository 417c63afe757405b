"""One run at a time in a folder."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.storage import DRAFT, Folder

LOCK = ".pmt-lock"
_BEAT_SECONDS = 2
_SILENCE_SECONDS = 20


@contextmanager
def locked(folder: Folder, console: Console) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(_file_lock(folder) if folder.is_local else _lease(folder, console))
        except Timeout:
            raise InputError(
                f"--out: another run is using {folder.address}. Wait for it, or give another folder."
            ) from None
        except OSError as error:
            raise InputError(f"--out: {folder.address} cannot be written: {error}. Give another folder.") from None
        yield


@contextmanager
def _file_lock(folder: Folder) -> Iterator[None]:
    """The system releases it when its holder dies."""
    with FileLock(folder.path(LOCK), timeout=0):
        for part in ("", "blocks", "traces", "cells"):
            for draft in Path(folder.path(part)).glob(f"*.{'[0-9a-f]' * 32}{DRAFT}"):
                draft.unlink(missing_ok=True)
        yield


@contextmanager
def _lease(folder: Folder, console: Console) -> Iterator[None]:
    """An object store has no locks. So each run keeps rewriting a file of its own, and gives way to any that changes.

    Each writes before it looks, so of two that start together at least one sees the other.
    """
    own, done = f"{LOCK}/{uuid.uuid4().hex}", threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(OSError):
                folder.write_json(own, time.time())

    folder.write_json(own, time.time())
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        if others := _beats(folder, own):
            console.out(
                f"Another run holds {folder.address}. Waiting up to {_SILENCE_SECONDS} s to see if it is alive."
            )
            _outwait(folder, own, others)
        yield
    finally:
        done.set()
        heart.join()
        folder.remove(own)


def _outwait(folder: Folder, own: str, others: dict[str, bytes]) -> None:
    for _ in range(_SILENCE_SECONDS):
        time.sleep(1)
        now = _beats(folder, own)
        if any(now.get(path, beat) != beat for path, beat in others.items()):
            raise Timeout(own)
        if not now.keys() & others.keys():
            break
    for path in others:
        folder.remove(path)


def _beats(folder: Folder, own: str) -> dict[str, bytes]:
    found = {}
    for path in {f"{LOCK}/{name}" for name in folder.entries(LOCK)} - {own}:
        with suppress(FileNotFoundError), folder.open(path) as file:
            found[path] = file.read()
    return found
