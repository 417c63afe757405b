"""The `pmt` command. Each subcommand imports what it needs, so that `pmt --help` is instant."""

import atexit
import faulthandler
import gc
import os
import sys
from typing import Annotated

import typer

import pmt_ray
from pmt_ray.cli import files, policy, studies
from pmt_ray.errors import InputError, RunError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
policy_app = typer.Typer(no_args_is_help=True, help="Inspect a policy.")
app.add_typer(policy_app, name="policy")
policy_app.command()(policy.check)
for command in (
    studies.run,
    studies.plan,
    studies.examples,
    studies.summary,
    studies.report,
    studies.predict,
    files.estimate,
    files.compare,
    files.chain,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pmt-ray {pmt_ray.__version__}")
        raise typer.Exit


@app.callback()
def pmt(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure how many steps it takes to know a policy's reward rate in continual RL."""


def main() -> None:
    # A log in an encoding that has no τ is no reason to fail.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # So that a crash in a user's simulator shows whose line it was.
    faulthandler.enable(2, all_threads=False)
    # Imports make a million objects that last. Searching them for garbage, again and again and at the exit, takes
    # seconds.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if sys.argv[1:2] in (["estimate"], ["compare"]):
        # Most of their time is starting, and they need no BLAS threads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="pmt")
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
