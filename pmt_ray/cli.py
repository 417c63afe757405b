"""The `pmt` command. Each subcommand imports what it needs, so that `pmt --help` is instant."""

import json
import math
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

import pmt_ray
from pmt_ray.errors import InputError, RunError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
policy_app = typer.Typer(no_args_is_help=True, help="Inspect a policy.")
app.add_typer(policy_app, name="policy")

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study's YAML file.")]
Out = Annotated[str | None, typer.Option(metavar="DIR_OR_URI", help="The run's folder. By default runs/STUDY.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the study.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most workers. By default all that can be had.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pmt-ray {pmt_ray.__version__}")
        raise typer.Exit


def _print_where(address: str) -> None:
    from pmt_ray.storage import address_in

    print(f"Report: {address_in(address, 'report.html')}")


@app.callback()
def pmt(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure how many steps it takes to know a policy's reward rate in continual RL."""


@app.command()
def run(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to join. By default a local Ray starts.")] = None,
    workers: Workers = None,
) -> None:
    """Run a study and write its report. Run it again to resume or widen it."""
    from pmt_ray.api import run_study
    from pmt_ray.kinds.table import kind_named, load_study
    from pmt_ray.study.file import parse_overrides

    loaded = load_study(study, parse_overrides(overrides or []))
    finished = run_study(loaded, out, address, workers, Console(stderr=True))
    kind_named(loaded.kind).print_run(finished)
    _print_where(finished.path)


@app.command()
def plan(study: StudyFile, out: Out = None, overrides: Overrides = None, workers: Workers = None) -> None:
    """Check a study, and print its cells, steps, disk and time. Writes nothing."""
    from pmt_ray.api import out_folder, plan_study
    from pmt_ray.kinds.table import kind_named, load_study
    from pmt_ray.study.file import parse_overrides

    loaded = load_study(study, parse_overrides(overrides or []))
    folder = out_folder(loaded, out)
    planned = plan_study(loaded)
    kind_named(loaded.kind).print_plan(planned, folder, workers or os.cpu_count() or 1)


@app.command()
def examples(folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = Path("studies")) -> None:
    """Write out the example studies, and their schema for editors."""
    from pmt_ray.study.examples import write_examples

    count = write_examples(folder := folder.expanduser())
    print(f"{count} studies are in {folder}. Try: pmt run {shlex.quote(str(folder / 'quickstart.yaml'))}")


@app.command()
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The folders of finished runs.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR_OR_URI", help="By default the run's own folder, or `comparison` beside the first."),
    ] = None,
) -> None:
    """Draw a run's report again, or compare several runs on the same axes."""
    from pmt_ray.api import write_report
    from pmt_ray.report.page import report_folder

    loaded = list({run.path: run for run in map(pmt_ray.load, runs)}.values())
    folder = report_folder(loaded, out)
    write_report(loaded, folder)
    _print_where(folder.address)


@app.command()
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a finished run.")],
    tau: Annotated[str, typer.Option(metavar="N", help="The τ to extrapolate to, such as 50000000 or 5e7.")],
    as_json: AsJson = False,
) -> None:
    """Extrapolate a run's t_ret to a τ that is too long to simulate."""
    from pmt_ray.kinds.mixing.analysis.predictions import predict as predict_at
    from pmt_ray.study.stored_run import kind_of
    from pmt_ray.values import checked, whole

    steps = checked("--tau", whole(1, 10**15), tau)
    if (kind := kind_of(stored := pmt_ray.load(run))) != "mixing":
        raise InputError(f"{stored.path} is a {kind} run, which has no t_ret to extrapolate. Give a mixing run.")
    predictions = predict_at(stored, steps)
    if as_json:
        print(json.dumps(predictions.as_json()))
    else:
        predictions.print()


