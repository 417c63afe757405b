"""Results kept in a run's folder under a hash of what decides them, so that running again resumes."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pmt_ray.hashing import digest
from pmt_ray.storage import DamagedError, Folder, as_json


def path_of(*key: Any) -> str:
    """Where the result that `key` decides is cached.

    A key begins with a revision number, to be raised with any change to the results.
    """
    return f"cells/{digest(*key)}.json"


def stored_paths(folder: Folder) -> set[str]:
    """The path of every cached result. On an object store, one listing is far quicker than asking for each."""
    return {f"cells/{name}" for name in folder.entries("cells")}


def read_if_whole(folder: Folder, path: str) -> Any:
    """The cached result, or None if it is missing or damaged, so that it is made again."""
    with suppress(FileNotFoundError, DamagedError):
        return folder.read_json(path)
    return None


def read_or_compute(folder: Folder, path: str, compute: Callable[[], Any]) -> Any:
    """The cached result, computed and stored first if need be. It has JSON's types, with NaN and infinities."""
    if (stored := read_if_whole(folder, path)) is not None:
        return stored
    folder.write(path, content := as_json(compute()))
    return json.loads(content)  # as a later run will read it
