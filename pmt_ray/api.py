"""The whole path, from a study to a stored run with its report."""

import errno
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from rich.console import Console

from pmt_ray.errors import InputError, RunError
from pmt_ray.storage import Folder
from pmt_ray.study.kinds import Study, load_study
from pmt_ray.study.lock import locked
from pmt_ray.study.manifest import RUN, check_free, claim, lasting, read_manifest
from pmt_ray.study.stored_run import Run, load


def run(
    study: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    address: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Run:
    """Run a study and write its report. Running it again reuses whatever `out` already holds.

    Args:
        study: The path of a YAML file, or the same keys as a dict.
        out: A folder or a `pyarrow.fs` URI. By default runs/NAME, after the study's file.
        address: The Ray cluster to join. By default an open connection, else RAY_ADDRESS, else a new local Ray.
        workers: The most rollout workers or trials at once. By default one for each CPU that can be had.
        quiet: Show no progress.

    Raises:
        InputError: The study, its agents or `out` cannot be used. The message names the fix.
    """
    return run_study(load_study(study), out, address, workers, Console(stderr=True, quiet=quiet))


def out_folder(study: Study[Any], out: str | Path | None) -> Folder:
    folder = lasting(Folder.at(Path("runs", study.name) if out is None else out))
    check_free(folder, RUN)
    earlier = read_manifest(folder, RUN) or {}
    if "study" in earlier and (kind := earlier.get("kind", "mixing")) != study.kind:
        raise InputError(f"--out: {folder.address} holds a {kind} run, which this would replace. Give another folder.")
    return folder


def plan_study(study: Study[Any]) -> Any:
    return import_module(f"pmt_ray.study.{study.kind}.plan").plan_study(study)


def run_study(
    study: Study[Any], out: str | Path | None, address: str | None, workers: int | None, console: Console
) -> Run:
    if workers is not None and workers < 1:
        raise InputError(f"workers: {workers} is not allowed. Give 1 or more.")
    folder = out_folder(study, out)
    plan = plan_study(study)

    # Ray and matplotlib take seconds to import, which bad input should not wait for.
    from pmt_ray.report.page import write_report
    from pmt_ray.rollout.cluster import cluster_cpus, connected
    from pmt_ray.rollout.served_folder import reachable

    with _telling_a_full_disk(folder), locked(folder, console):
        claim(folder, RUN)
        with connected(address, workers) as count, reachable(folder) as shared:
            if not cluster_cpus():
                console.out("The cluster has no CPUs yet. Waiting for nodes to join.")
            import_module(f"pmt_ray.study.{study.kind}.runner").carry_out(plan, shared, count, console)
        finished = load(folder.address)
        write_report([finished], folder)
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
