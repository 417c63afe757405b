"""A folder on any `pyarrow.fs` file system, whose files are there whole or not at all.

Every operation waits out a passing error.
"""

import errno
import json
import posixpath
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from pmt_ray.errors import InputError
from pmt_ray.patience import patiently

T = TypeVar("T")


class DamagedError(InputError):
    """A file was read whole, twice with the same bytes, and they are not what was written."""


class InMemory(str):
    """The address of a folder that is on no disk. It holds the files, so they last as long as a run that has it."""

    files: dict[str, bytes]

    def __new__(cls, text: str = "memory") -> "InMemory":
        (address := super().__new__(cls, text)).files = {}
        return address


@dataclass(frozen=True)
class Folder:
    """A folder on a disk, in an object store or in memory. Its methods take paths relative to it."""

    filesystem: fs.FileSystem
    root: str
    # The absolute path or the URI, as a user would type it.
    address: str

    @classmethod
    def at(cls, place: str | Path) -> "Folder":
        """The folder at a path or a pyarrow.fs URI. It need not exist yet."""
        if isinstance(place, InMemory):
            return _MemoryFolder(None, "", place)
        if "://" not in str(place):
            root = Path(place).expanduser().resolve().as_posix()
            return cls(fs.LocalFileSystem(), root, root)
        try:
            filesystem, root = fs.FileSystem.from_uri(str(place))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{place} cannot be opened: {error}. Give a path or a pyarrow.fs URI.") from error
        root = root.rstrip("/")
        return cls(filesystem, root, root if isinstance(filesystem, fs.LocalFileSystem) else str(place).rstrip("/"))

    @property
    def name(self) -> str:
        return posixpath.basename(self.root)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def path(self, name: str) -> str:
        return posixpath.join(self.root, name) if name else self.root

    def kind_of(self, name: str = "") -> fs.FileType:
        return self._patiently(self.filesystem.get_file_info, self.path(name)).type

    def exists(self, name: str) -> bool:
        return self.kind_of(name) != fs.FileType.NotFound

    def entries(self, name: str = "") -> list[str]:
        """The names of the files and folders directly in the folder `name`, or none if it is missing."""
        # On GCS, pyarrow lists a folder only if an empty object marks it, and most tools write none.
        is_deep = self.filesystem.type_name == "gcs"
        selector = fs.FileSelector(path := self.path(name), allow_not_found=True, recursive=is_deep)
        found = self._patiently(self.filesystem.get_file_info, selector)
        return sorted({each.path[len(path) + 1 :].split("/")[0] if is_deep else each.base_name for each in found})

    def remove(self, name: str) -> None:
        # A try that seemed to fail may have worked. And GCS ends by missing the object that would mark a folder.
        with suppress(FileNotFoundError):
            if (kind := self.kind_of(name)) == fs.FileType.Directory:
                self._patiently(self.filesystem.delete_dir, self.path(name))
            elif kind == fs.FileType.File:
                self._patiently(self.filesystem.delete_file, self.path(name))

    def open(self, name: str) -> pa.NativeFile:
        """The file, for reading a part of it. Nothing is tried again: after an error, `parsed` can tell why."""
        return self.filesystem.open_input_file(self.path(name))

    def read(self, name: str) -> bytes:
        return self._patiently(self._read, name)

    def parsed(self, name: str, parse: Callable[[bytes], T]) -> T:
        """What `parse` makes of the file's bytes. If it fails twice on the same bytes, the file is damaged.

        A Parquet footer has no checksum, so damage to it can raise almost any error.
        """
        earlier = None
        for _ in range(4):
            content = self.read(name)
            try:
                return parse(content)
            except MemoryError:
                raise
            except (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
                if content == earlier:
                    message = f"{address_in(self.address, name)} is damaged ({error}). Run the study again to mend it."
                    raise DamagedError(message) from error
            earlier = content
        raise OSError(f"{address_in(self.address, name)} gives other bytes each time that it is read")

    def write(self, name: str, content: bytes) -> None:
        self.write_together({name: content})

    def write_together(self, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
        """Remove those that are `outdated`, and then put `files` in place, each in the order given.

        On a disk, nothing changes unless there is room for all.
        """
        # An upload to an object store appears only when it is complete. Elsewhere, a rename does the same.
        is_object_store = self.filesystem.type_name in ("s3", "gcs", "abfs")
        drafts = {} if is_object_store else {name: draft_of(name) for name in files}
        try:
            for name, draft in drafts.items():
                self._patiently(self.filesystem.create_dir, posixpath.dirname(self.path(name)))
                self._patiently(self._write, draft, files[name])
        except OSError:
            for draft in drafts.values():
                self.remove(draft)
            raise
        for name in outdated:
            self.remove(name)
        for name, content in files.items():
            if is_object_store:
                self._patiently(self._write, name, content)
            else:
                self._patiently(self.filesystem.move, self.path(drafts[name]), self.path(name))

    def read_json(self, name: str) -> Any:
        return self.parsed(name, json.loads)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, as_json(value))

    def read_table(self, name: str) -> pa.Table:
        return self.parsed(name, table_in)

    def _patiently(self, call: Callable[..., T], *arguments: Any) -> T:
        return patiently(partial(call, *arguments), self.address)

    def _read(self, name: str) -> bytes:
        with self.open(name) as file:
            if len(content := file.read()) < file.size():
                raise OSError(f"the reading of {name} was cut short")
        return content

    def _write(self, name: str, content: bytes) -> None:
        with self.filesystem.open_output_stream(self.path(name), compression=None) as stream:
            stream.write(content)


class _MemoryFolder(Folder):
    address: InMemory

    def kind_of(self, name: str = "") -> fs.FileType:
        if name in self.address.files:
            return fs.FileType.File
        return fs.FileType.Directory if self.entries(name) else fs.FileType.NotFound

    def entries(self, name: str = "") -> list[str]:
        start = posixpath.join(name, "")
        return sorted({path.removeprefix(start).split("/")[0] for path in self.address.files if path.startswith(start)})

    def remove(self, name: str) -> None:
        for path in [path for path in self.address.files if f"{path}/".startswith(f"{name}/")]:
            del self.address.files[path]

    def open(self, name: str) -> pa.NativeFile:
        if name not in self.address.files:
            raise FileNotFoundError(errno.ENOENT, "No such file", name)
        return pa.BufferReader(self.address.files[name])

    def write_together(self, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
        for name in outdated:
            self.remove(name)
        self.address.files.update(files)


def draft_of(name: str) -> str:
    """A new name under which to write the file `name`, until it is whole."""
    return f"{name}.{uuid.uuid4().hex}.part"


def is_draft(name: str) -> bool:
    return bool(re.search(r"\.[0-9a-f]{32}\.part$", name))


def as_json(value: Any, as_given: bool = False) -> bytes:
    """`value` as JSON, with NumPy's values stored as Python's.

    Any other type that JSON lacks is an error. With `as_given`, which is for a user's own values, it becomes text.
    """

    def plain(item: Any) -> Any:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        if as_given:
            return str(item)
        raise TypeError(f"A {type(item).__name__} would not be read back as it was stored.")

    return json.dumps(value, indent=1, ensure_ascii=False, skipkeys=as_given, default=plain).encode()


def table_in(content: bytes) -> pa.Table:
    return parquet_in(pa.BufferReader(content)).read(use_threads=False)


def parquet_in(file: pa.NativeFile) -> pq.ParquetFile:
    return pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)


def as_parquet(table: pa.Table, **options: Any) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="lz4", write_page_checksum=True, **options)
    return buffer.getvalue().to_pybytes()


def address_in(address: str, name: str) -> str:
    """The address of the file `name` in a folder, or with ".." beside it. A URI's options stay at its end."""
    if "://" not in address:
        return posixpath.normpath(posixpath.join(address, name))
    parts = urlsplit(address)
    return parts._replace(path=posixpath.normpath(posixpath.join("/", parts.path, name))).geturl()
