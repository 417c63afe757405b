"""A folder on any `pyarrow.fs` file system, whose files are there whole or not at all."""

import json
import posixpath
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from pmt_ray.errors import InputError

DRAFT = ".part"


@dataclass(frozen=True)
class Folder:
    filesystem: fs.FileSystem
    root: str
    # The absolute path or the URI, as a user would type it.
    address: str

    @classmethod
    def at(cls, place: str | Path) -> "Folder":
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
        return self.filesystem.get_file_info(self.path(name)).type

    def exists(self, name: str) -> bool:
        return self.kind_of(name) != fs.FileType.NotFound

    def entries(self, name: str = "") -> list[str]:
        selector = fs.FileSelector(self.path(name), allow_not_found=True)
        return sorted(entry.base_name for entry in self.filesystem.get_file_info(selector))

    def remove(self, name: str) -> None:
        kind = self.kind_of(name)
        if kind == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path(name))
        elif kind == fs.FileType.File:
            self.filesystem.delete_file(self.path(name))

    def open(self, name: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path(name))

    def write(self, name: str, content: bytes) -> None:
        self.write_together({name: content})

    def write_together(self, files: Mapping[str, bytes]) -> None:
        """On a disk, none is replaced unless there is room for all."""
        # An upload to an object store appears only when it is complete. Elsewhere, a rename does the same.
        suffix = "" if self.filesystem.type_name in ("s3", "gcs", "abfs") else f".{uuid.uuid4().hex}{DRAFT}"
        try:
            for name, content in files.items():
                if suffix:
                    self.filesystem.create_dir(posixpath.dirname(self.path(name)))
                with self.filesystem.open_output_stream(self.path(name + suffix), compression=None) as stream:
                    stream.write(content)
        except OSError:
            for name in files if suffix else ():
                self.remove(name + suffix)
            raise
        for name in files if suffix else ():
            self.filesystem.move(self.path(name + suffix), self.path(name))

    def read_json(self, name: str) -> Any:
        with self.open(name) as file:
            return json.loads(file.read())

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, as_json(value))

    def read_table(self, name: str) -> pa.Table:
        with self.open(name) as file:
            return pq.ParquetFile(file).read()


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, skipkeys=True, default=str).encode()


def as_parquet(table: pa.Table, **options: Any) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="lz4", write_page_checksum=True, **options)
    return buffer.getvalue().to_pybytes()


def address_in(address: str, name: str) -> str:
    """Of a file in a folder, or with ".." beside it. A URI's options stay at its end."""
    if "://" not in address:
        return posixpath.normpath(posixpath.join(address, name))
    parts = urlsplit(address)
    return parts._replace(path=posixpath.normpath(posixpath.join("/", parts.path, name))).geturl()
