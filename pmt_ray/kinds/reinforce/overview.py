"""The results of one or more runs, summarised over seeds and grouped by setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.baseline import Verdict
from pmt_ray.report.over_seeds import (
    CELL,
    OVER_TRAINING,
    joined,
    lone_seed_cautions,
    measure_columns,
    summarised,
)
from pmt_ray.report.text_table import TextTable, describe, fixed_settings, setting
from pmt_ray.report.words import listed, with_margin
from pmt_ray.study.stored_run import Run, by_name

AXES = ["num_tasks", "tau"]
SETTING_KEYS = [key for key in ReinforceCell.declared() if key not in ("kind", *AXES, "tracked_tasks", "seeds")]


def with_own_budget(cells: pd.DataFrame) -> pd.DataFrame:
    """`steps` is a setting only where `steps_per_task` is not. Elsewhere it follows from |Z|."""
    return cells.assign(steps=cells["steps"].where(cells["steps_per_task"].isna()))


@dataclass(frozen=True)
class Setting:
    """The cells that differ only in |Z| and τ."""

    label: str
    cells: pd.DataFrame
    # The mean over its cells, for each seed that they all have.
    by_seed: pd.Series


class Overview:
    def __init__(self, runs: Sequence[Run]):
        self.runs = by_name(runs)
        self._rows = rows = with_own_budget(joined(self.runs))
        measures = ["reward_rate", "chance_rate", "tasks_visited", *OVER_TRAINING]
        self.cells = summarised(rows, [*SETTING_KEYS, *AXES, "seeds"], measures)
        self.keys = ReinforceCell.varying(self.cells, SETTING_KEYS)
        for last_resort in ("run", "seeds"):
            if self.cells.duplicated([*self.keys, *AXES]).any() and self.cells[last_resort].nunique() > 1:
                self.keys.append(last_resort)
        by_setting = self.cells.groupby(self.keys, sort=False, dropna=False) if self.keys else [((), self.cells)]
        rates = rows.pivot(index="repeat", columns=CELL, values="reward_rate")
        self.settings = [
            Setting(
                describe(cells.iloc[0], self.keys or ["learner"]),
                cells,
                rates[list(zip(cells["run"], cells["cell"], strict=True))].dropna().mean(axis=1),
            )
            for _, cells in by_setting
        ]

    @cached_property
    def verdicts(self) -> dict[tuple[str, int], Verdict]:
        """By the label of the setting, and |Z|. A repeat has the same goals and first weights at every τ."""
        return {
            (each.label, count): Verdict(
                f"{each.label} at |Z| = {count:,}", self._rows.merge(cells[CELL]), "reward_rate", "repeat"
            )
            for each in self.settings
            for count, cells in each.cells.groupby("num_tasks")
        }

    def ranked(self) -> list[Setting]:
        return sorted(self.settings, key=lambda each: -each.by_seed.mean())

    def drawn(self, most: int) -> list[Setting]:
        return self.settings if len(self.settings) <= most else self.ranked()[:most]

    def fixed_settings(self) -> dict[str, str]:
        keys = [key for key in (*SETTING_KEYS, "seeds") if key not in self.keys]
        return fixed_settings(self.cells, keys, ReinforceCell.declared())

    def others_table(self) -> TextTable:
        """The measures that the summary leaves out."""
        columns = measure_columns(self.cells, ["online_reward_rate"])
        columns["tasks visited"] = [f"{mean:,.1f}" for mean in self.cells["tasks_visited"]]
        return TextTable.of(self.cells, [*self.keys, *AXES], columns)

    def ranking_table(self) -> TextTable | None:
        """Only if there are several settings, and all were run at the same |Z| and τ."""
        grids = {frozenset(each.cells[AXES].itertuples(index=False)) for each in self.settings}
        if len(self.settings) < 2 or len(grids) > 1:
            return None
        ranked = self.ranked()
        means = [with_margin(each.by_seed.mean(), margin_of_mean(each.by_seed)) for each in ranked]
        return TextTable.of(pd.concat(each.cells[:1] for each in ranked), self.keys, {"mean reward rate": means})

    def cautions(self) -> list[str]:
        found = lone_seed_cautions(self.cells)
        unseen = self.cells[(self.cells["tasks_visited"] == 1) & (self.cells["num_tasks"] > 1)]
        if len(unseen):
            taus = listed(setting("tau", tau) for tau in unseen["tau"])
            found.append(
                f"At τ = {taus}, some cells train on one task alone. Their reward rate shows how that generalises, "
                "and they have no myopic gap, forgetting or transfer. Raise steps, or use steps_per_task."
            )
        return found
