"""The methods paragraph of a mixing report."""

import pandas as pd

from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.report.methods import (
    PAPER,
    names_of,
    other_settings,
    paragraph,
    seeds_of,
    software,
    subsets,
    switching,
    task_names,
    values_of,
)
from pmt_ray.report.words import in_words

# The sentences cover these, or they change no number.
_TOLD = """kind tasks policy zoo_dir trust device probe tau num_tasks switching on_return visit_length method horizon
    rate_from starts pool precision rel_error epsilon seeds""".split()  # noqa: SIM905


def methods(overview: Overview) -> str:
    rows, tasks = overview.results, overview.tasks
    direct, resampled = (rows[rows["method"] == method] for method in ("direct", "resampled"))
    lists = overview.cells["task_list"]
    # A task may have settings of its own, and its defaults depend on its environment and its policy.
    settings = pd.concat([rows, tasks[["actions", "reward", "sticky", "signal"]]])
    return paragraph(
        f"We measured the ε-return mixing time t_ret {PAPER} with {software(overview.runs.values())}. It is the number "
        "of steps after which a running average of the rewards stays within ε of the long-run reward rate ρ, as a mean "
        "over starting points.",
        f"We evaluated {names_of(tasks['policy'], 'policy', 'policies')}, without further learning, on "
        f"{task_names(lists)}.",
        subsets(lists, overview.cells["num_tasks"]),
        _environments(tasks),
        switching(rows),
        _error(rows),
        _resampled(resampled) if len(resampled) else "",
        _direct(direct) if len(direct) else "",
        other_settings(settings, MixingCell, _TOLD),
    )


def _environments(tasks: pd.DataFrame) -> str:
    """Their ids, which the names of tasks leave out, or give without a version."""
    return f"We used {names_of(tasks['env'], 'environment', 'environments')}."


def _error(rows: pd.DataFrame) -> str:
    units = {"rel_error": "of |ρ|", "absolute_error": "in reward per step"}
    errors = (f"{values_of(rows, key, 'or')} {unit}" for key, unit in units.items() if rows[key].notna().any())
    return f"The error ε was {', or '.join(errors)}."


def _resampled(rows: pd.DataFrame) -> str:
    growth = f", grown towards a precision of {values_of(rows, 'precision', 'or')}" * bool(rows["precision"].count())
    is_cut = ((rows["on_return"] == "resume") | (rows["visit_length"] == "geometric")).any()
    return (
        f"By the resampled method, with {seeds_of(rows)}, we rolled out a pool of "
        f"{'at least ' * bool(is_cut)}{values_of(rows, 'pool', 'or')} visits to each task{growth}, and stitched long "
        "traces from it under fresh schedules. Its 95% intervals come from a bootstrap of the pool and the spread "
        "between traces, with an allowance for skewed rewards."
    )


def _direct(rows: pd.DataFrame) -> str:
    sources = {"independent": "an independent trace", "same": "the same trace"}
    rate = in_words(map(sources.__getitem__, rows["rate_from"]), "or")
    starts = in_words((count if count == "all" else f"up to {int(count):,}" for count in rows["starts"]), "or")
    intervals = " Its 95% intervals for t_ret come from the spread of its logarithm over seeds."
    return (
        f"By the direct method, with {seeds_of(rows)}, we took "
        f"{starts} starting points in a trace of {values_of(rows, 'horizon', 'or')} τ steps, "
        f"and ρ from {rate}.{intervals * bool(rows['seeds'].max() > 1)}"
    )
