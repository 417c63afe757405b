"""The results of one run or several, as a row for each world and number of steps, and a column for each agent."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from pmt_ray.hashing import digest
from pmt_ray.kinds.tabular.keys import ENV_KEYS, MEASURES, NOT_HYPERPARAMETERS, SEARCH_KEYS, TabularCell
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.text_table import describe
from pmt_ray.report.words import listed
from pmt_ray.study.stored_run import Run, by_name

ROW = ["world", "steps"]
_TELL_AGENTS_APART = ("run", "scheduler", "tuning_seeds", "seeds", *TabularCell.later_keys())


def as_text(hyperparameter: object) -> str:
    return f"{hyperparameter:.10g}" if isinstance(hyperparameter, float) else str(hyperparameter)


class Overview:
    """`world` is the environment with its master seed, and `label` the agent with whatever else sets it apart."""

    def __init__(self, runs: Sequence[Run]):
        def joined(table: str) -> pd.DataFrame:
            return pd.concat([run.tables[table].assign(run=name) for name, run in by_name(runs).items()])

        results = joined("results").reset_index(drop=True)
        self.hyperparameters = [key for key in results if key not in NOT_HYPERPARAMETERS and results[key].notna().any()]
        self.searches = results.drop_duplicates(["run", "search"]).drop(columns=["steps", "repeat", *MEASURES])
        self._name_searches()
        self._number_namesakes(joined("tuning"), by_name(runs))
        names = self.searches[["run", "search", "world", "label"]]
        self.results, self.curves, self.tuning = (
            table.merge(names) for table in (results, joined("curves"), joined("tuning"))
        )
        self.worlds, self.labels = list(self.searches["world"].unique()), list(self.searches["label"].unique())

    def _name_searches(self) -> None:
        searches, several_seeds = self.searches, self.searches["seed"].nunique() > 1
        searches["world"] = searches["env"] + (", seed " + searches["seed"].astype(str) if several_seeds else "")
        keys: list[str] = []
        for key in _TELL_AGENTS_APART:
            if (searches.groupby(["world", "agent", *keys])[key].nunique() > 1).any():
                keys.append(key)
        searches["label"] = [
            f"{row['agent']} ({describe(row, keys)})" if keys else row["agent"] for _, row in searches.iterrows()
        ]

    def _number_namesakes(self, tuning: pd.DataFrame, runs: Mapping[str, Run]) -> None:
        """In different worlds, one label may still stand for several algorithms, grids or versions of a user's code."""
        grids = tuning.groupby(["run", "search"])
        definitions = pd.Series(
            [
                digest(
                    search.algorithm,
                    runs[search.run].manifest["agent_hashes"].get(search.algorithm),
                    sorted(map(self._point, grids.get_group((search.run, search.search)).to_dict("records"))),
                )
                for search in self.searches.itertuples()
            ],
            self.searches.index,
        )
        labels = self.searches["label"]
        numbers = definitions.groupby(labels).transform(lambda same: pd.factorize(same)[0] + 1)
        self._namesakes = labels[numbers > 1]
        self.searches["label"] = labels.mask(numbers > 1, labels + " #" + numbers.astype(str))

    def _point(self, trial: Mapping[str, Any]) -> str:
        return ", ".join(f"{key} {as_text(trial[key])}" for key in self.hyperparameters if pd.notna(trial.get(key)))

    @cached_property
    def rows(self) -> list[tuple[str, int]]:
        pairs = set(zip(self.results["world"], self.results["steps"], strict=True))
        return sorted(pairs, key=lambda pair: (self.worlds.index(pair[0]), pair[1]))

    @cached_property
    def means(self) -> pd.DataFrame:
        """For each row and label: its keys, and each measure's mean with the ends of its interval.

        The tables of the terminal, the page, the CSV and the LaTeX all take their figures from here.
        """
        groups = self.results.groupby([*ROW, "label"], sort=False)
        table = groups[["agent", *ENV_KEYS, "seed", "seeds"]].first()
        for key in MEASURES:
            mean, half = groups[key].mean(), margin_of_mean(groups[key])
            table[key], table[f"{key}_low"], table[f"{key}_high"] = mean, mean - half, mean + half
        return table.reset_index()

    def by_seed(self, measure: str) -> dict[tuple[str, int], pd.DataFrame]:
        """For each row, a table with a line for each repeat and a column for each label that it has."""
        groups = self.results.groupby(ROW)
        return {row: groups.get_group(row).pivot(index="repeat", columns="label", values=measure) for row in self.rows}

    def fixed_settings(self) -> dict[str, str]:
        keys = [key for key in self.searches if key in (*SEARCH_KEYS, "tuning_steps")]
        return {key: listed(map(str, self.searches[key])) for key in keys}

    def cautions(self) -> list[str]:
        """The warnings, each of which says that a number may be wrong or is missing, and what to do."""
        return ["With one seed there is no interval. Raise seeds."] * bool((self.searches["seeds"] == 1).any())

    def notes(self) -> list[str]:
        """What asks nothing of the reader, and so appears only in the report."""
        texts = []
        last = self.results[self.results["steps"] == self.results["tuning_steps"]]
        if len(unpaid := last[last["reward_rate"] == 0]):
            counts = unpaid.groupby(["label", "world"], sort=False).size()
            cases = (f"{label} in {world} ({count})" for (label, world), count in counts.items())
            texts.append(f"Some lives ended without a single reward: {listed(cases)}.")
        if len(self._namesakes):
            texts.append(
                f"One name stands for different algorithms, grids or code ({listed(self._namesakes)}), so each after "
                "the first is numbered, as in #2."
            )
        return texts
