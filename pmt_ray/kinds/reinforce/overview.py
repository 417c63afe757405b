"""The results of one or more runs, summarised over seeds and grouped by setting."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.text_table import TextTable, describe, fixed_settings, setting
from pmt_ray.report.words import listed, with_margin
from pmt_ray.study.stored_run import Run, by_name

AXES = ["num_tasks", "tau"]
MEASURES = {
    "reward_rate": "reward rate",
    "chance_rate": "chance",
    "training_rate": "while training",
    "forgetting": "forgetting",
    "forward_transfer": "forward transfer",
    "tasks_visited": "tasks visited",
}
SETTING_KEYS = [key for key in ReinforceCell.declared() if key not in ("kind", *AXES, "tracked_tasks", "seeds")]


def tau_label(tau: int) -> str:
    return f"τ = {tau:,}" if tau else "switch every episode"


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
        rows = with_own_budget(pd.concat(run.results.assign(run=name) for name, run in self.runs.items()))
        groups = rows.groupby(["run", "cell"], sort=False)
        margins = groups[list(MEASURES)].agg(margin_of_mean).add_suffix("_margin")
        parts = [groups[[*SETTING_KEYS, *AXES, "seeds"]].first(), groups[list(MEASURES)].mean(), margins]
        self.cells = pd.concat(parts, axis=1).reset_index()
        self.keys = ReinforceCell.varying(self.cells, SETTING_KEYS)
        for last_resort in ("run", "seeds"):
            if self.cells.duplicated([*self.keys, *AXES]).any() and self.cells[last_resort].nunique() > 1:
                self.keys.append(last_resort)
        by_setting = self.cells.groupby(self.keys, sort=False, dropna=False) if self.keys else [((), self.cells)]
        rates = rows.pivot(index="repeat", columns=["run", "cell"], values="reward_rate")
        self.settings = [
            Setting(
                describe(cells.iloc[0], self.keys or ["learner"]),
                cells,
                rates[list(zip(cells["run"], cells["cell"], strict=True))].dropna().mean(axis=1),
            )
            for _, cells in by_setting
        ]

    def ranked(self) -> list[Setting]:
        return sorted(self.settings, key=lambda each: -each.by_seed.mean())

    def drawn(self, most: int) -> list[Setting]:
        return self.settings if len(self.settings) <= most else self.ranked()[:most]

    def fixed_settings(self) -> dict[str, str]:
        keys = [key for key in (*SETTING_KEYS, "seeds") if key not in self.keys]
        return fixed_settings(self.cells, keys, ReinforceCell.declared())

    def rate_table(self) -> TextTable:
        """Figure 3 in numbers, with a column for each τ."""
        keys = [*self.keys, "num_tasks"]
        lines = self.cells.groupby(keys, sort=False, dropna=False).ngroup()
        firsts = self.cells[~lines.duplicated()]
        columns = {f"τ = {setting('tau', tau)}": ["–"] * len(firsts) for tau in sorted(set(self.cells["tau"]))}
        for line, cell in zip(lines, self.cells.itertuples(), strict=True):
            columns[f"τ = {setting('tau', cell.tau)}"][line] = with_margin(cell.reward_rate, cell.reward_rate_margin)
        return TextTable.of(firsts, keys, columns | {"chance": [f"{rate:.3f}" for rate in firsts["chance_rate"]]})

    def results_table(self) -> TextTable:
        def column(key: str) -> list[str]:
            if key in ("chance_rate", "tasks_visited"):
                return [f"{mean:.3f}" if key == "chance_rate" else f"{mean:,.1f}" for mean in self.cells[key]]
            return list(map(with_margin, self.cells[key], self.cells[f"{key}_margin"]))

        return TextTable.of(self.cells, [*self.keys, *AXES], {name: column(key) for key, name in MEASURES.items()})

    def ranking_table(self) -> TextTable | None:
        """Only if there are several settings, and all were run at the same |Z| and τ."""
        grids = {frozenset(each.cells[AXES].itertuples(index=False)) for each in self.settings}
        if len(self.settings) < 2 or len(grids) > 1:
            return None
        ranked = self.ranked()
        means = [with_margin(each.by_seed.mean(), margin_of_mean(each.by_seed)) for each in ranked]
        return TextTable.of(pd.concat(each.cells[:1] for each in ranked), self.keys, {"mean reward rate": means})

    def cautions(self) -> list[str]:
        found = []
        if (self.cells["seeds"] == 1).any():
            found.append("A cell with one seed has no interval. Raise seeds.")
        unseen = self.cells[(self.cells["tasks_visited"] == 1) & (self.cells["num_tasks"] > 1)]
        if len(unseen):
            taus = listed(setting("tau", tau) for tau in unseen["tau"])
            found.append(
                f"At τ = {taus}, some cells train on one task alone. Their reward rate shows how that generalises, "
                "and they have no forgetting or transfer. Raise steps, or use steps_per_task."
            )
        return found
