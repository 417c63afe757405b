"""The summary of chain runs: the main measures at each size, the answer, and the methods paragraph."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pmt_ray.kinds.chain.families import MEASURES, Family
from pmt_ray.kinds.chain.findings import cautions, exponent, scalability
from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.methods import PAPER, other_settings, over_seeds, paragraph, software, values_of
from pmt_ray.report.summary import Measure, Summary, reach, with_interval_ends
from pmt_ray.report.words import exact_figure, in_words

_MOST_FAMILIES = 4  # in the answer
_KEYS = ["family", "nu", "num_states"]
_MEANING = (
    "Entries are means of exact values over seeds, with 95% intervals. ρ is the reward rate, D* is the diameter, and "
    "the times are in steps. t_ret is for the expected return from the worst start."
)
_TOLD = "kind env scale nu policy epsilon rel_error backups seeds"


def _entry(mean: float, low: float, high: float) -> str:
    if not math.isfinite(margin := high - mean) or margin <= 1e-9 * abs(mean):
        return exact_figure(mean)
    decimals = 1 - math.floor(math.log10(margin))  # Two digits of the margin are worth giving.
    return f"{exact_figure(round(mean, decimals))} ± {exact_figure(round(margin, decimals))}"


_HEADINGS = {"gain": "ρ"} | {key: MEASURES[key] for key in ("t_mix", "t_cesaro", "t_ret", "best_diameter")}
_MEASURES = {name: Measure(name, heading, _entry) for name, heading in _HEADINGS.items()}


def summary(families: Sequence[Family]) -> Summary:
    sizes = ((family, rows) for family in families for _, rows in family.rows.groupby(["nu", "num_states"]))
    cells = with_interval_ends(pd.DataFrame(_cell(*size) for size in sizes), list(_MEASURES))
    answer = list(_answer(families, cells))
    return Summary(cells, _KEYS, list(_MEASURES.values()), _MEANING, answer, cautions(families), _methods(families))


def _cell(family: Family, rows: pd.DataFrame) -> dict[str, object]:
    """A measure that any seed lacks, or has as infinite, is so for the mean too, and has no interval."""
    cell = {"family": family.name, "nu": rows["nu"].iloc[0], "num_states": rows["num_states"].iloc[0]}
    for name in _MEASURES:
        values = rows[name].astype(float)
        margin = margin_of_mean(values) if np.isfinite(values).all() else math.nan
        cell |= {name: values.mean(skipna=False), f"{name}_margin": margin}
    return cell | {"seeds": len(rows), "note": ""}


def _answer(families: Sequence[Family], cells: pd.DataFrame) -> Iterator[str]:
    fitted = [family for family in families if family.fit("paper_bound")]
    for family in fitted[:_MOST_FAMILIES]:
        names = [name for name in ("best_diameter", "t_mix", "t_ret") if family.fit(name)]
        if exponents := in_words(f"{exponent(family, name)} for {MEASURES[name]}" for name in names):
            yield f"For {family.name}, the exponent of growth with the number of states |S| is {exponents}."
    if len(fitted) > _MOST_FAMILIES:
        yield f"The report has the exponents of all {len(fitted)} families."
    yield from (scalability(family) for family in families if (family.rows["interior_mass"] == 0).any())
    name, subject = ("t_ret", "The return mixing time t_ret") if cells["t_ret"].count() else ("gain", "The reward rate")
    yield reach(subject, cells, _MEASURES[name], ["family", "num_states"])


def _methods(families: Sequence[Family]) -> str:
    rows = pd.concat(family.rows for family in families)
    texts = (_world(row) for _, row in rows.drop_duplicates(["family", "env", "scale", "switching"]).iterrows())
    is_fitted = any(family.fit("paper_bound") for family in families)
    jackknife = ", and its interval is a jackknife over seeds" * bool(rows["seeds"].max() > 1)
    return paragraph(
        f"We calculated mixing measures of scalable grid worlds {PAPER} from their exact models, with "
        f"{software(family.run for family in families)}. The worlds were {in_words(texts)}, at ν = "
        f"{values_of(rows, 'nu')}.",
        f"Each measure is for the recurrent class of the {values_of(rows, 'policy', 'or')} policy. t_mix and the "
        f"Cesàro time allow a total variation of {values_of(rows, 'epsilon', 'or')}. t_ret is the time after which the "
        f"expected average reward from the worst start stays within {values_of(rows, 'rel_error', 'or')} of the reward "
        "rate.",
        "Each seed draws its own goals.",
        over_seeds(rows),
        f"An exponent is the least-squares slope of a measure's logarithm against log |S|{jackknife}." * is_fitted,
        other_settings(rows, ChainCell, _TOLD.split()),
    )


def _world(row: pd.Series) -> str:
    switching = f", {row['switching']} switching" * pd.notna(row["switching"])
    growth = f"; each unit of ν adds {row['scale']}" * bool(row["scale"])
    return f"{row['family']} ({row['env']}{switching}{growth})"
