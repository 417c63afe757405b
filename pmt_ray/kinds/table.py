"""What a kind of study must offer, and the table in which each is found."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from pmt_ray.errors import InputError
from pmt_ray.report.summary import Summary
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from pmt_ray.study.file import Study, read_study
from pmt_ray.study.stored_run import Run
from pmt_ray.study.sweep import CellT, overridden
from pmt_ray.values import checked, one_of

if TYPE_CHECKING:
    from pmt_ray.kinds.opened import OpenedRun
    from pmt_ray.report.drawing import Picture

# Each name is a folder, whose kind.py has KIND. Beside it is a key by which a file that forgot its `kind` is known.
KINDS = {"mixing": "tasks", "chain": "scale", "tabular": "agents", "reinforce": "learner", "learner": "agents"}

PlanT = TypeVar("PlanT")


class Kind(Protocol[CellT, PlanT]):
    """A kind of study. Importing one loads neither Ray nor matplotlib, which bad input should not wait for."""

    cell_type: type[CellT]

    def cells_of(self, keys: Mapping[str, Any]) -> list[CellT]:
        """The checked cells that a study's keys give."""

    def plan(self, study: Study[CellT]) -> PlanT:
        """All that can be worked out, or refused, before any work is done. By default, the study itself."""
        return cast(PlanT, study)

    def print_plan(self, plan: PlanT, folder: Folder, workers: int, /) -> None: ...

    def carry_out(self, plan: PlanT, engine: Engine, /) -> None:
        """Do the work that the engine's folder lacks, and end with `stored_run.write_run`."""

    def migrated(self, run: "OpenedRun") -> "OpenedRun":
        """A run as it was stored in any format, in today's form."""
        return run

    def summary(self, runs: Sequence[Run]) -> Summary:
        """The table over seeds, the answer and the warnings, which the terminal, the page and Python all give."""

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        """The report's figures, with the main one first."""

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        """The report's files, by their paths in a folder."""

    def report_paths(self) -> list[str]:
        """All that `report` may give beside the page, for any study. A user's own files in figures/ are not touched."""


def kind_named(name: str) -> Kind[Any, Any]:
    return import_module(f"pmt_ray.kinds.{one_of(*KINDS)(name)}.kind").KIND


def load_study(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Study[Any]:
    if isinstance(source, Mapping):
        name, folder, keys = "study", Path.cwd(), dict(source)
    else:
        path = Path(source).expanduser()
        name, folder, keys = path.stem, path.absolute().parent, read_study(path)
    keys = overridden(keys, overrides or {})
    kind = _kind_of(keys)
    return Study(name, folder, keys, kind, kind_named(kind).cells_of(keys))


def _kind_of(keys: Mapping[str, Any]) -> str:
    possible = ["learner"] if "tasks" in keys else KINDS
    if "kind" not in keys and (likely := [kind for kind in possible if KINDS[kind] in keys]):
        raise InputError(f"kind: this key is needed for a study with {KINDS[likely[0]]}. Add kind: {likely[0]}.")
    kind = keys.get("kind", "mixing")
    is_one_in_a_list = isinstance(kind, list | tuple) and len(set(map(str, kind))) == 1
    return checked("kind", one_of(*KINDS), kind[0] if is_one_in_a_list else kind)
