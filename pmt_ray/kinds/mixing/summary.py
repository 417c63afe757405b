"""The summary of mixing runs: ρ and t_ret for each cell, and the sentences that answer the study."""

import math
from collections.abc import Iterator

import pandas as pd

from pmt_ray.kinds.mixing.analysis.averages import STOPS
from pmt_ray.kinds.mixing.analysis.fits import all_fits, exponent
from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview
from pmt_ray.kinds.mixing.comparisons import POLICY_KEYS
from pmt_ray.kinds.mixing.methods import methods
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.rates import compared_pairs
from pmt_ray.mixing.visit_pool import USUAL_POOL
from pmt_ray.report.summary import Measure, Summary, notes_where, reach
from pmt_ray.report.text_table import describe, heading
from pmt_ray.report.words import digits_to_tell_apart, figure, in_words, with_ends

_MOST_SENTENCES = 3  # about exponents, and as many about policies
_MEANING = (
    "Entries are means over seeds, with 95% intervals. ρ is the reward per step in the long run. t_ret is how many "
    "steps a running average of the rewards takes, on average, to stay within the error of ρ. After the steps needed, "
    "an evaluation gives ρ to within that error, with 95% confidence."
)


def _rate(value: float, low: float, high: float) -> str:
    return with_ends(value, low, high, digits_to_tell_apart(value, low, high))


_RATE, _T_RET = Measure("reward_rate", "ρ", _rate), Measure("t_ret", "t_ret", with_ends)
_MEASURES = (
    _RATE,
    _T_RET,
    Measure("t_ret_normalized", "t_ret/τ|Z|", with_ends),
    Measure("steps_needed", "steps needed", with_ends),
)


def summary(overview: Overview) -> Summary:
    cells = overview.cells
    one_round = cells["tau"] * cells["num_tasks"]
    cells = cells.assign(
        t_ret_normalized_low=cells["t_ret_low"] / one_round,
        t_ret_normalized_high=cells["t_ret_high"] / one_round,
        steps_needed=cells["steps_needed"].mask(cells["is_unbounded"]),
        note=_notes(cells),
    )
    axes = ["num_tasks", "tau", *(key for key in ERROR_KEYS if cells[key].notna().any())]
    # The study's policy plays no part if each task has its own.
    policy = ["policy"] * bool(cells["policy"].isin(overview.tasks["policy"]).any())
    others = dict.fromkeys([*policy, *overview.varying, "method"])
    keys = [*(key for key in others if key not in (*axes, "seeds")), *axes]
    answer = [*_growth(overview), *_times(cells, keys), *_policies(overview)]
    meaning, labels = " ".join([_MEANING, *_provisos(overview)]), overview.labels_spelt_out()
    return Summary(cells, keys, _MEASURES, meaning, answer, cautions(overview), methods(overview), labels)


def _provisos(overview: Overview) -> Iterator[str]:
    tasks = overview.tasks
    if not overview.cells["switching"].isin(["random", "walk"]).all():
        yield "Where the tasks take turns evenly, that holds only for whole rounds of them."
    if len(signals := tasks.loc[tasks["signal"] != "reward", "signal"].dropna()):
        which = "each task" if len(signals) == len(tasks) else "some tasks"
        yield f"In {which}, {in_words(signals, 'or')} is the reward."
    if (tasks["reward"] == "clipped").any():
        yield f"{'Some of ' * bool((tasks['reward'] == 'raw').any())}Atari's rewards are clipped."


def _notes(cells: pd.DataFrame) -> list[str]:
    applies = {"ρ ≈ 0": cells["undefined"] > 0, "seeds disagree": cells["seeds_disagree"]}
    applies |= {"too long": cells["unstitched"] > 0, "short horizon": cells["short_horizon"]}
    applies |= {"small pool": cells["pool"] < USUAL_POOL, "ρ from the same trace": cells["rate_from"].isin(["same"])}
    applies |= {text: cells["stopped_by"] == reason for reason, text in STOPS.items() if reason != "precision"}
    return notes_where(applies)


def _times(cells: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    if len(cells) == 1:
        yield reach("The long-run reward rate ρ", cells, _RATE, keys)
    yield reach("The mixing time t_ret", cells, _T_RET, keys)


def _growth(overview: Overview) -> Iterator[str]:
    for key, fits in all_fits(overview).groupby("against", sort=False):
        law = f"the fitted exponent of t_ret in {heading(key)}"
        doubts = fits["short_horizon"].astype(bool) | fits["rates_change"].astype(bool)
        if len(fits) > _MOST_SENTENCES:
            warned = f" Warnings concern {doubts.sum()} of them." * bool(doubts.any())
            reached = f"runs from {fits['k'].min():z.2f} to {fits['k'].max():z.2f}"
            yield f"Over {len(fits)} lines, {law} {reached}. The report gives each interval.{warned}"
            continue
        for fit in fits.itertuples():
            doubt = ", but its horizon is short" * fit.short_horizon + ", but its rates change" * fit.rates_change
            yield f"For {fit.line}, {law} is {exponent(fit.k, fit.k_low, fit.k_high)}{doubt}."


def _policies(overview: Overview) -> Iterator[str]:
    if (pairs := compared_pairs(overview)).empty:
        return
    keys = [key for key in overview.varying if key not in POLICY_KEYS and pairs[key].nunique(dropna=False) > 1]
    is_better, is_worse = pairs["difference_low"] > 0, pairs["difference_high"] < 0
    if len(pairs) > _MOST_SENTENCES:
        yield (
            f"Of {len(pairs)} comparisons with a baseline policy, the other policy earns more in {is_better.sum()} and "
            f"less in {is_worse.sum()}, and the rest are unclear. The report gives each difference."
        )
        return
    for at, pair in pairs.iterrows():
        verdict = "earns more than" if is_better[at] else "earns less than" if is_worse[at] else "cannot be told from"
        where = f" at {describe(pair, keys)}" * bool(keys)
        difference = with_ends(pair["difference"], pair["difference_low"], pair["difference_high"], figure)
        lack = ", and has no interval" * math.isnan(pair["difference_high"])
        yield f"{pair['name']} {verdict} {pair['baseline_name']}{where}: the difference in ρ is {difference}{lack}."
