"""The report's tables, as text."""

import math
from collections.abc import Callable

import pandas as pd

from pmt_ray.agents.tabular.catalogue import RHO_LEARNERS
from pmt_ray.report.means import margin
from pmt_ray.report.tabular.summary import Summary
from pmt_ray.report.text_table import TextTable

# Given a mean, the margin of its interval, and whether it is among the lowest of its row.
Entry = Callable[[float, float, bool], str]


def plain_entry(mean: float, half: float, lowest: bool = False) -> str:
    return "*" * lowest + f"{mean:.3f}" + ("" if math.isnan(half) else f" ± {half:.3f}")


def regret_table(summary: Summary, measure: str, entry: Entry = plain_entry) -> TextTable:
    rows = []
    for (world, steps), seeds in summary.by_seed(measure).items():
        lowest = _among_the_lowest(seeds) if seeds.shape[1] > 1 else []
        entries = {label: entry(values.mean(), margin(values), label in lowest) for label, values in seeds.items()}
        rows.append([world, f"{steps:,}", *(entries.get(label, "–") for label in summary.labels)])
    return TextTable(["world", "steps", *summary.labels], rows)


def _among_the_lowest(seeds: pd.DataFrame) -> list[str]:
    """The lowest mean, and those whose gap to it, seed by seed, has an interval that includes 0."""
    best = seeds.mean().idxmin()
    gaps = {label: values - seeds[best] for label, values in seeds.items()}
    return [label for label, gap in gaps.items() if label == best or gap.mean() <= margin(gap)]


def claim_table(summary: Summary, measure: str) -> TextTable:
    """The better ρ-learner of each row against the best of the rest, if it has both."""
    rho_labels = summary.searches.loc[summary.searches["algorithm"].isin(RHO_LEARNERS), "label"]
    rows = []
    for (world, steps), seeds in summary.by_seed(measure).items():
        means, is_rho = seeds.mean(), seeds.columns.isin(rho_labels)
        if is_rho.any() and not is_rho.all():
            ours, theirs = means[is_rho].idxmin(), means[~is_rho].idxmin()
            lead = seeds[theirs] - seeds[ours]
            verdict = ("ahead" if lead.mean() > 0 else "behind") if abs(lead.mean()) > margin(lead) else "undecided"
            rows.append([world, f"{steps:,}", ours, theirs, plain_entry(lead.mean(), margin(lead)), verdict])
    return TextTable(["world", "steps", "better ρ-learner", "best of the rest", "lead", "ρ-learning is"], rows)


def chosen_table(summary: Summary) -> TextTable:
    """Only what an agent's grid varied, or all that it has if that was nothing."""
    texts = {}
    for (world, label), trials in summary.tuning.groupby(["world", "label"]):
        chosen = trials[trials["chosen"]].iloc[0]
        keys = [key for key in summary.hyperparameters if pd.notna(chosen[key])]
        keys = [key for key in keys if trials[key].nunique(dropna=False) > 1] or keys
        texts[world, label] = ", ".join(f"{key} {_value(chosen[key])}" for key in keys)
    rows = [[world, *(texts.get((world, label)) or "–" for label in summary.labels)] for world in summary.worlds]
    return TextTable(["world", *summary.labels], rows)


def _value(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
