"""Importing a user's modules from beside their study, in a process that may run many studies.

Python keeps a module once it is imported. So a module is forgotten here when its file has been edited, or when a later
study's folder has another of the same name.
"""

import importlib
import importlib.util
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pmt_ray.errors import InputError, suggest

_NEVER_FORGOTTEN = ("__main__", "pmt_ray")
# The environments that importing each module registered.
_REGISTERED: dict[str, dict[str, EnvSpec]] = defaultdict(dict)
# For each study's folder, the files that were imported from it, by module, as they were then.
_IMPORTED: dict[Path, dict[str, tuple[Path, bytes]]] = {}


def look_for_modules_in(folder: Path) -> None:
    """Put `folder` on the import path, after installed packages and before the folders of earlier studies."""
    for other, imported in _IMPORTED.items():
        edited = [file for file, source in imported.values() if _source_of(file) != source]
        for file in edited:  # Python would miss an edit within a second that keeps the size.
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        # A module that was not edited may hold parts of one that was.
        for name in [name for name in imported if edited or (other != folder and _lies_in(folder, name))]:
            del imported[name]
            _forget(name)
    importlib.invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    _IMPORTED.setdefault(folder, {})
    _put_before(folder, [str(other) for other in _IMPORTED])


def import_users_module(module: str, folder: Path) -> ModuleType:
    look_for_modules_in(folder)
    _prefer(module.partition(".")[0], folder)
    try:
        with noting_imports(folder, module), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")
            return importlib.import_module(module)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(
            f"the module {module!r} could not be imported: {type(error).__name__}: {error}. "
            f"It must be installed, or lie in {folder}."
        ) from error


@contextmanager
def noting_imports(folder: Path, *modules: str) -> Iterator[None]:
    """Note the source of `modules`, and of those that are imported meanwhile, if they come from `folder`."""
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in (set(sys.modules) - before).union(modules):
            file, is_ours = _file_of(name), name.partition(".")[0] in _NEVER_FORGOTTEN
            if file and file.suffix == ".py" and file.is_relative_to(folder) and _lies_in(folder, name) and not is_ours:
                _IMPORTED.setdefault(folder, {}).setdefault(name, (file, _source_of(file)))


def users_factory(module: str, name: str, folder: Path) -> Any:
    """The function or class that `python:MODULE:FACTORY` names."""
    imported = import_users_module(module, folder)
    if not callable(factory := getattr(imported, name, None)):
        names = [key for key, value in vars(imported).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"the module {module!r} has no function or class {name!r}. {suggest(name, names)}")
    return factory


@contextmanager
def with_its_own_ids(module: str) -> Iterator[None]:
    """Wrap an import of `module`, so that afterwards the ids that it registers with Gymnasium are its own.

    Two modules may register one id, and importing the first again would not win it back.
    """
    before = dict(gym.registry)
    yield
    for env_id, spec in gym.registry.items():
        if spec is not (earlier := before.get(env_id)):
            _REGISTERED[module][env_id] = spec
            if earlier:  # The program itself may have imported its module.
                entry = earlier.entry_point
                home = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
                _REGISTERED[home].setdefault(env_id, earlier)
    for env_id, spec in _REGISTERED[module].items():
        # One that the program registered for itself stays.
        if any(gym.registry.get(env_id) is theirs[env_id] for theirs in _REGISTERED.values() if env_id in theirs):
            gym.registry[env_id] = spec


def _prefer(name: str, folder: Path) -> None:
    """Make `name` mean the module in `folder`, and not one in the working directory or beside a script."""
    if name in _NEVER_FORGOTTEN or name in sys.stdlib_module_names or not _lies_in(folder, name):
        return
    rivals = [entry for entry in sys.path if not entry.endswith("-packages") and _lies_in(Path(entry), name)]
    _put_before(folder, rivals)
    loaded = _file_of(name)
    if (
        loaded
        and not loaded.is_relative_to(folder)
        and any(loaded.is_relative_to(Path(it).absolute()) for it in rivals)
    ):
        _forget(name)


def _put_before(folder: Path, entries: list[str]) -> None:
    place = next(at for at, entry in enumerate(sys.path) if entry in (str(folder), *entries))
    sys.path.remove(str(folder))
    sys.path.insert(place, str(folder))


def _lies_in(folder: Path, module: str) -> bool:
    return PathFinder.find_spec(module.partition(".")[0], [str(folder.absolute())]) is not None


def _forget(module: str) -> None:
    """Forget a module, its submodules, and the environments that they define."""
    names = {name for name in sys.modules if f"{name}.".startswith(f"{module}.")}
    for name in names:
        del sys.modules[name]
        _REGISTERED.pop(name, None)
    for env_id, spec in list(gym.registry.items()):
        if getattr(spec.entry_point, "__module__", None) in names:
            del gym.registry[env_id]


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _source_of(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
