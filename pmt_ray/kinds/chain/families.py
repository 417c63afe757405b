"""The results of chain runs as scalable *families*: cells that differ only in ν, which scales the world up.

A measure is fitted, for each family, as a power of |S|, the number of states.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.mixing.power_law import PowerLaw, fit_over_seeds
from pmt_ray.study.stored_run import Run, by_name

# The measures that Definition 2 fits, as a reader knows them.
MEASURES = {
    "best_diameter": "D*",
    "hitting_diameter": "D^π",
    "graph_diameter": "graph diameter",
    "task_diameter": "D_z",
    "within_task_diameter": "D_x",
    "t_mix": "t_mix",
    "t_cesaro": "Cesàro time",
    "t_ret": "t_ret",
    "relaxation_time": "1 / spectral gap",
    "inverse_bottleneck_ratio": "1 / bottleneck ratio",
    "residence_time": "residence time",
    "bias_span": "span of the bias",
}
SETTINGS = ("run", "family", "switching", *(key for key in ChainCell.declared() if key not in ("kind", "nu")))
_SPEAK_FOR_THEMSELVES = ("run", "family", "switching", "policy")


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    run: Run
    rows: pd.DataFrame  # by rising size

    def by_size(self, measure: str) -> pd.DataFrame:
        """A row for each seed, and a column for each |S| at which the measure is finite and above 0 for all of them."""
        table = self.rows.drop_duplicates(["repeat", "num_states"])
        table = table.pivot(index="repeat", columns="num_states", values=measure)
        return table.loc[:, (np.isfinite(table) & (table > 0)).all()]

    def fit(self, measure: str) -> PowerLaw | None:
        """The measure as a power of |S|, or None if it has values at fewer than two sizes."""
        table = self.by_size(measure)
        return fit_over_seeds(table.columns.to_numpy(float), table.to_numpy(float)) if table.shape[1] > 1 else None

    def details(self, name: str) -> pd.DataFrame:
        """Its rows of one of the run's other tables, with their `num_states` and `gain`."""
        return self.run.tables[name].merge(self.rows[["cell", "repeat", "num_states", "gain"]])


def families_of(runs: Sequence[Run]) -> list[Family]:
    named = by_name(runs)
    rows = pd.concat((run.results.assign(run=name) for name, run in named.items()), ignore_index=True)
    rows = rows.assign(relaxation_time=1 / rows["spectral_gap"], inverse_bottleneck_ratio=1 / rows["bottleneck_ratio"])
    varying = [key for key in SETTINGS if rows[key].nunique() > 1] or ["family"]
    groups = rows.groupby(list(SETTINGS), dropna=False, sort=False)
    return [
        Family(_name(group.iloc[0], varying), named[group["run"].iloc[0]], group.sort_values(["nu", "repeat"]))
        for _, group in groups
    ]


def fixed_settings(families: Sequence[Family]) -> dict[str, str]:
    """The settings that all the families share, as text."""
    rows = pd.concat(family.rows for family in families)
    return {key: text for key in SETTINGS[1:] if rows[key].nunique() == 1 and (text := str(rows[key].dropna().iloc[0]))}


def _name(row: pd.Series, keys: list[str]) -> str:
    def word(key: str) -> str:
        if key in ("env", "scale"):
            return "" if key == "scale" and "env" in keys else _sizes(row["env"], row["scale"])
        if key == "lazy":
            return "lazy" if row[key] else "not lazy"
        return str(row[key]) if key in _SPEAK_FOR_THEMSELVES else f"{key} = {row[key]}"

    return ", ".join(text for key in keys if not pd.isna(row[key]) and (text := word(key)))


def _sizes(env: str, scale: str) -> str:
    """For example "size 5, rooms 4 + 2ν"."""
    rates = dict(part.split() for part in scale.split(", ") if part)
    sizes = (part.split() for part in env.split(", "))
    return ", ".join(f"{key} {size}" + (f" + {rates[key]}ν" if key in rates else "") for key, size in sizes)


def all_fits(families: Sequence[Family]) -> pd.DataFrame:
    """A row for each family and measure, with the exponent k of its fit and a 95% interval."""
    rows = [
        (family.name, measure, fit.k, *fit.interval, len(family.by_size(measure).T))
        for family in families
        for measure in ("paper_bound", *MEASURES)
        if (fit := family.fit(measure))
    ]
    return pd.DataFrame(rows, columns=["line", "measure", "k", "k_low", "k_high", "points"])
