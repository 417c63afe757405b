"""A learner's measures as means over seeds, and tables of them. `reinforce` and `learner` reports share these.

A table of *rows* has one for each run, cell and seed. A table of *cells* has one for each run and cell.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import pandas as pd

from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.words import with_margin
from pmt_ray.study.stored_run import Run

CELL = ["run", "cell"]
MEASURE_NAMES = {
    "reward_rate": "reward rate",
    "episode_return": "episode return",
    "online_reward_rate": "while training",
    "myopic_gap": "myopic gap",
    "forgetting": "forgetting",
    "forward_transfer": "forward transfer",
}
OVER_TRAINING = ["online_reward_rate", "myopic_gap", "forgetting", "forward_transfer"]
DEFINITIONS = {
    "myopic_gap": "The myopic gap is a task's {0} at the checkpoints in its own visits, less that at all of them.",
    "forgetting": "Forgetting is a task's {0} after its last visit, less its {0} at the end.",
    "forward_transfer": "Forward transfer is a task's {0} before its first visit, less that of the untrained policy.",
}
Writer = Callable[[float, float], str]  # of a mean and its margin


def tau_label(tau: int) -> str:
    return f"τ = {tau:,}" if tau else "switch every episode"


def joined(runs: Mapping[str, Run], table: str = "results") -> pd.DataFrame:
    """One table of all the runs, with the column `run`."""
    parts = [(run.results if table == "results" else run.tables[table]).assign(run=name) for name, run in runs.items()]
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def summarised(rows: pd.DataFrame, settings: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """The cells, each with its `settings`, its number of `repeats`, and how many of them `diverged`.

    A measure becomes the mean of the seeds that have it. Its `_count` says how many do, and `_margin` is half the width
    of its 95% interval.
    """
    groups = rows.assign(diverged=rows.get("diverged", False)).groupby(CELL, sort=False)
    values = groups[list(measures)]
    parts = [
        groups[list(settings)].first(),
        groups["diverged"].agg(repeats="size", diverged="sum"),
        values.mean(),
        values.count().add_suffix("_count"),
        margin_of_mean(values).add_suffix("_margin"),
    ]
    return pd.concat(parts, axis=1).reset_index()


def entries(cells: pd.DataFrame, measure: str, write: Writer = with_margin) -> list[str]:
    """Each cell's mean and margin. It says so if a seed that did not diverge lacks the measure."""
    columns = cells[[measure, f"{measure}_margin", f"{measure}_count", "repeats", "diverged"]]
    return [
        write(mean, margin) + (f" ({count} of {repeats} seeds)" if 0 < count < repeats - diverged else "")
        for mean, margin, count, repeats, diverged in columns.itertuples(index=False)
    ]


def measure_columns(cells: pd.DataFrame, measures: Iterable[str], write: Writer = with_margin) -> dict[str, list[str]]:
    return {MEASURE_NAMES[measure]: entries(cells, measure, write) for measure in measures}


def seed_notes(cells: pd.DataFrame, headings: Mapping[str, str]) -> list[str]:
    """For each cell, how many seeds diverged, and which of the measures in `headings` lack some of the others."""

    def notes(cell: pd.Series) -> Iterator[str]:
        if cell["diverged"]:
            yield f"{cell['diverged']} of {cell['repeats']} diverged"
        for name, heading in headings.items():
            if 0 < (count := cell[f"{name}_count"]) < cell["repeats"] - cell["diverged"]:
                yield f"{heading} from {count} of {cell['repeats']} seeds"

    return [", ".join(notes(cell)) for _, cell in cells.iterrows()]


def lone_seed_cautions(cells: pd.DataFrame) -> list[str]:
    return ["A cell with one seed has no interval. Raise seeds."] if (cells["repeats"] == 1).any() else []
