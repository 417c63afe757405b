"""A finished run: its tables and its manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from pmt_ray.storage import Folder, as_parquet
from pmt_ray.study.file import Study
from pmt_ray.study.manifest import RUN, manifest_file
from pmt_ray.study.outputs import hand_in


@dataclass(frozen=True, eq=False)
class Run:
    """A stored run. docs/reference/results.md describes its tables."""

    path: str
    results: pd.DataFrame = field(repr=False)
    tasks: pd.DataFrame = field(repr=False)
    manifest: dict[str, Any] = field(repr=False)
    # Every table of the run's kind, by name. Only a mixing run has tasks: elsewhere that table is empty.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)


def write_run(folder: Folder, study: Study[Any], tables: Mapping[str, pd.DataFrame], **contents: Any) -> None:
    """Store `tables`, of which one is "results", and then the manifest, which marks the run as finished."""
    files = {f"{name}.parquet": as_parquet(pa.Table.from_pandas(t, preserve_index=False)) for name, t in tables.items()}
    manifest = manifest_file(RUN, kind=study.kind, name=study.name, study=study.keys, tables=list(tables), **contents)
    hand_in(folder, files | manifest)


def kind_of(run: Run) -> str:
    return run.manifest.get("kind", "mixing")


def by_name(runs: Sequence[Run]) -> dict[str, Run]:
    """The runs by their folders' names, or by their whole paths if the names do not tell them apart."""
    names = [PurePosixPath(run.path).name for run in runs]
    distinct = len(set(names)) == len(names)
    return {name if distinct else run.path: run for name, run in zip(names, runs, strict=True)}
