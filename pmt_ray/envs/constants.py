"""The settings that a user's code reads from its modules and classes, such as a global `GRAVITY = 9.8`.

A program may change such a *constant* as it runs, and then the source does not show its value. Constants are found by
reading bytecode, so that stale results are not reused, and so that workers can be given the driver's values.
"""

import dis
import inspect
import pkgutil
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, MutableMapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from pmt_ray.envs.provenance import is_installed, is_users

_MONTH = 30 * 86_400
# Python's own names, and a process's number.
_NO_SETTING = re.compile("^__|(^|_)pid$", re.IGNORECASE)
_adopted: set["Place"] = set()


class Place(NamedTuple):
    """Where a variable is kept."""

    owner: str  # as MODULE: or MODULE:CLASS
    name: str
    key: str | None = None  # within a dict

    def __str__(self) -> str:
        return f"{self.owner.rstrip(':').replace(':', '.')}.{self.name}" + (f"[{self.key!r}]" if self.key else "")


Constants = dict[Place, Any]


def variables_of(definitions: Iterable[Any]) -> dict[Place, Any]:
    """Each global, enclosed variable and class attribute that these classes and functions may come to read."""
    return _Reach(definitions).variables


def constants_of(definitions: Iterable[Any]) -> Constants:
    """The numbers and words that these definitions read, from variables or from dicts, and never assign."""
    reach = _Reach(definitions)
    found = {place: value for place, value in reach.variables.items() if not reach.assigns(place)}
    for place, value in list(found.items()):
        if isinstance(value, dict) and len(value) <= 100:
            found |= {place._replace(key=key): item for key, item in value.items() if key and isinstance(key, str)}
    return {place: value for place, value in found.items() if _is_setting(value) and not _NO_SETTING.search(place.name)}


def as_text(constants: Constants) -> dict[str, str]:
    return {str(place): str(value) for place, value in constants.items()}


def adopt(constants: Constants) -> list[str]:
    """A sentence for each constant that differed here, after each has been set to the driver's value.

    A worker needs this because it imports modules afresh.
    """
    changes = []
    for place in sorted(constants.keys() - _adopted, key=str):
        _adopted.add(place)
        # What is defined in a script, a notebook or a function travels with its values.
        with suppress(ImportError, AttributeError, ValueError, KeyError):
            owner = pkgutil.resolve_name(place.owner)
            held: MutableMapping[str, Any] = getattr(owner, place.name) if place.key else vars(owner)
            if repr(imported := held[place.key or place.name]) != repr(value := constants[place]):
                if place.key:
                    held[place.key] = value
                else:
                    setattr(owner, place.name, value)
                changes.append(f"{place} = {value!r}, as in the calling program, though its file gives {imported!r}")
    return changes


class _Reach:
    """The variables that some definitions may read, found by following the user's own code and no library's.

    Bytecode does not say whose attribute is read, so its name is looked up in every module and class that was met.
    """

    def __init__(self, definitions: Iterable[Any]):
        self.variables: dict[Place, Any] = {}
        self._owners: dict[str, Mapping[str, Any]] = {}
        self._names: dict[str, set[str]] = defaultdict(set)  # by the instruction that uses them
        waiting, seen = list(definitions), set[int]()
        while waiting := [item for item in waiting if id(item) not in seen and _is_theirs(item)]:
            seen.update(map(id, waiting))
            waiting = [inner for item in waiting for inner in self._open(item)]
            attributes = sorted(self._names["LOAD_ATTR"] | self._names["LOAD_METHOD"])
            for owner, held in self._owners.items():
                self.variables |= {Place(owner, name): held[name] for name in attributes if name in held}
            waiting += self.variables.values()

    def assigns(self, place: Place) -> bool:
        stores = ["STORE_GLOBAL"] if place.owner.endswith(":") else ["STORE_ATTR", "STORE_DEREF"]
        return any(place.name in self._names[store] for store in stores)

    def _open(self, item: Any) -> list[Any]:
        """The definitions inside a module, class or function. What it holds and reads is noted on the way."""
        if inspect.ismodule(item):
            self._owners[f"{item.__name__}:"] = vars(item)
            return []
        if inspect.isclass(item):
            self._owners[f"{item.__module__}:{item.__qualname__}"] = members = vars(item)
            wrappers = [it for it in members.values() if isinstance(it, property | staticmethod | classmethod)]
            inner = [it.fget if isinstance(it, property) else it.__func__ for it in wrappers]
            return [*item.__bases__, *members.values(), *inner]
        for name, cell in zip(item.__code__.co_freevars, item.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is empty.
                self.variables[Place(f"{item.__module__}:{item.__qualname__}", name)] = cell.cell_contents
        for each in _uses_of_names(item.__code__):
            self._names[each.opname].add(each.argval)
            # A function from a script has globals of its own on a worker.
            if each.opname == "LOAD_GLOBAL" and each.argval in item.__globals__:
                self.variables[Place(f"{item.__module__}:", each.argval)] = item.__globals__[each.argval]
        return []


@lru_cache(maxsize=4096)  # Each reset asks again.
def _uses_of_names(code: CodeType) -> tuple[dis.Instruction, ...]:
    own = (each for each in dis.get_instructions(code) if each.opcode in (*dis.hasname, *dis.hasfree))
    inner = (_uses_of_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return tuple(chain(own, *inner))


def _is_theirs(item: Any) -> bool:
    """Whether `item` is a module, class or function of the user's, and not of an installed library."""
    if not (inspect.ismodule(item) or inspect.isclass(item) or inspect.isfunction(item)):
        return False
    name = item.__name__ if inspect.ismodule(item) else str(item.__module__)
    file = getattr(item if inspect.ismodule(item) else sys.modules.get(name), "__file__", None)
    return name == "__main__" or (is_users(name) and isinstance(file, str) and not is_installed(Path(file)))


def _is_setting(value: Any) -> bool:
    """Whether `value` is a number or a word. A recent time, a path or a run's name is not: those differ by run."""
    if isinstance(value, tuple):
        return all(map(_is_setting, value))
    if isinstance(value, str):
        return bool(re.fullmatch("[A-Za-z_]+", value))
    return isinstance(value, int | float | np.integer | np.floating) and not time.time() - _MONTH < value < time.time()
