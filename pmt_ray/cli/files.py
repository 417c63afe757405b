"""The commands that measure a user's own files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import pmt_ray
from pmt_ray.cli.options import AsJson
from pmt_ray.errors import InputError

if TYPE_CHECKING:
    from pmt_ray.report.comparison import Comparison
    from pmt_ray.report.estimate import Estimate

_LOG = "A .npy, .csv or .parquet file, a Monitor log, or a folder of Monitor logs."
_Column = Annotated[
    str | None, typer.Option(metavar="NAME", help="The rewards' column, or its number if there is no header.")
]
_Lengths = Annotated[str | None, typer.Option(metavar="NAME", help="If each row is an episode, its length's column.")]
_WarmUp = Annotated[
    int | None, typer.Option(metavar="N", help="Steps to leave out of each trace. By default they are found.")
]
_Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result in a .png, .pdf or .svg file.")]


def estimate(
    rewards: Annotated[list[Path], typer.Argument(metavar="REWARDS...", help=f"{_LOG} Several are of one process.")],
    column: _Column = None,
    lengths: _Lengths = None,
    rel_error: Annotated[
        float | None, typer.Option(metavar="X", help="The error allowed, as a share of the rate. By default 0.1.")
    ] = None,
    epsilon: Annotated[float | None, typer.Option(metavar="X", help="The error allowed, in units of reward.")] = None,
    warm_up: _WarmUp = None,
    plot: _Plot = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the reward rate of your own log, with its error bar and t_ret."""
    from pmt_ray.logs import estimate_from

    _check_plot(plot)
    _show(estimate_from(rewards, rel_error, epsilon, lengths, column, warm_up, flags=True), plot, as_json)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_LOG)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same for the other agent.")],
    paired: Annotated[bool, typer.Option("--paired", help="The two met the same tasks at the same steps.")] = False,
    column: _Column = None,
    lengths: _Lengths = None,
    warm_up: _WarmUp = None,
    plot: _Plot = None,
    as_json: AsJson = False,
) -> None:
    """Tell whether A's reward rate beats B's, and how long it takes to know."""
    from pmt_ray.logs import compare_from

    _check_plot(plot)
    _show(compare_from(a, b, paired, lengths, column, warm_up, flags=True), plot, as_json)


def _check_plot(plot: Path | None) -> None:
    if plot and (plot.suffix.lower() not in (".png", ".pdf", ".svg") or not plot.parent.is_dir()):
        raise InputError(f"--plot: {plot} must end in .png, .pdf or .svg, and lie in a folder that exists.")


def _show(answer: "Estimate | Comparison", plot: Path | None, as_json: bool) -> None:
    from pmt_ray.report.answer import json_of

    print(json_of(answer) if as_json else answer)
    if plot:
        answer.plot().savefig(plot, dpi=130)


def chain(
    matrix: Annotated[Path, typer.Argument(metavar="MATRIX", help="A transition matrix: .npy, .npz, .mtx or text.")],
    rewards: Annotated[Path | None, typer.Option(metavar="FILE", help="A reward for each state, for t_ret.")] = None,
    epsilon: Annotated[
        float, typer.Option(metavar="X", help="The total variation allowed in mixing, and the error allowed in t_ret.")
    ] = 0.25,
    lazy: Annotated[bool, typer.Option("--lazy", help="Measure (P + I)/2, which is never periodic.")] = False,
    smoothing: Annotated[
        float, typer.Option(metavar="X", help="Add this to every entry and renormalise, to join all states.")
    ] = 0.0,
    counts: Annotated[
        bool, typer.Option("--counts", help="The matrix holds counts: divide each row by its sum.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Calculate the exact mixing measures of your own Markov chain."""
    from pmt_ray.report.chain_measures import print_measures
    from pmt_ray.user_files.chain_files import read_matrix
    from pmt_ray.user_files.state_rewards import read_state_rewards

    notes: list[str] = []
    transitions, names = read_matrix(matrix, notes, counts)
    paid = read_state_rewards(rewards, transitions.shape[0], names, notes) if rewards else None
    measures = pmt_ray.exact_measures(transitions, paid, epsilon=epsilon, lazy=lazy, smoothing=smoothing)
    print_measures(measures | {"notes": notes + measures["notes"]}, epsilon, as_json)
