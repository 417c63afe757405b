"""The whole path, from a study to a stored run with its report."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder
from pmt_ray.study.kinds import Study, load_study
from pmt_ray.study.manifest import RUN, check_free, claim, read_manifest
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
        workers: How many rollout workers or trials run at once. By default one for each CPU.
        quiet: Show no progress.

    Raises:
        InputError: The study, its agents or `out` cannot be used. The message names the fix.
    """
    return run_study(load_study(study), out, address, workers, Console(stderr=True, quiet=quiet))


def out_folder(study: Study[Any], out: str | Path | None) -> Folder:
    folder = Folder.at(Path("runs", study.name) if out is None else out)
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

    claim(folder, RUN)
    import_module(f"pmt_ray.study.{study.kind}.runner").carry_out(plan, folder, address, workers, console)
    finished = load(folder.address)
    write_report([finished], folder)
    return finished
