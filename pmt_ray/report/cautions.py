"""What a reader should know before trusting the numbers, in plain words."""

import math
from collections.abc import Iterator

import pandas as pd

from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.report.overview import Overview
from pmt_ray.report.words import listed

_MUCH_CENSORED = 0.1


def cautions(overview: Overview) -> list[str]:
    of_agents = [
        text for run in overview.runs.values() for agent in run.manifest["agents"] for text in agent["warnings"]
    ]
    return [*_of_cells(overview), *_of_tasks(overview.tasks), *dict.fromkeys(of_agents)]


def _of_cells(overview: Overview) -> Iterator[str]:
    cells = overview.cells

    def where(some: pd.DataFrame) -> str:
        if len(some) == len(cells):
            return "in every cell" if len(cells) > 1 else "in this study"
        return f"in {len(some)} of {len(cells)} cells ({listed(overview.name_of(cell) for _, cell in some.iterrows())})"

    if len(undefined := cells[cells["undefined"] > 0]):
        yield (
            f"The reward rate is too near zero for a relative error {where(undefined)}, so t_ret is left empty for "
            f"{undefined['undefined'].sum()} of their {undefined['seeds'].sum()} seeds. Give an absolute epsilon."
        )
    if len(short := cells[cells["short_horizon"]]):
        needed = math.ceil((SHORT_HORIZON_RATIO * short["t_ret_most"] / short["tau"]).max())
        yield (
            f"The horizon is short {where(short)}: a trace is under {SHORT_HORIZON_RATIO} times its own t_ret, so the "
            f"number is noisy and may read low. Raise horizon to at least {needed:,}, or allow a larger error."
        )
    if len(censored := cells[cells["censored"] >= _MUCH_CENSORED]):
        yield (
            f"Up to {censored['censored'].max():.0%} of starts are censored {where(censored)}: the trace ended "
            "before their average had settled, so their t_ret is only a lower bound."
        )
    if len(same := cells[cells["rate_from"] == "same"]):
        yield f"ρ comes from the measured trace itself {where(same)}. That pulls averages towards ρ and lowers t_ret."
    if len(single := cells[cells["seeds"] == 1]):
        yield f"There is one seed {where(single)}, so no spread is shown. Seeds differ widely: set seeds to 3 or more."


def _of_tasks(tasks: pd.DataFrame) -> Iterator[str]:
    visited = tasks[tasks["visits"] > 0]
    if len(unvisited := tasks[tasks["visits"] == 0]):
        yield f"Some tasks were never visited ({listed(unvisited['task'])}). Raise horizon."
    if len(unpaid := visited[visited["paying_steps"] == 0]):
        yield f"Some tasks paid no reward at all ({listed(unpaid['task'] + ' under ' + unpaid['policy'])})."
    if len(cut := visited[(visited["on_return"] == "reset") & (visited["tau"] < visited["time_limit"])]):
        yield (
            f"A visit of τ ≤ {cut['tau'].max():,} steps can end before an episode does ({listed(cut['task'], 5)}). "
            "There, episode returns count only the episodes that ended early. Reward rates and t_ret count every step."
        )
