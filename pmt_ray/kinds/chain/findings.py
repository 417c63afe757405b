"""The tables and sentences of a chain report."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from pmt_ray.kinds.chain.families import MEASURES, Family
from pmt_ray.report.text_table import TextTable
from pmt_ray.report.words import exact_figure, listed, share

OTHERS = {"spectral_gap": "spectral gap", "hitting_diameter": "D^π"}
OTHERS |= {key: MEASURES[key] for key in ("graph_diameter", "within_task_diameter", "task_diameter", "bias_span")}
OTHERS |= {"bottleneck_ratio": "bottleneck ratio", "max_update_rate": "1/t_mix"}
REGION = {"region_mass": "μ(R)", "boundary_mass": "μ(∂R)", "residence_time": "residence time"}
# True of every grid world, and said once on the page.
_ROUTINE = ("The measures are those of the recurrent class", "bottleneck_ratio: an upper bound")


def means_table(families: Sequence[Family], measures: Mapping[str, str]) -> TextTable:
    rows = []
    for family in families:
        for (nu, states), of_cell in family.rows.groupby(["nu", "num_states"]):
            texts = {key: exact_figure(float(of_cell[key].mean(skipna=False))) for key in measures}
            if "bottleneck_ratio" in texts and of_cell["bottleneck_is_bound"].any():
                texts["bottleneck_ratio"] = f"≤ {texts['bottleneck_ratio']}"
            rows.append([family.name, f"{nu:g}", f"{states:,}", *texts.values()])
    return TextTable(["family", "ν", "|S|", *measures.values()], rows)


def exponent(family: Family, measure: str) -> str:
    if not (fit := family.fit(measure)):
        return "–"
    is_sure = math.isnan(fit.half_width) or fit.half_width < 0.005
    return f"{fit.k:z.2f}" + ("" if is_sure else f" ± {fit.half_width:.2f}")


def exponents_table(families: Sequence[Family]) -> TextTable:
    """A row for each measure, and a column for each family that has two sizes or more."""
    fitted = [family for family in families if family.fit("paper_bound")]
    labels = {"paper_bound": "the paper's bound on D", **MEASURES} if fitted else {}
    rows = [[label, *(exponent(family, measure) for family in fitted)] for measure, label in labels.items()]
    return TextTable(["exponent k in |S|", *(family.name for family in fitted)], rows)


def scalability(family: Family) -> str:
    """Definition 1 asks that a region's boundary hold less than all of its mass, at every ν."""
    rows = family.rows.dropna(subset="region_mass")
    if rows.empty:
        return f"{family.name}: Definition 1 was not checked, because μ was skipped."
    if len(failed := rows.loc[rows["interior_mass"] == 0, "nu"].unique()):
        where = listed(f"{nu:g}" for nu in failed)
        return f"{family.name}: Definition 1 fails for this region, which for some seed is all boundary at ν = {where}."
    interior = (rows["interior_mass"] / rows["region_mass"]).groupby(rows["nu"]).mean()
    ends = dict.fromkeys(f"{share(interior.loc[nu])} of its mass at ν = {nu:g}" for nu in interior.index[[0, -1]])
    return f"{family.name}: Definition 1 holds at every ν measured. The region's interior has {', and '.join(ends)}."


def improvement_table(families: Sequence[Family]) -> TextTable:
    rows = []
    for family in families:
        for states, steps in family.details("improvement").groupby("num_states"):
            changes = steps.groupby(["cell", "repeat"])[["transient", "limiting"]].diff().dropna()
            falls = (changes < -1e-10).sum()
            counts = [len(changes), falls["transient"], falls["limiting"]]
            worst = (-changes["limiting"] / steps["limiting"].shift()).max()
            rows.append(
                [family.name, *(f"{n:,}" for n in (states, *counts)), f"{100 * worst:.2g}%" if counts[2] else "–"]
            )
    return TextTable(["family", "|S|", "steps", "transient fell", "limiting fell", "its largest fall"], rows)


def cautions(families: Sequence[Family]) -> list[str]:
    """Why values are missing or infinite: for each measure, the reason at the first size that has one."""
    rows = pd.concat(family.rows for family in families).sort_values("num_states")
    notes = rows.assign(note=rows["notes"].str.split("\n")).explode("note")
    notes = notes[(notes["note"] != "") & ~notes["note"].str.startswith(_ROUTINE)]
    kinds = notes.groupby(notes["note"].str.replace(r"[\d,.e+-]*\d", "", regex=True).to_numpy(), sort=False)
    return [f"At |S| = {listed(f'{n:,}' for n in same['num_states'])}: {same['note'].iloc[0]}" for _, same in kinds]


def notes(families: Sequence[Family]) -> list[str]:
    is_fitted = any(family.fit("paper_bound") for family in families)
    return [] if is_fitted else ["No exponent was fitted. That needs scale, and two values of nu or more."]
