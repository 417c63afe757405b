"""Letting only one run at a time use a folder: by the system's lock where there is one, and otherwise by a lease."""

import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder, is_draft

LOCK = ".pmt-lock"
# On a disk, LOCK may be a file, so leases have a folder of another name.
LEASES_ON_DISK = ".pmt-leases"
_BEAT_SECONDS = 2
_SILENCE_SECONDS = 20


@contextmanager
def locked(folder: Folder, console: Console) -> Iterator[None]:
    """A context in which no other run can use the folder. The drafts that a killed run left on a disk are removed."""
    with ExitStack() as held:
        try:
            if not folder.is_local:
                held.enter_context(_lease(folder, LOCK, console))
            elif _has_system_locks(folder):  # The system releases one when its holder dies.
                held.enter_context(FileLock(folder.path(LOCK), timeout=0))
            else:
                held.enter_context(_lease(folder, LEASES_ON_DISK, console))
            if folder.is_local:
                _remove_drafts(folder)
        except Timeout:
            raise InputError(
                f"--out: another run is using {folder.address}. Wait for it, or give another folder."
            ) from None
        except OSError as error:
            raise InputError(f"--out: {folder.address} cannot be written: {error}. Give another folder.") from None
        yield


def _has_system_locks(folder: Folder) -> bool:
    """Whether `flock` works in the folder. On Lustre, NFS and FUSE mounts it may not.

    filelock would then fail, or leave a lock that outlives its holder.
    """
    if sys.platform == "win32":
        return True
    import fcntl

    Path(folder.root).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder.root) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _remove_drafts(folder: Folder) -> None:
    for part in ("", "blocks", "traces", "cells", "probes", "figures"):
        for path in Path(folder.path(part)).glob("*"):
            if is_draft(path.name):
                path.unlink(missing_ok=True)


@contextmanager
def _lease(folder: Folder, leases: str, console: Console) -> Iterator[None]:
    """Where there are no locks, each run keeps rewriting a file of its own, and gives way to any that changes.

    Each writes before it looks, so of two that start together at least one sees the other.
    """
    own, done = f"{leases}/{uuid.uuid4().hex}", threading.Event()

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
        with suppress(OSError):  # It expires anyway.
            folder.remove(own)


def _outwait(folder: Folder, own: str, others: dict[str, bytes]) -> None:
    """Wait until the `others`' leases are gone or have expired. If one is renewed, raise `Timeout`."""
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
    """The content of every lease but our `own`, by its path."""
    found, leases = {}, own.partition("/")[0]
    for path in {f"{leases}/{name}" for name in folder.entries(leases)} - {own}:
        with suppress(FileNotFoundError):
            found[path] = folder.read(path)
    return found