@app.command()
def estimate(
    rewards: Annotated[Path, typer.Argument(metavar="REWARDS", help="A .npy, .csv or .parquet file, a reward a step.")],
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rewards' column, or its number if there is no header.")
    ] = None,
    rel_error: Annotated[
        float | None, typer.Option(metavar="X", help="The error allowed, as a share of the rate. By default 0.1.")
    ] = None,
    epsilon: Annotated[float | None, typer.Option(metavar="X", help="The error allowed, in units of reward.")] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the reward rate and t_ret of your own per-step rewards."""
    if rel_error is not None and epsilon is not None:
        raise InputError("--rel-error and --epsilon both set the error. Give only one.")
    if rel_error is not None and not 0 < rel_error <= 1:
        raise InputError(f"--rel-error: {rel_error:g} is not allowed. Give a share above 0 and at most 1: 0.1 is 10%.")
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError(f"--epsilon: {epsilon:g} is not allowed. Give a finite number above 0.")

    from pmt_ray.mixing.single_trace import estimate_trace
    from pmt_ray.report.estimate import print_estimate
    from pmt_ray.user_files.rewards import open_rewards

    with open_rewards(rewards, column) as (trace, notes):
        print_estimate(estimate_trace(trace, epsilon or rel_error or 0.1, relative=epsilon is None), notes, as_json)


@app.command()
def chain(
    matrix: Annotated[Path, typer.Argument(metavar="MATRIX", help="A transition matrix: .npy, sparse .npz or .csv.")],
    rewards: Annotated[Path | None, typer.Option(metavar="FILE", help="A reward for each state, for t_ret.")] = None,
    epsilon: Annotated[
        float, typer.Option(metavar="X", help="The total variation allowed in mixing, and the error allowed in t_ret.")
    ] = 0.25,
    lazy: Annotated[bool, typer.Option("--lazy", help="Measure (P + I)/2, which is never periodic.")] = False,
    smoothing: Annotated[
        float, typer.Option(metavar="X", help="Add this to every entry and renormalise, to join all states.")
    ] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Calculate the exact mixing measures of your own Markov chain."""
    from pmt_ray.report.chain_measures import print_measures
    from pmt_ray.user_files.chain_files import read_matrix, read_state_rewards

    transitions = read_matrix(matrix)
    paid = read_state_rewards(rewards, transitions.shape[0]) if rewards else None
    measures = pmt_ray.exact_measures(transitions, paid, epsilon=epsilon, lazy=lazy, smoothing=smoothing)
    print_measures(measures, epsilon, as_json)


@policy_app.command()
def check(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help="As in a study, such as zoo:ppo or sb3:PATH.")],
    env: Annotated[str, typer.Argument(metavar="ENV", help="A Gymnasium id, or MODULE:ID.")],
    episodes: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many episodes to run.")] = 10,
    actions: Annotated[Literal["greedy", "sampled"] | None, typer.Option(help="By default the source's own.")] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Let the agent's files run code, if they need to.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run whole episodes of a policy on a task, and print its returns and speed."""
    from contextlib import redirect_stdout

    from pmt_ray.envs.tasks import resolve_task
    from pmt_ray.policies.protocol import Loading
    from pmt_ray.policies.sources import load_player
    from pmt_ray.report.words import figure, with_spread
    from pmt_ray.rollout.evaluation import evaluate

    # Whatever an environment prints must stay out of the JSON.
    with redirect_stdout(sys.stderr):
        player = load_player(
            policy, resolve_task(env, {}, Path.cwd(), reward="raw"), Loading(actions=actions, trust=trust)
        )
        evaluation = evaluate(player, episodes)
    if as_json:
        identity = {"policy": player.source, "env": player.task.spec.id, "trained_on": player.trained_on}
        print(json.dumps(identity | asdict(evaluation)))
        return
    trained_on = f" (trained on {player.trained_on})" if player.trained_on else ""
    print(f"{player.source} on {player.task.spec.id}{trained_on}")
    print(f"Return:      {with_spread(evaluation.mean_return, evaluation.std_return)}")
    print(f"Episodes:    {evaluation.episodes:,}")
    print(f"Reward rate: {figure(evaluation.reward_rate)} a step")
    print(f"Speed:       {evaluation.steps_per_second:,.0f} steps/s")
    for note in evaluation.notes:
        print(f"Warning: {note}")


def main() -> None:
    # A log in an encoding that has no τ is no reason to fail.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="pmt")
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
