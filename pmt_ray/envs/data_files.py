"""The data files behind an environment: those that it is seen to read, and those that its kwargs name.

Stored rollouts must not be reused once such a file has changed, so each is hashed.
"""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from pmt_ray.envs.modules import import_users_module
from pmt_ray.envs.provenance import is_installed, is_users
from pmt_ray.hashing import digest

# A keyword with one of these words names a place to write to.
_OUTPUTS = {"cache", "log", "logs", "out", "output", "results", "save", "temp", "tmp"}
_CODE = (".py", ".pyc", ".so", ".nbi", ".nbc")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/run")
_BYTES_OF_A_FILE, _BYTES_IN_A_FOLDER, _FILES_OF_A_FOLDER = 1 << 28, 1 << 20, 1000
_this_thread = threading.local()


@dataclass(frozen=True)
class FileUse:
    """The paths that some code's kwargs name, and those that it was seen to read, list or write."""

    named: set[Path] = field(default_factory=set)
    read: set[Path] = field(default_factory=set)
    listed: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)

    def __or__(self, other: "FileUse") -> "FileUse":
        return FileUse(*(mine | getattr(other, key) for key, mine in vars(self).items()))

    def inputs(self, folder: Path) -> set[str]:
        """The paths and glob patterns of the data that it depends on, relative to `folder` where they lie in it."""
        read = {path for path in self.read - self.written if _may_be_data(path, folder)}
        found = read | {path for path in self.named - self.written if path.is_file()}
        found |= {path.parent / f"*{path.suffix}" for path in read if path.parent in self.listed}
        found |= {place / "**/*" for place in self.named if place.is_dir() and _any_in(place, read | self.listed)}
        kept = (path for path in found if not any(each.match(str(path)) for each in self.written))
        return {str(path.relative_to(folder) if path.is_relative_to(folder) else path) for path in kept}


_USED_ON_IMPORT: dict[tuple[str, Path], FileUse] = defaultdict(FileUse)


@contextmanager
def recording_files() -> Iterator[FileUse]:
    """A `FileUse` that fills with what Python opens on this thread. A library that opens files from C is not seen."""
    _add_hook()
    _this_thread.use = use = FileUse()
    try:
        yield use
    finally:
        _this_thread.use = None


def files_of_import(module: str, folder: Path) -> FileUse:
    """The files that importing `module` uses, even if an earlier task has imported it already."""
    if is_users(module):
        with recording_files() as used:
            import_users_module(module, folder)
        _USED_ON_IMPORT[module, folder] |= used
    return _USED_ON_IMPORT[module, folder]


def named_files(kwargs: Mapping[str, Any], folder: Path) -> dict[str, Path]:
    """The user's own files that keywords such as `xml_file` name."""
    names = {key: it for key, it in kwargs.items() if isinstance(it, str) and key.endswith(("file", "path"))}
    return {key: path for key, name in names.items() if (path := folder / Path(name).expanduser()).is_file()}


def named_in(kwargs: Any, folder: Path) -> FileUse:
    """The existing paths that `kwargs` name at any depth, relative to the study's folder or the working directory."""
    bases = (folder, Path.cwd())
    paths = {Path(os.path.abspath(base / os.path.expanduser(text))) for text in _strings(kwargs) for base in bases}
    # A folder that holds the study holds much else.
    return FileUse(named={path for path in paths if os.path.exists(path) and not _any_in(path, bases)})


def hashes_of(use: FileUse, folder: Path) -> dict[str, str | None]:
    return {name: hash_of_input(name, folder) for name in use.inputs(folder)}


def hash_of_input(name: str, folder: Path) -> str | None:
    """The hash of one of a `FileUse`'s inputs, or None if this machine does not have it."""
    place, star, pattern = name.partition("*")
    with suppress(OSError):
        if not star:
            return _hash_of(folder / name, _BYTES_OF_A_FILE)
        if (root := folder / place).is_dir():
            found = islice(root.glob(star + pattern), _FILES_OF_A_FOLDER)
            files = [path for path in found if path.is_file() and _may_be_data(path, root)]
            return digest({str(path.relative_to(root)): _hash_of(path, _BYTES_IN_A_FOLDER) for path in files})
    return None


@cache
def _add_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    """The audit hook, which adds each path that is opened or listed to this thread's `FileUse`."""
    if event not in ("open", "os.listdir", "os.scandir") or not (use := getattr(_this_thread, "use", None)):
        return
    if isinstance(name := arguments[0] or ".", int) or "<frozen importlib" in sys._getframe(1).f_code.co_filename:
        return
    with suppress(OSError, TypeError):  # An error here would be raised from the user's own call.
        is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        seen = use.written if is_writing else use.read if event == "open" else use.listed
        seen.add(Path(os.path.abspath(os.fsdecode(name))))


def _may_be_data(path: Path, folder: Path) -> bool:
    is_near = path.is_relative_to(folder)
    is_hidden = any(part.startswith(".") for part in (path.relative_to(folder) if is_near else path).parts)
    is_system = not is_near and any(map(path.is_relative_to, _SYSTEM))
    # Libraries read every package's metadata when they first look for plug-ins.
    is_metadata = path.parent.suffix in (".egg-info", ".dist-info")
    return not (is_hidden or is_system or is_metadata or path.suffix in _CODE or is_installed(path))


def _any_in(folder: Path, paths: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in paths)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping):
        yield from _strings([it for key, it in value.items() if _OUTPUTS.isdisjoint(str(key).lower().split("_"))])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)


def _hash_of(path: Path, most_bytes: int) -> str:
    if not path.is_file():  # A pipe would never end.
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return digest(size := path.stat().st_size, file.read(min(size, most_bytes)))
