"""Compiling a function with numba, and caching the result.

Left alone, numba compiles a function again only when its own file changes, though the result holds the functions and
constants of other files too. And it refuses to load a module for which it finds no folder to write to.
"""

import ast
import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import config

_PACKAGE = Path(__file__).parent


def compiled(function: Any = None, **options: Any) -> Any:
    """A decorator that takes the place of `numba.njit(cache=True)`, with the same options."""
    if function is None:
        return partial(compiled, **options)
    dispatcher: Any = numba.njit(**options)(function)
    if dispatcher is function:  # under NUMBA_DISABLE_JIT
        return function
    # The cache's files are named after this. numba saves its index before the code, so under a name that stayed the
    # same, one worker could load the old code while another was saving the new.
    name = function.__qualname__
    function.__qualname__ = f"{name}-{_hash_of_sources(Path(function.__code__.co_filename))}"
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # Neither the install nor the home can be written.
        with suppress(OSError, RuntimeError):  # With no temporary folder either, each process compiles for itself.
            _in_temporary_folder(dispatcher.enable_caching)
    finally:
        function.__qualname__ = name
    return dispatcher


def _in_temporary_folder(enable: Callable[[], None]) -> None:
    folder = Path(tempfile.gettempdir(), f"pmt-ray-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # A cache is code that will run, so nobody else may have been able to write it.
    if folder.lstat().st_uid == os.getuid() and not folder.lstat().st_mode & 0o022:
        from unittest.mock import patch  # It is slow to import.

        with patch.object(config, "CACHE_DIR", str(folder)):
            enable()


@cache
def _hash_of_sources(file: Path) -> str:
    """A hash of the file, and of every file in this package that it imports, directly or not."""
    files = [file]
    for each in files:  # It grows as it is read.
        files += [path for path in _imported_by(each) if path not in files]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


@cache
def _imported_by(file: Path) -> list[Path]:
    """This package's files that `file` imports at its top. A compiled function can use no others."""
    imports = [node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ImportFrom)]
    names = [f"{node.module}{end}" for node in imports for end in ("", *(f".{alias.name}" for alias in node.names))]
    paths = (_PACKAGE.parent / f"{name.replace('.', '/')}.py" for name in names if name.startswith("pmt_ray."))
    return [path for path in paths if path.is_file()]
