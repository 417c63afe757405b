"""The tables of reward rates and of differences between policies, with what a reader must know about them."""

import math
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview
from pmt_ray.kinds.mixing.comparisons import POLICY_KEYS
from pmt_ray.kinds.mixing.rates import MOST_CURVE_STEPS
from pmt_ray.report.text_table import TextTable, describe
from pmt_ray.report.words import figure, listed, span

RATES = (
    "After the steps needed, an evaluation's 95% interval is within ±ε of ρ. After t_expected steps, the expected "
    "average is. With a γ below the discount needed, an agent's values misjudge ρ by more than ε on average."
)
COMPARISONS = (
    "The difference is a policy's ρ less its baseline's. The steps are each policy's, until the interval just leaves "
    "out 0, on one shared schedule or on separate ones. Where the sign is unclear, they are only a guess."
)
_MORE = {"direct": "horizon", "resampled": "pool"}


def rates_table(overview: Overview) -> TextTable:
    cells = _with_rates(overview)
    measures = {
        "ρ": list(map(figure, cells["reward_rate"])),
        "95% interval": list(map(span, cells["reward_rate_low"], cells["reward_rate_high"])),
        "steps needed": list(map(figure, cells["steps_needed"].mask(cells["is_unbounded"]))),
        "t_expected": list(map(figure, cells["t_expected"])),
        "discount needed": list(map(_discount, cells["discount_needed"])),
    }
    return TextTable.of(cells, overview.varying, measures)


def comparisons_table(overview: Overview) -> TextTable:
    if (pairs := compared_pairs(overview)).empty:
        return TextTable([], [])
    is_unclear = ~((pairs["difference_low"] > 0) | (pairs["difference_high"] < 0))
    measures = {
        "policy": list(pairs["name"]),
        "baseline": list(pairs["baseline_name"]),
        "difference": list(map(figure, pairs["difference"])),
        "95% interval": list(map(span, pairs["difference_low"], pairs["difference_high"])),
        "steps, shared": list(map(figure, pairs["steps_shared"])),
        "steps, separate": list(map(figure, pairs["steps_separate"])),
    }
    if is_unclear.any():
        measures["sign"] = np.where(is_unclear, "unclear", "").tolist()
    # Cells that differ only in the error allowed share their rollouts, unless their pools grew.
    keys = [key for key in overview.varying if key not in POLICY_KEYS]
    rollouts = [key for key in keys if key not in ERROR_KEYS]
    if not pairs.duplicated([*rollouts, "name"]).any():
        keys = rollouts
    return TextTable.of(pairs, keys, measures)


def has_open_rate(cells: pd.DataFrame) -> pd.Series:
    return np.isinf(cells["reward_rate_high"] - cells["reward_rate_low"])


def is_unpaid(cells: pd.DataFrame) -> pd.Series:
    return has_open_rate(cells) & (cells["reward_rate_low"] == 0) & (cells["reward_rate"] == 0)


