"""From a study's keys to its cells: a list is swept, and `include` adds more."""

import itertools
import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Any, TypeVar

from pmt_ray.errors import InputError
from pmt_ray.keys import Keys
from pmt_ray.study.nesting import DEEPEST, TOO_DEEP, check_nesting
from pmt_ray.values import LISTS, explain, refuse_unknown_keys

MOST_CELLS = 2000
_MOST_COMBINATIONS = 10 * MOST_CELLS  # with those that repeat a cell

CellT = TypeVar("CellT", bound=Keys)


def overridden(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The keys as the user gave them, from a file or a dict, with `overrides`."""
    check_nesting([*keys.values(), *overrides.values()])
    return _overridden(keys, overrides)


def _overridden(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override replaces its key, but a dotted key, or an `env` of the same family, changes only a part of it."""
    # In a mixing study, either way of giving the error replaces the other.
    errors = {"rel_error", "epsilon"} if "tasks" in keys else set()
    dropped = errors if errors & overrides.keys() else set()
    result = {key: value for key, value in keys.items() if key not in dropped}
    for key, value in overrides.items():
        if key == "env" and isinstance(old := result.get(key), Mapping) and isinstance(value, Mapping):
            value = {**old, **value} if value.get("family", old.get("family")) == old.get("family") else value
        result = _with(result, key.split(".") if isinstance(key, str) else [key], value)
    return result


def _with(mapping: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if len(path) > DEEPEST:
        raise InputError(f"{path[0]}: {TOO_DEEP}")
    if not isinstance(mapping, Mapping | None):
        raise InputError(f"{path[0]} cannot be set alone, as what holds it is not a mapping. Give the whole key.")
    return {**(mapping or {}), path[0]: _with((mapping or {}).get(path[0]), path[1:], value)}


def expand(keys: Mapping[str, Any], model: type[CellT], identity: Callable[[CellT], Hashable] = repr) -> list[CellT]:
    """The distinct cells. Lists inside `env` are swept too."""
    base, unswept = dict(keys), [name for name, key in model.declared().items() if not key.swept]
    extras = base.pop("include", None) or []
    if not isinstance(extras, list | tuple) or not all(isinstance(extra, Mapping) for extra in extras):
        raise InputError("include: give a list of overrides, such as [{seed: 1, seeds: 5}].")
    cells: dict[Hashable, CellT] = {}
    variants: list[Mapping[str, Any]] = [{}, *extras]
    combinations = itertools.count(1)
    for number, extra in enumerate(variants):
        try:
            merged, room = _overridden(base, extra), MOST_CELLS - len(cells)
            refuse_unknown_keys(merged, [*model.model_fields, *([] if extra else ["include"])])
            if isinstance(merged.get("seeds"), LISTS):
                raise ValueError(
                    "seeds: give the number of repeats, such as seeds: 3. The master seed is the key seed."
                )
            if "env" in merged:
                merged["env"] = _envs(merged["env"], room)
            for cell in map(model.model_validate, grid(merged, unswept, room)):
                cells.setdefault(identity(cell), cell)
                if next(combinations) > _MOST_COMBINATIONS:
                    raise ValueError("The study gives the same cells many times over. Remove the repeated entries.")
        except ValueError as error:
            message = explain(error)
            raise InputError(f"include, entry {number}: {message}" if number else message) from None
    return list(cells.values())


def grid(keys: Mapping[str, Any], unswept: Collection[str] = (), room: int = MOST_CELLS) -> Iterator[dict[str, Any]]:
    """Every combination of the values that are lists."""
    swept = {key: value for key, value in keys.items() if key not in unswept and isinstance(value, LISTS)}
    for key, values in swept.items():
        if len(values) == 0:
            raise ValueError(f"{key}: the list is empty. Give a value, or remove the key.")
    if math.prod(map(len, swept.values())) > room:
        raise ValueError(f"The study is too large: it has over {MOST_CELLS:,} cells. Shorten {' or '.join(swept)}.")
    for values in itertools.product(*swept.values()):
        yield {**keys, **dict(zip(swept, values, strict=True))}


def _envs(given: Any, room: int) -> list[Any]:
    entries = given if isinstance(given, list | tuple) else [given]
    each = (grid(entry, room=room) if isinstance(entry, Mapping) else [entry] for entry in entries)
    return list(itertools.islice(itertools.chain.from_iterable(each), room + 1))
