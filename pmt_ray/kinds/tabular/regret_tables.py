"""The report's tables as text, CSV and LaTeX."""

import pandas as pd

from pmt_ray.agents.tabular.catalogue import RHO_LEARNERS
from pmt_ray.kinds.tabular.keys import ENV_KEYS
from pmt_ray.kinds.tabular.overview import ROW, Overview, as_text
from pmt_ray.mixing.intervals import margin_of_mean
from pmt_ray.report.exports import as_csv, as_latex
from pmt_ray.report.text_table import TextTable
from pmt_ray.report.words import with_margin


def regret_table(overview: Overview, measure: str) -> TextTable:
    """A column for each agent. A leading * marks an entry that is among the lowest of its row."""
    rows, by_row = [], overview.means.groupby(ROW)
    for (world, steps), seeds in overview.by_seed(measure).items():
        lowest = among_the_lowest(seeds) if seeds.shape[1] > 1 else []
        means = by_row.get_group((world, steps))[["label", measure, f"{measure}_high"]].to_numpy()
        entries = {label: "*" * (label in lowest) + with_margin(mean, high - mean) for label, mean, high in means}
        rows.append([world, f"{steps:,}", *(entries.get(label, "–") for label in overview.labels)])
    return TextTable(["world", "steps", *overview.labels], rows)


def among_the_lowest(seeds: pd.DataFrame) -> list[str]:
    """The lowest mean, and those whose gap to it, seed by seed, has an interval that includes 0."""
    best = seeds.mean().idxmin()
    gaps = {label: values - seeds[best] for label, values in seeds.items()}
    return [label for label, gap in gaps.items() if label == best or gap.mean() <= margin_of_mean(gap)]


def claim_table(overview: Overview, measure: str) -> TextTable:
    """The better ρ-learner of each row against the best of the rest, if it has both."""
    rho_labels = overview.searches.loc[overview.searches["algorithm"].isin(RHO_LEARNERS), "label"]
    rows = []
    for (world, steps), seeds in overview.by_seed(measure).items():
        means, is_rho = seeds.mean(), seeds.columns.isin(rho_labels)
        if is_rho.any() and not is_rho.all():
            ours, theirs = means[is_rho].idxmin(), means[~is_rho].idxmin()
            lead = seeds[theirs] - seeds[ours]
            verdict = (
                ("ahead" if lead.mean() > 0 else "behind") if abs(lead.mean()) > margin_of_mean(lead) else "undecided"
            )
            rows.append([world, f"{steps:,}", ours, theirs, with_margin(lead.mean(), margin_of_mean(lead)), verdict])
    return TextTable(["world", "steps", "better ρ-learner", "best of the rest", "lead", "ρ-learning is"], rows)


def chosen_table(overview: Overview) -> TextTable:
    """Only what an agent's grid varied, or all that it has if that was nothing."""
    texts = {}
    for (world, label), trials in overview.tuning.groupby(["world", "label"]):
        chosen = trials[trials["chosen"]].iloc[0]
        keys = [key for key in overview.hyperparameters if pd.notna(chosen[key])]
        keys = [key for key in keys if trials[key].nunique(dropna=False) > 1] or keys
        texts[world, label] = ", ".join(f"{key} {as_text(chosen[key])}" for key in keys)
    rows = [[world, *(texts.get((world, label)) or "–" for label in overview.labels)] for world in overview.worlds]
    return TextTable(["world", *overview.labels], rows)


def table_files(overview: Overview) -> dict[str, bytes]:
    means, searches = (table.assign(agent=table["label"]) for table in (overview.means, overview.searches))
    keys = [*ENV_KEYS, "seed", "steps", "agent"]
    return {
        "regret.csv": as_csv(means[[*keys, *means.columns.drop([*keys, "world", "label"])]]),
        "hyperparameters.csv": as_csv(searches[[*ENV_KEYS, "seed", "agent", *overview.hyperparameters]]),
        **{f"{measure}.tex": _latex(overview, measure) for measure in ("regret", "paper_regret")},
    }


def _latex(overview: Overview, measure: str) -> bytes:
    table = regret_table(overview, measure)
    caption = "Means and 95% intervals over seeds. Bold marks a row's lowest, and any that cannot be told from it."
    return as_latex(table, range(len(ROW), len(table.headings)), caption)
