"""A folder on the driver's disk, for nodes that do not share that disk.

An actor beside the driver reads and writes it for them. A node that does see the disk uses it directly.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import pyarrow as pa
import ray

from pmt_ray.rollout.cluster import beside_driver, is_private, own_errors
from pmt_ray.storage import Folder, draft_of


@contextmanager
def reachable(folder: Folder) -> Iterator[Folder]:
    """The same folder, in a form that works on whichever node it is sent to."""
    if not folder.is_local or is_private():
        yield folder
        return
    # A node may have another folder of the same name. Only the real one has this file.
    marker = draft_of("marker")
    folder.write(marker, b"")
    server: Any = ray.remote(Server).options(max_concurrency=4, **beside_driver()).remote(folder)
    try:
        yield _ServedFolder(folder.filesystem, folder.root, folder.address, server, folder.path(marker))
    finally:
        ray.kill(server)
        folder.remove(marker)


class Server:
    def __init__(self, folder: Folder):
        self._folder = folder

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._folder, method)(*arguments)


@dataclass(frozen=True)
class _ServedFolder(Folder):
    server: Any
    marker: str

    def _do(self, method: str, *arguments: Any) -> Any:
        if os.path.exists(self.marker):
            return getattr(Folder(self.filesystem, self.root, self.address), method)(*arguments)
        with own_errors():
            result = ray.get(self.server.call.remote("read" if method == "open" else method, *arguments))
        return pa.BufferReader(result) if method == "open" else result

    # Every other method of a folder goes through these.
    kind_of = partialmethod(_do, "kind_of")
    entries = partialmethod(_do, "entries")
    remove = partialmethod(_do, "remove")
    open = partialmethod(_do, "open")
    read = partialmethod(_do, "read")
    write_together = partialmethod(_do, "write_together")
