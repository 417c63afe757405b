"""The commands for studies and their stored runs."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import pmt_ray
from pmt_ray.cli.options import AsJson, Out, Overrides, StudyFile, Workers


def _print_where(address: str) -> None:
    from pmt_ray.storage import address_in

    print(f"Report: {address_in(address, 'report.html')}")


def run(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to join. By default a local Ray starts.")] = None,
    workers: Workers = None,
) -> None:
    """Run a study and write its report. Run it again to resume or widen it."""
    from pmt_ray.api import run_study
    from pmt_ray.kinds.opened import summary_of
    from pmt_ray.kinds.table import load_study
    from pmt_ray.study.file import parse_overrides

    loaded = load_study(study, parse_overrides(overrides or []))
    finished = run_study(loaded, out, address, workers, Console(stderr=True))
    summary_of(finished).print()
    _print_where(finished.path)


def plan(study: StudyFile, out: Out = None, overrides: Overrides = None, workers: Workers = None) -> None:
    """Check a study, and print its cells, steps, disk and time. Writes nothing."""
    from pmt_ray.api import out_folder, plan_study
    from pmt_ray.kinds.table import kind_named, load_study
    from pmt_ray.study.file import parse_overrides

    loaded = load_study(study, parse_overrides(overrides or []))
    folder = out_folder(loaded, out)
    planned = plan_study(loaded)
    kind_named(loaded.kind).print_plan(planned, folder, workers or os.cpu_count() or 1)


def examples(folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = Path("studies")) -> None:
    """Write out the example studies, and their schema for editors."""
    from pmt_ray.study.examples import write_examples

    count = write_examples(folder := folder.expanduser())
    print(f"{count} studies are in {folder}. Try: pmt run {shlex.quote(str(folder / 'quickstart.yaml'))}")


def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The folders of finished runs.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR_OR_URI", help="By default the run's own folder, or `comparison` beside the first."),
    ] = None,
) -> None:
    """Draw a run's report again, or compare several runs on the same axes."""
    from pmt_ray.api import report_again

    _print_where(report_again(runs, out, Console(stderr=True)).address)


def summary(run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a finished run.")]) -> None:
    """Print a run's summary table, its answer and its warnings. Writes nothing."""
    from pmt_ray.kinds.opened import summary_of

    summary_of(pmt_ray.load(run)).print()


def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a finished run.")],
    tau: Annotated[str, typer.Option(metavar="N", help="The τ to extrapolate to, such as 50000000 or 5e7.")],
    as_json: AsJson = False,
) -> None:
    """Extrapolate a run's t_ret to a τ that is too long to simulate."""
    from pmt_ray.kinds.mixing.analysis.predictions import predict as predict_at
    from pmt_ray.kinds.mixing.opened import LONGEST_TAU
    from pmt_ray.kinds.opened import cannot_predict
    from pmt_ray.study.stored_run import kind_of
    from pmt_ray.values import checked, whole

    steps = checked("--tau", whole(1, LONGEST_TAU), tau)
    if kind_of(stored := pmt_ray.load(run)) != "mixing":
        raise cannot_predict(stored)
    predictions = predict_at(stored, steps)
    if as_json:
        print(json.dumps(predictions.as_json()))
    else:
        predictions.print()
