"""From a study's keys to its cells: a list is swept, and `include` adds more."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.study.cell import Cell
from pmt_ray.study.file import read_study
from pmt_ray.study.values import refuse_unknown_keys

MOST_CELLS = 2000
_EXAMPLES = {"tasks": "tasks: [Hopper, Ant]", "tau": "tau: 1000", "env": "env: Hopper-v4"}


@dataclass(frozen=True)
class Study:
    name: str
    folder: Path  # what its paths are relative to
    keys: dict[str, Any]  # as given, with overrides
    cells: list[Cell]


def load_study(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Study:
    if isinstance(source, Mapping):
        name, folder, keys = "study", Path.cwd(), dict(source)
    else:
        path = Path(source).expanduser()
        name, folder, keys = path.stem, path.absolute().parent, read_study(path)
    keys = _overridden(keys, overrides or {})
    cells = _cells(keys)
    _refuse_idle_precision(cells)
    _refuse_absurd(cells)
    return Study(name, folder, keys, cells)


def _overridden(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Either way of giving the error replaces the other."""
    errors = {"rel_error", "epsilon"}
    dropped = errors if errors & overrides.keys() else set()
    return {key: value for key, value in keys.items() if key not in dropped} | dict(overrides)


def _cells(keys: Mapping[str, Any]) -> list[Cell]:
    base = dict(keys)
    extras = base.pop("include", None) or []
    if not isinstance(extras, list | tuple) or not all(isinstance(extra, Mapping) for extra in extras):
        raise InputError("include: give a list of overrides, such as [{tau: 300, policy: random}].")
    cells: dict[str, Cell] = {}
    variants: list[Mapping[str, Any]] = [{}, *extras]
    for number, extra in enumerate(variants):
        try:
            refuse_unknown_keys(extra or keys, [*Cell.model_fields, *([] if extra else ["include"])])
            for cell in _grid(_overridden(base, extra), room=MOST_CELLS - len(cells)):
                cells.setdefault(digest(cell.columns(), [task.model_dump() for task in cell.tasks]), cell)
        except ValueError as error:
            message = _explain(error) if isinstance(error, ValidationError) else str(error)
            raise InputError(f"include, entry {number}: {message}" if number else message) from None
    return list(cells.values())


def _grid(keys: Mapping[str, Any], room: int) -> Iterator[Cell]:
    swept = {k: v for k, v in keys.items() if k != "tasks" and isinstance(v, list | tuple | range | np.ndarray)}
    if "seeds" in swept:
        raise ValueError("seeds: give the number of repeats, such as seeds: 3. The master seed is the key seed.")
    for key, values in swept.items():
        if len(values) == 0:
            raise ValueError(f"{key}: the list is empty. Give a value, or remove the key.")
    if math.prod(map(len, swept.values())) > room:
        raise ValueError(f"The study is too large: it has over {MOST_CELLS:,} cells. Shorten {' or '.join(swept)}.")
    for values in itertools.product(*swept.values()):
        yield Cell.model_validate({**keys, **dict(zip(swept, values, strict=True))})


def _explain(error: ValidationError) -> str:
    lines = []
    for fault in error.errors():
        where = [f"entry {part + 1}" if isinstance(part, int) else part for part in fault["loc"]]
        if fault["type"] == "missing":
            what = f"this key is needed, as in {_EXAMPLES[where[-1]]}."
        else:
            what = str(fault.get("ctx", {}).get("error", f"{fault['msg']}."))
        lines.append(f"{', '.join(where)}: {what}" if where else what)
    return "\n".join(lines)


def _refuse_idle_precision(cells: list[Cell]) -> None:
    """Direct cells ignore it, so a study of nothing else would silently not give what was asked."""
    if not any(cell.grows for cell in cells) and any(cell.precision for cell in cells):
        raise InputError("precision: only a pool can grow. Set method: resampled, or leave precision empty.")


def _refuse_absurd(cells: list[Cell]) -> None:
    """Arithmetic alone, so that a slip of a few zeros is refused at once."""
    # Cells that differ only in the error share their traces.
    distinct = {digest(cell.columns() | {"rel_error": None, "epsilon": None}): cell for cell in cells}.values()
    visits = [(cell, cell.seeds * cell.visits_per_repeat) for cell in distinct]
    length = ", ".join(sorted({"horizon" if cell.method == "direct" else "pool" for cell in cells}))
    sizes = [
        (sum(n * cell.tau for cell, n in visits), 10**10, "environment steps", f"tau, {length} or seeds"),
        (sum(n for _, n in visits), 10**8, "visits", f"{length} or seeds"),
        (sum(cell.seeds * cell.num_starts for cell in distinct), 10**8, "sampled starts", "starts or seeds"),
        (sum(cell.seeds * cell.size for cell in cells), 10**6, "tasks over all cells and seeds", "seeds"),
    ]
    for size, limit, what, keys in sizes:
        if size > limit:
            raise InputError(
                f"The study is too large: it has {size:,} {what}, and the limit is {limit:,}. Lower {keys}."
            )
