"""The whole path from a study to a stored run with its report, and opening such a run."""

import errno
import json
import logging
import os
import shlex
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from rich.console import Console

from pmt_ray.errors import InputError, RunError
from pmt_ray.kinds.opened import OpenedRun, write_report
from pmt_ray.kinds.table import kind_named, load_study
from pmt_ray.rollout.store import holds_earlier_results
from pmt_ray.storage import Folder, table_in
from pmt_ray.study.earlier import keep_if_replaced, kind_held
from pmt_ray.study.file import Study
from pmt_ray.study.lock import locked
from pmt_ray.study.manifest import (
    MANIFEST,
    RUN,
    check_free,
    claim,
    has_lost_its_manifest,
    lasting,
    read_manifest,
)
from pmt_ray.study.outputs import RESULTS, hand_in, held_back
from pmt_ray.study.stored_run import Run, kind_of


def run(
    study: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    address: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> OpenedRun:
    """Run a study, store its results and its report in a folder, and return the finished run.

    This is `pmt run` for Python. The work is spread over Ray workers. Work that the folder already holds is reused, so
    the same call resumes a study that was stopped, and extends one that has gained seeds or values.

    Each warning about the results is logged once, through the logger `pmt_ray`.

    Args:
        study: The path of a study's YAML file, or a dict with the same keys.
        out: The folder for the run, as a path or a URI such as `s3://bucket/run`. By default it is `runs/NAME`, where
            NAME is the name of the study's file.
        address: The address of a Ray cluster to join. By default the call uses the Ray that this process is already
            connected to, or else `$RAY_ADDRESS`, or else starts a Ray on this machine.
        workers: The most worker processes to use at once. By default there is one for each CPU.
        quiet: Whether to hide the progress bars. Warnings are logged either way.

    Returns:
        The finished run. Its `results` is a DataFrame with a row for each combination of settings and each seed.

    Raises:
        InputError: The study or `out` cannot be used. The message says what to change.
        RunError: The work began but could not finish. What was finished is kept, for the next call to reuse.
    """
    return log_warnings(run_study(load_study(study), out, address, workers, Console(stderr=True, quiet=quiet)))


def log_warnings(finished: OpenedRun) -> OpenedRun:
    """The command prints these with its summary. A program that reads only the tables must hear them too."""
    for text in finished.warnings():
        logging.getLogger("pmt_ray").warning(text)
    return replace(finished, _has_warned=True)


def load(path: str | Path) -> OpenedRun:
    """Open a finished run from its folder.

    Nothing is simulated, so this needs neither Ray nor the run's environments and policies. Runs that earlier releases
    stored open too. Print the run to see its warnings.

    Args:
        path: The folder that `run` or `pmt run` wrote, as a path or a URI such as `s3://bucket/run`.

    Returns:
        The run, with the same tables and methods as the one that `run` returned.

    Raises:
        InputError: The folder holds no finished run, or cannot be read.
    """
    folder = Folder.at(path)
    try:
        manifest = read_manifest(folder, RUN)
        if manifest is None and has_lost_its_manifest(folder):
            raise InputError(f"{folder.address} has lost its manifest. Run its study again, which reuses its work.")
        if manifest is None:
            raise InputError(f"{folder.address} holds no run. Give the folder that pmt run wrote, with manifest.json.")
        if "study" not in manifest:
            raise InputError(f"The run in {folder.address} has not finished. Run its study again to go on.")
        return _opened(folder, manifest, folder.read_table)
    except FileNotFoundError as error:
        raise InputError(f"The tables in {folder.address} cannot be read ({error}). Run its study again.") from None
    except OSError as error:
        raise InputError(f"{folder.address} cannot be read: {error}.") from None


def _opened(folder: Folder, manifest: dict[str, Any], read: Callable[[str], pa.Table]) -> OpenedRun:
    tables = {name: read(f"{name}.parquet").to_pandas() for name in manifest.get("tables", ["results", "tasks"])}
    kind = kind_named(manifest.get("kind", "mixing"))
    tables["results"] = kind.cell_type.with_later_keys(tables["results"])
    tasks = tables.get("tasks", pd.DataFrame())
    return kind.migrated(OpenedRun(folder.address, tables["results"], tasks, manifest, tables))


def out_folder(study: Study[Any], out: str | Path | None) -> Folder:
    folder = lasting(Folder.at(Path("runs", study.name) if out is None else out))
    if holds_earlier_results(folder):
        raise InputError(f"--out: {folder.address} keeps a run's earlier results. Give another folder.")
    check_free(folder, RUN)
    if (kind := kind_held(folder)) not in (None, study.kind):
        raise InputError(f"--out: {folder.address} holds a {kind} run, which this would replace. Give another folder.")
    return folder


def plan_study(study: Study[Any]) -> Any:
    return kind_named(study.kind).plan(study)


def report_again(paths: Sequence[str], out: str | None, console: Console) -> Folder:
    from pmt_ray.report.page import report_folder

    runs = list({run.path: run for run in map(load, paths)}.values())
    folder = report_folder(runs, out)
    with _telling_a_full_disk(folder), locked(folder, console):
        # A run that held the lock until now may have replaced the tables.
        write_report([load(run.path) if run.path == folder.address else run for run in runs], folder)
    return folder


def run_study(
    study: Study[Any], out: str | Path | None, address: str | None, workers: int | None, console: Console
) -> OpenedRun:
    if workers is not None and workers < 1:
        raise InputError(f"workers: {workers} is not allowed. Give 1 or more.")
    folder = out_folder(study, out)
    plan = plan_study(study)

    # Ray takes seconds to import, which bad input should not wait for.
    from pmt_ray.rollout.cluster import cluster_cpus, connected
    from pmt_ray.rollout.served_folder import reachable
    from pmt_ray.study.ray_engine import RayEngine

    with _telling_a_full_disk(folder), locked(folder, console):
        claim(folder, RUN)
        report: dict[str, bytes] = {}
        with held_back() as tables, connected(address, workers) as count, reachable(folder) as shared:
            if not cluster_cpus():
                console.out("The cluster has no CPUs yet. Waiting for nodes to join.")
            meanwhile = partial(_get_ahead_with_report, tables, folder, report)
            kind_named(study.kind).carry_out(plan, RayEngine(shared, console, count, meanwhile))
        return _store_with_report(tables, folder, report)


def _get_ahead_with_report(tables: dict[str, bytes], folder: Folder, report: dict[str, bytes]) -> None:
    """Load what draws, and fill in `report` if the tables are there already."""
    with suppress(Exception):  # It will be met again, and told of, once the results are stored.
        from matplotlib.backends import backend_agg, backend_pdf  # noqa: F401

        if MANIFEST in tables:
            report |= _drawn(_held_run(tables, folder), folder)


def _held_run(tables: dict[str, bytes], folder: Folder) -> OpenedRun:
    return _opened(folder, json.loads(tables[MANIFEST]), lambda name: table_in(tables[name]))


def _drawn(finished: Run, folder: Folder) -> dict[str, bytes]:
    with held_back() as report:
        write_report([finished], folder)
    return report


def _store_with_report(tables: dict[str, bytes], folder: Folder, report: dict[str, bytes]) -> OpenedRun:
    """`tables` have their manifest. Earlier ones stay, with their report, until the new report is drawn."""
    finished = _held_run(tables, folder)
    report_paths = []
    with suppress(ImportError):  # Drawing will meet it too, and say so.
        report_paths = kind_named(kind_of(finished)).report_paths()
    if not folder.exists(RESULTS):  # There is nothing to keep, so these need not wait.
        hand_in(folder, tables, report_paths)
        tables = {}
    failure = None
    try:
        report = report or _drawn(finished, folder)
    except Exception as error:
        failure = error
    if tables:
        keep_if_replaced(folder, tables, report_paths)
    hand_in(folder, tables | report, report_paths)
    if failure:
        raise RunError(
            f"The results are stored in {folder.address}, but their report could not be drawn ({failure!r}). "
            f"To try again: pmt report {shlex.quote(folder.address)}"
        ) from failure
    return finished


@contextmanager
def _telling_a_full_disk(folder: Folder) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Ray and Tune wrap the cause in errors of their own.
        if not any(os.strerror(code) in traceback.format_exc() for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        raise RunError(
            f"The disk is full: that of {folder.address}, or of Ray's temporary folder. What is stored is whole. "
            "Free some space, and run the same command to go on."
        ) from error
