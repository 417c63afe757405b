"""The exponent k of t_ret ∝ τᵏ and of t_ret ∝ |Z|ᵏ, for each line of a sweep."""

import math
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from pmt_ray.kinds.mixing.analysis.overview import Overview, lines_along
from pmt_ray.kinds.mixing.analysis.task_rates import rates_change
from pmt_ray.mixing.power_law import PowerLaw, fit_over_seeds, fit_with_margins
from pmt_ray.report.text_table import TextTable, heading
from pmt_ray.report.words import span

FITTED_KEYS = ("tau", "num_tasks")
RATES_CHANGE = "rates change"
_COLUMNS = ["against", "method", "line", "k", "k_low", "k_high", "points", "short_horizon", "rates_change"]


@dataclass(frozen=True)
class Fit:
    law: PowerLaw
    rates_change: bool


def fit_line(overview: Overview, key: str, line: pd.DataFrame) -> Fit | None:
    if line[key].nunique() < 2:
        return None
    x = line[key].to_numpy(float)
    if (line["method"] == "resampled").all() and not line["draws_subsets"].any():
        law = fit_with_margins(x, *(line[column].to_numpy() for column in ("t_ret", "below", "above")))
    else:
        seeds = [overview.rows_of(cell).set_index("repeat")["t_ret"] for _, cell in line.iterrows()]
        law = fit_over_seeds(x, pd.concat(seeds, axis=1).to_numpy())
    return Fit(law, key == "tau" and rates_change(overview, line))


@lru_cache(maxsize=1)  # A report needs them for its table, its file and its warnings.
def all_fits(overview: Overview) -> pd.DataFrame:
    cells, rows = overview.cells.dropna(subset="t_ret"), []
    for key in FITTED_KEYS:
        for name, line in lines_along(key, cells):
            if fit := fit_line(overview, key, line):
                flags = (line["short_horizon"].any(), fit.rates_change)
                rows.append((key, line["method"].iloc[0], name, fit.law.k, *fit.law.interval, len(line), *flags))
    return pd.DataFrame(rows, columns=_COLUMNS)


def fits_table(fits: pd.DataFrame) -> TextTable:
    rows = [
        [
            f"{heading(fit.against)}^k",
            fit.method,
            fit.line.replace(f"method = {fit.method}, ", ""),
            exponent(fit.k, fit.k_low, fit.k_high),
            ", ".join(["short"] * fit.short_horizon + [RATES_CHANGE] * fit.rates_change),
        ]
        for fit in fits.itertuples()
    ]
    return TextTable(["t_ret ∝", "method", "line", "k (95% interval)", "note"], rows)


def exponent(k: float, low: float, high: float) -> str:
    return f"{k:z.2f}" + ("" if math.isnan(high) else f" ({span(low, high, '{:z.2f}'.format)})")
