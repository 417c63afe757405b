"""Results kept in a run's folder under a hash of what decides them, so that running again resumes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pmt_ray.hashing import digest
from pmt_ray.storage import Folder


def path_of(*key: Any) -> str:
    """A key begins with a revision number, to be raised with any change to the results."""
    return f"cells/{digest(*key)}.json"


def read_or_compute(folder: Folder, path: str, compute: Callable[[], Any]) -> Any:
    """The result is made of JSON's types, with NaN and infinities."""
    with suppress(FileNotFoundError, ValueError):  # A damaged result is made again.
        return folder.read_json(path)
    folder.write_json(path, compute())
    return folder.read_json(path)
