"""A study of any kind. Each kind has a package under study/ and one under report/: see docs/architecture.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Generic

from pmt_ray.errors import InputError
from pmt_ray.study.file import read_study
from pmt_ray.study.sweep import CellT, overridden
from pmt_ray.values import one_of

# Each with a key that no other kind has, so that a file that forgot its `kind` can be told so.
KINDS = {"mixing": "tasks", "chain": "scale", "tabular": "agents", "reinforce": "learner"}


@dataclass(frozen=True)
class Study(Generic[CellT]):
    name: str
    folder: Path  # what its paths are relative to
    keys: dict[str, Any]  # as given, with overrides
    kind: str
    cells: list[CellT]


def load_study(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Study[Any]:
    if isinstance(source, Mapping):
        name, folder, keys = "study", Path.cwd(), dict(source)
    else:
        path = Path(source).expanduser()
        name, folder, keys = path.stem, path.absolute().parent, read_study(path)
    keys = overridden(keys, overrides or {})
    kind = _kind_of(keys)
    return Study(name, folder, keys, kind, import_module(f"pmt_ray.study.{kind}.cell").cells_of(keys))


def _kind_of(keys: Mapping[str, Any]) -> str:
    if "kind" not in keys and (likely := [kind for kind, key in KINDS.items() if key in keys]) and "tasks" not in keys:
        raise InputError(f"kind: this key is needed for a study with {KINDS[likely[0]]}. Add kind: {likely[0]}.")
    kind = keys.get("kind", "mixing")
    try:
        return one_of(*KINDS)(kind[0] if isinstance(kind, list | tuple) and len(set(map(str, kind))) == 1 else kind)
    except ValueError as error:
        raise InputError(f"kind: {error}") from None