def rate_cautions(overview: Overview, told: Collection[int] = ()) -> Iterator[str]:
    """`told` are the cells, by their index, of which another warning says that ρ has an open end, and why."""
    cells, where = _with_rates(overview), overview.where
    if len(old := overview.cells.drop(cells.index)):
        yield f"An earlier release stored no interval for ρ {where(old)}. Run the study again: its rollouts are reused."
    is_open, is_unknown = has_open_rate(cells) & ~cells.index.isin(told), cells["reward_rate_low"].isna()
    differences = _of_open_differences(overview)
    if len(unpaid := cells[is_open & is_unpaid(cells)]):
        yield (
            f"Nothing was paid {where(unpaid)}, so nothing bounds ρ from above, or from below if rewards can be "
            f"negative, and any t_ret takes it that nothing ever is. {differences}"
            f"Raise {_more(unpaid)} until ten visits or more are paid."
        )
        differences = ""
    if len(skewed := cells[is_open & ~is_unpaid(cells) & ~cells["is_unbounded"]]):
        yield (
            f"The interval for ρ has an open end {where(skewed)}: a few unusual visits make most of its variance, so "
            f"the steps needed may read low too. {differences}"
            f"Raise {_more(skewed)} until there are ten or more such visits."
        )
    elif differences:
        yield f"{differences}Raise {_more(cells)} until there are ten or more such visits."
    yield from _of_few_visits(overview, cells[is_unknown])
    is_plain = (cells["on_return"] == "reset") & (cells["visit_length"] == "fixed")
    is_missing = (cells["unforeseen"] > 0) & ~is_unknown & ~is_unpaid(cells) & is_plain
    is_large = cells["tau"] * cells["num_tasks"] > MOST_CURVE_STEPS
    empty = "so t_expected and the discount needed are left empty"
    if len(large := cells[is_missing & is_large]):
        yield f"τ|Z| is over {MOST_CURVE_STEPS:,} {where(large)}, {empty}. Measure a shorter τ."
    if len(noisy := cells[is_missing & ~is_large]):
        yield (
            f"The tasks' rates are too uncertain for this error {where(noisy)}, {empty} for "
            f"{noisy['unforeseen'].sum()} of their {noisy['seeds'].sum()} seeds. "
            f"Raise {_more(noisy)}, or allow a larger error."
        )


def _of_few_visits(overview: Overview, few: pd.DataFrame) -> Iterator[str]:
    sentences = []
    if len(few):
        sentences.append(f"A task had under two visits {overview.where(few)}, so ρ has no interval.")
    if len(unvisited := overview.tasks.query("visits == 0")):
        sentences.append(f"Some tasks were never visited ({listed(unvisited['task'])}).")
    if sentences:
        yield " ".join([*sentences, "Raise horizon."])


def _of_open_differences(overview: Overview) -> str:
    """A sentence, for the warning that has the same remedy, or nothing."""
    if (pairs := compared_pairs(overview)).empty:
        return ""
    names = pairs.loc[np.isinf(pairs["difference_high"] - pairs["difference_low"]) & pairs["holds"], "name"]
    cause = "it rests on a few unusual visits, or on none that paid"
    return f"The interval for a difference has an open end ({listed(names)}): {cause}. " if len(names) else ""


def _with_rates(overview: Overview) -> pd.DataFrame:
    """The cells of the runs whose format has these columns."""
    names = [name for name, run in overview.runs.items() if run.manifest["format_version"] >= 4]
    return overview.cells[overview.cells["run"].isin(names)]


def compared_pairs(overview: Overview) -> pd.DataFrame:
    """A row for each distinct comparison, with its cell's settings and the names of the two policies."""
    cells = overview.cells.set_index(["run", "cell"], drop=False)
    # A default of `actions` follows from the policy, and needs no naming.
    keys = [
        "policy",
        *(key for key in POLICY_KEYS[1:] if (cells.groupby("policy")[key].nunique(dropna=False) > 1).any()),
    ]
    rows = [
        {**cells.loc[run, pair["cell"]], **pair}
        | {"name": describe(cells.loc[run, pair["cell"]], keys)}
        | {"baseline_name": describe(cells.loc[run, pair["baseline"]], keys)}
        | {"holds": not any(cells.loc[run, pair[side]]["is_unbounded"] for side in ("cell", "baseline"))}
        for run, stored in overview.runs.items()
        for pair in stored.tables["comparisons"].to_dict("records")
        if (run, pair["cell"]) in cells.index and (run, pair["baseline"]) in cells.index
    ]
    settings = [key for key in overview.varying if key not in ERROR_KEYS]
    return pd.DataFrame(rows).drop_duplicates([*settings, "name", "difference", "difference_low"])


def _more(cells: pd.DataFrame) -> str:
    return " or ".join(dict.fromkeys(cells["method"].map(_MORE)))


def _discount(discount: float) -> str:
    """With two digits of 1 − γ, which is what matters."""
    return f"{discount:.{1 - math.floor(math.log10(1 - discount))}f}" if 0 < discount < 1 else figure(discount)
