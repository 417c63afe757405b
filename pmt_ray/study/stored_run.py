"""Opening a finished run. Needs neither Ray nor the run's environments."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pmt_ray.errors import InputError
from pmt_ray.mixing.return_times import is_censored
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder
from pmt_ray.study.columns import migrated
from pmt_ray.study.direct import start_batches
from pmt_ray.study.manifest import RUN, read_manifest
from pmt_ray.study.resampled import PoolMeasure


@dataclass(frozen=True, eq=False)
class Run:
    """A stored run. docs/results.md describes its tables."""

    path: str
    results: pd.DataFrame = field(repr=False)
    tasks: pd.DataFrame = field(repr=False)
    manifest: dict[str, Any] = field(repr=False)

    def trace(self, row: int) -> Trace:
        """The rewards behind `results.loc[row]`. Slice it like an array, or pass it to `numpy.asarray`.

        For a resampled row they are its pool: every visit to the first task, then to the second, and so on.
        """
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
        results, tasks = (folder.read_table(f"{name}.parquet").to_pandas() for name in ("results", "tasks"))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"The tables in {folder.address} cannot be read ({error}). Run its study again.") from None
    return Run(folder.address, *migrated(results, tasks, manifest["format_version"]), manifest)
