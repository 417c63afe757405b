"""Whether the baseline shares out its training steps among the tasks as a fixed τ does.

Under `tau: episode` a visit lasts one episode, so a task with longer episodes gets more of the steps. A trial does not
count its steps by task. The shares are estimated from the lengths of the episodes that its checkpoints played.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pmt_ray.kinds.learner.cell import Cell
from pmt_ray.kinds.learner.tables import Finished
from pmt_ray.report.words import listed
from pmt_ray.storage import Folder

_TELLING_FACTOR = 1.5


def unequal_shares(cells: Sequence[Cell], results: Sequence[Finished], folder: Folder) -> Iterator[str]:
    """One warning, if a baseline that is compared gave some task far more or less than a fixed τ gives it."""
    by_cell = {
        number: _shares([each for each in results if each.cell == number], folder)
        for number, cell in enumerate(cells)
        if not cell.keys.tau and any(_is_compared(other, cell) for other in cells)
    }
    skewed = {number: tasks for number, tasks in by_cell.items() if tasks["factor"].max() > _TELLING_FACTOR}
    if not skewed:
        return
    worst = max(skewed, key=lambda number: skewed[number]["factor"].max())
    tasks, agents = skewed[worst], dict.fromkeys(cells[number].agent.name for number in skewed)
    ratios = tasks["share"] / tasks["usual"]
    least, most = tasks.loc[ratios.idxmin()], tasks.loc[ratios.idxmax()]
    whose = f" for {cells[worst].agent.name}" * (len(agents) > 1)
    yield (
        f"The baseline of {listed(agents)} differs from a fixed τ in more than τ, as tasks with longer episodes get "
        f"more of its training. Going by the evaluated episodes{whose}, {least.name} got {_percent(least['share'])} "
        f"of the steps and {most.name} got {_percent(most['share'])}, where a fixed τ gives them "
        f"{_percent(least['usual'])} and {_percent(most['usual'])}. To see the effect of τ alone, compare the longer τ "
        f"with a short fixed one that holds an episode, such as τ = {math.ceil(tasks['length'].max()):,}."
    )


def _is_compared(cell: Cell, baseline: Cell) -> bool:
    return bool(cell.keys.tau) and cell.agent.name == baseline.agent.name and cell.task_list is baseline.task_list


def _shares(trials: Sequence[Finished], folder: Folder) -> pd.DataFrame:
    """For each task, as means over seeds: its episodes' `length`, its `share` of the steps, and its `usual` share.

    `factor` is how many times the greater of the two shares holds the lesser.
    """
    rows: list[tuple[str, float, float, float]] = []
    for each in trials:
        # A baseline whose task never changed has a warning of its own.
        if each.has_diverged or each.stored["visits"] == 1 or (played := each.trial.episode_lengths(folder)) is None:
            continue
        # Each checkpoint stands for the training since the one before it.
        lengths, spans = played[1:], np.diff([checkpoint["step"] for checkpoint in each.stored["checkpoints"]])
        usual = each.trial.problem.shares
        shares = usual * lengths / (lengths @ usual)[:, None]
        means = (np.average(values, axis=0, weights=spans) for values in (lengths, shares))
        rows += zip(each.trial.course.labels, *means, usual, strict=True)
    tasks = pd.DataFrame(rows, columns=["task", "length", "share", "usual"]).groupby("task").mean().astype(float)
    return tasks.assign(factor=np.maximum(tasks["share"] / tasks["usual"], tasks["usual"] / tasks["share"]))


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
