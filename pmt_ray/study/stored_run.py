"""Opening a finished run. Needs neither Ray nor the run's environments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pmt_ray.errors import InputError
from pmt_ray.mixing.return_times import is_censored
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder, as_parquet
from pmt_ray.study.kinds import Study
from pmt_ray.study.manifest import RUN, manifest_file, read_manifest
from pmt_ray.study.mixing.columns import migrated
from pmt_ray.study.mixing.direct import start_batches
from pmt_ray.study.mixing.resampled import PoolMeasure


@dataclass(frozen=True, eq=False)
class Run:
    """A stored run. docs/results.md describes its tables."""

    path: str
    results: pd.DataFrame = field(repr=False)
    tasks: pd.DataFrame = field(repr=False)
    manifest: dict[str, Any] = field(repr=False)
    # Every table of the run's kind, by name. Only a mixing run has tasks: elsewhere that table is empty.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    def trace(self, row: int) -> Trace:
        """The rewards behind `results.loc[row]`. Slice it like an array, or pass it to `numpy.asarray`.

        For a resampled row they are its pool: every visit to the first task, then to the second, and so on.
        """
        if kind_of(self) != "mixing":
            raise InputError(f"Only a mixing run has traces, and this is a {kind_of(self)} run. See its tables.")
        return Store(Folder.at(self.path)).read_trace(self.results.at[row, "trace"])

    def per_start(self, row: int) -> pd.DataFrame:
        """`start`, `t_ret` and `censored` for each start behind `results.loc[row]`, as offsets into its `trace`."""
        trace, values = self.trace(row), self.results.loc[row]
        if np.isnan(values["epsilon"]):
            raise InputError(f"Row {row} has no t_ret: its reward rate is too near zero. Use an absolute epsilon.")
        if values["method"] == "resampled":
            starts, times = PoolMeasure.of_row(values).per_start(trace)
            return pd.DataFrame({"start": starts, "t_ret": times, "censored": False})
        starts, times = np.concatenate(list(start_batches(trace, values["epsilon"], values["reward_rate"])), axis=1)
        return pd.DataFrame({"start": starts, "t_ret": times, "censored": is_censored(starts, times, len(trace))})


def load(path: str | Path) -> Run:
    """Open the run in a folder, given as a path or a `pyarrow.fs` URI."""
    folder = Folder.at(path)
    manifest = read_manifest(folder, RUN)
    if manifest is None:
        raise InputError(f"{folder.address} holds no run. Give the folder that pmt run wrote, which has manifest.json.")
    if "study" not in manifest:
        raise InputError(f"The run in {folder.address} has not finished. Run its study again to go on.")
    try:
        names = manifest.get("tables", ["results", "tasks"])
        tables = {name: folder.read_table(f"{name}.parquet").to_pandas() for name in names}
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"The tables in {folder.address} cannot be read ({error}). Run its study again.") from None
    if manifest.get("kind", "mixing") == "mixing":
        tables["results"], tables["tasks"] = migrated(tables["results"], tables["tasks"], manifest["format_version"])
    return Run(folder.address, tables["results"], tables.get("tasks", pd.DataFrame()), manifest, tables)


def write_run(folder: Folder, study: Study[Any], tables: Mapping[str, pd.DataFrame], **contents: Any) -> None:
    """Store `tables`, of which one is "results", and then the manifest, which marks the run as finished."""
    files = {f"{name}.parquet": as_parquet(pa.Table.from_pandas(t, preserve_index=False)) for name, t in tables.items()}
    manifest = manifest_file(RUN, kind=study.kind, name=study.name, study=study.keys, tables=list(tables), **contents)
    folder.write_together(files | manifest)


def kind_of(run: Run) -> str:
    return run.manifest.get("kind", "mixing")


def by_name(runs: Sequence[Run]) -> dict[str, Run]:
    """By their folders' names, or their whole paths if those do not tell them apart."""
    names = [PurePosixPath(run.path).name for run in runs]
    distinct = len(set(names)) == len(names)
    return {name if distinct else run.path: run for name, run in zip(names, runs, strict=True)}
