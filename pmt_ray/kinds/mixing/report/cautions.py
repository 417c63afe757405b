"""The warnings and the notes of a mixing run.

A *warning* says that a number may be wrong or is missing, and what to do. One cause gives one warning, however many
numbers it touches. A *note* asks nothing of the reader, and appears only in the report.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pmt_ray.kinds.mixing.analysis.fits import all_fits
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.player_warnings import merged
from pmt_ray.kinds.mixing.report.rates import has_open_rate, is_unpaid, rate_cautions
from pmt_ray.mixing.faults import CUT_SHORT, SHORT, UNSTEADY
from pmt_ray.mixing.stitching import MOST_VISITS_TO_MIX
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.mixing.visit_pool import MOST_GROWTH, MOST_POOL_STEPS, USUAL_POOL
from pmt_ray.report.words import listed

_MUCH_CENSORED = 0.1
_WIDE_MARGIN = math.log(1.25)


def cautions(overview: Overview, of_returns: bool = True) -> list[str]:
    """The warnings. Without `of_returns`, that about episode returns is left out, for a caller that shows none."""
    cells, agents = overview.cells, [agent for run in overview.runs.values() for agent in run.manifest["agents"]]
    return [
        *_of_lines(overview),
        *_of_any_cell(overview),
        *_of_direct_cells(overview),
        *_of_resampled_cells(overview),
        *_of_unpaid_tasks(overview),
        *(_of_cut_episodes(overview.tasks) if of_returns else ()),
        *_of_constant_rewards(overview),
        *merged((agent["task"], agent["policy"], text) for agent in agents for text in agent["warnings"]),
        *rate_cautions(overview, told=cells.index[_has_too_small_a_pool(cells) | _has_empty_pool(cells)]),
    ]


def notes(overview: Overview) -> list[str]:
    cells, found = overview.cells, []
    is_fixed = cells["pool"].notna() & cells["precision"].isna() & ~cells["subsets_differ"]
    is_wide = np.isfinite(cells["t_ret_high"]) & (cells["below"] + cells["above"] > 2 * _WIDE_MARGIN)
    if len(wide := cells[is_fixed & is_wide]):
        found.append(
            f"The pool leaves the interval of t_ret wide {overview.where(wide)}. For a narrower one, set precision, "
            "such as 0.05, which lets the pool grow."
        )
    if len(endless := _cut_tasks(overview.tasks).query("episodes == 0")):
        found.append(
            f"No episode ended within a visit of τ ≤ {endless['tau'].max():,} steps ({listed(endless['task'], 5)}), so "
            "those tasks have no episode return there. Reward rates and t_ret count every step."
        )
    return found


def gist(warning: str) -> str:
    """What stays the same when a warning comes again, with other numbers or for other cells."""
    opening = re.split(r" in (?:every (?:\w+ )?cell|this study|\d+ of \d+ cells)|\. ", warning)[0]
    return re.sub(r"(?<![\w#=-])-?\d[\d.,]*(e[-+]\d+)?", "", opening)


def _has_empty_pool(cells: pd.DataFrame) -> pd.Series:
    """One that was paid nothing, may not grow, and so leaves t_ret empty."""
    return cells["precision"].isna() & cells["has_unpaid_pool"] & (cells["undefined"] > 0)


def _has_too_small_a_pool(cells: pd.DataFrame) -> pd.Series:
    """So small that t_ret has no upper bound."""
    return cells["pool"].notna() & np.isinf(cells["t_ret_high"]) & ~cells["is_unbounded"]


def _of_lines(overview: Overview) -> Iterator[str]:
    fits, namesakes = all_fits(overview), overview.namesakes
    if len(changing := fits[fits["rates_change"].astype(bool)]):
        yield (
            f"The tasks' reward rates change with τ ({listed(changing['line'])}). There, k mixes that change with the "
            "effect of τ itself, and is no scaling law. Sweep values of τ that are several episodes long."
        )
    if len(overview.ambiguous):
        yield (
            f"One name stands for different tasks in a run ({listed(overview.ambiguous['task'])}), so each of their "
            "cells stands alone. Run its study again, which tells them apart."
        )
    # Runs that repeat a cell are being compared, and nobody expects one line through them.
    settings = [key for key in overview.varying if key != "run"]
    if len(namesakes) and settings and not overview.cells.duplicated(settings).any():
        yield (
            f"The runs {listed(namesakes['run'])} have different tasks or weights under one name "
            f"({listed(namesakes['task'] + ' under ' + namesakes['policy'])}), so no line joins two runs. If they are "
            "meant to differ, give them different names."
        )


def _of_any_cell(overview: Overview) -> Iterator[str]:
    cells, where = overview.cells, overview.where
    if len(undefined := cells[(cells["undefined"] > 0) & ~_has_empty_pool(cells)]):
        yield (
            f"The reward rate is too near zero for a relative error {where(undefined)}, so t_ret is left empty for "
            f"{undefined['undefined'].sum()} of their {undefined['seeds'].sum()} seeds. Give an absolute epsilon."
        )
    if len(apart := cells[cells["seeds_disagree"]]):
        yield (
            f"Seeds disagree on a task's reward rate {where(apart)}, by far more than their errors. The task remembers "
            "for longer than its rollouts last, or for ever, so t_ret may read far too low, and the intervals are left "
            "open. Raise pool or horizon until they agree. If they never do, the task has no single reward rate."
        )
    if len(single := cells[(cells["seeds"] == 1) & ((cells["method"] == "direct") | cells["draws_subsets"])]):
        yield f"There is one seed {where(single)}, so no spread is shown. Seeds differ widely: set seeds to 3 or more."
    if len(alike := cells[cells["draws_subsets"] & ~cells["subsets_differ"] & (cells["seeds"] > 1)]):
        yield (
            f"Every seed drew the same tasks {where(alike)}, so t_ret and its intervals are for that one subset. "
            "Raise seeds."
        )


def _of_direct_cells(overview: Overview) -> Iterator[str]:
    cells, where = overview.cells, overview.where
    is_censored = cells["censored"] >= _MUCH_CENSORED
    censoring = (
        f"Up to {cells['censored'].max():.0%} of starts are censored {where(cells[is_censored])}: the trace ended "
        "before their average had settled, so their t_ret is only a lower bound. "
        if is_censored.any()
        else ""
    )
    if len(short := cells[cells["short_horizon"]]):
        needed = math.ceil((SHORT_HORIZON_RATIO * short["t_ret_most"] / short["tau"]).max())
        yield (
            f"The horizon is short {where(short)}: a trace is under {SHORT_HORIZON_RATIO} times its own t_ret, so the "
            f"number is noisy and may read low. {censoring}Use method: resampled, which has no horizon. Or raise "
            f"horizon to at least {needed:,}, or allow a larger error."
        )
    elif censoring:
        yield f"{censoring}Raise horizon, or use method: resampled."
    if len(same := cells[cells["rate_from"] == "same"]):
        yield (
            f"ρ comes from the measured trace itself {where(same)}. That pulls averages towards ρ and lowers t_ret. "
            "Set rate_from: independent, unless you mean to repeat that protocol."
        )


def _of_resampled_cells(overview: Overview) -> Iterator[str]:
    cells, where = overview.cells, overview.where
    if len(unstitched := cells[cells["unstitched"] > 0]):
        yield (
            f"t_ret is over {MOST_VISITS_TO_MIX:,} visits {where(unstitched)}, which is too long to stitch, so it is "
            "left empty. Read t_ret_law instead, or allow a larger error."
        )
    yield from _of_streams(overview)
    if len(cut := cells[cells["stopped_by"] == CUT_SHORT]):
        yield (
            f"Rewards still change at the end of the pooled visits {where(cut)}, so the rare visits that are longer "
            "may move t_ret and ρ far. The intervals are left open. Raise budget, so that the pooled visits can grow."
        )
    yield from _of_open_ends(overview)
    is_open = np.isinf(cells["t_ret_high"])
    if len(spent := cells[(cells["stopped_by"] == "budget") & ~is_open]):
        yield f"The budget was spent before the precision was met {where(spent)}. Raise budget, and run again to go on."
    if len(noisy := cells[cells["stopped_by"] == "stitching"]):
        yield (
            f"The precision was not met {where(noisy)}: t_ret is so many visits long that stitching noise alone "
            "fills the interval, and a larger pool would not help. Ask for less precision, or allow a larger error."
        )
    is_small = (cells["pool"] < USUAL_POOL) & (cells["on_return"] == "reset")
    if len(small := cells[is_small & ~_has_too_small_a_pool(cells) & ~_has_empty_pool(cells)]):
        yield (
            f"The pool starts under {USUAL_POOL} visits to each task {where(small)}. It can miss a rare event, such "
            "as a fall, and no interval covers what the pool never saw. Raise pool for a final result."
        )


def _of_streams(overview: Overview) -> Iterator[str]:
    cells, tasks = overview.cells, overview.tasks_by_cell
    texts = {
        UNSTEADY: (
            "The rewards of {names} never settled {where}: they still changed when the budget was spent. With no "
            "steady reward rate there is no t_ret, so do not trust those numbers. If it is only a long warm-up, raise "
            "budget."
        ),
        SHORT: (
            "The budget was spent before the rewards of {names} had run for long enough {where}. They must span a "
            "dozen episodes, and last far longer than their memory and their warm-up, or t_ret may be far off. The "
            "intervals are left open. Raise budget, and run again to go on."
        ),
    }
    for state, text in texts.items():
        if len(faulty := tasks[tasks["stream"].isin([state])]):
            some = cells[cells.set_index(["run", "cell"]).index.isin(faulty.set_index(["run", "cell"]).index)]
            yield text.format(names=listed(faulty["task"]), where=overview.where(some))


def _of_open_ends(overview: Overview) -> Iterator[str]:
    cells, where = overview.cells, overview.where
    cause = "visits that it has not seen may hold most of the variance, as with rare or skewed rewards"

    def of_rates(some: pd.DataFrame) -> str:
        text = " An end of the interval for ρ is open too, so the steps needed may read low."
        return text if has_open_rate(some).any() else ""

    unbounded = cells[_has_too_small_a_pool(cells)]
    if len(fixed := unbounded[unbounded["precision"].isna()]):
        pool = int(min(MOST_GROWTH * fixed["pool"].max(), MOST_POOL_STEPS // (fixed["tau"] * fixed["num_tasks"]).max()))
        yield (
            f"The interval has no upper end {where(fixed)}, and t_ret may read far too low.{of_rates(fixed)} The pool "
            f"is too small: {cause}. Set precision: 0.2, which grows the pool until that end closes"
            + (f", or try pool: {pool}." if pool > fixed["pool"].max() else ".")
        )
    if len(spent := unbounded[unbounded["precision"].notna()]):
        budget = int(min(MOST_GROWTH * spent["budget"].max(), MOST_POOL_STEPS))
        advice = f"Try budget: {budget:_}, and run again to go on" if budget > spent["budget"].min() else None
        yield (
            f"The budget was spent while the interval had no upper end {where(spent)}, so t_ret may read far too low."
            f"{of_rates(spent)} The pool is too small: {cause}. "
            f"{advice or 'No larger pool fits, so measure a shorter tau'}."
        )
    if len(empty := cells[_has_empty_pool(cells)]):
        yield (
            f"A pool holds no reward at all {where(empty)}, so t_ret is left empty for {empty['undefined'].sum()} of "
            f"their {empty['seeds'].sum()} seeds.{of_rates(empty)} If rewards are only rare, set precision: 0.2, "
            "which grows the pool until it has seen enough of them or its budget is spent. If the reward rate really "
            "is 0, give an absolute epsilon."
        )


def _of_unpaid_tasks(overview: Overview) -> Iterator[str]:
    """A cell in which no task paid anything has a warning of its own."""
    cells, keys = overview.cells, ["run", "task", "policy"]
    in_paid_cells = overview.tasks_by_cell.merge(cells.loc[~is_unpaid(cells), ["run", "cell"]])
    tasks = overview.tasks.merge(in_paid_cells[keys].drop_duplicates())
    if len(unpaid := tasks[(tasks["visits"] > 0) & (tasks["paying_steps"] == 0)]):
        yield (
            f"Some tasks paid no reward at all ({listed(unpaid['task'] + ' under ' + unpaid['policy'])}). "
            "t_ret takes it that they never do. If their rewards are only rare, raise pool or horizon."
        )


def _of_cut_episodes(tasks: pd.DataFrame) -> Iterator[str]:
    if len(cut := _cut_tasks(tasks).query("episodes > 0")):
        yield (
            f"A visit of τ ≤ {cut['tau'].max():,} steps can end before an episode does ({listed(cut['task'], 5)}). "
            "There, episode returns count only the episodes that ended early. Reward rates and t_ret count every step. "
            f"If you need the returns, set on_return: resume, or a tau of {cut['time_limit'].max():,.0f} or more."
        )


def _cut_tasks(tasks: pd.DataFrame) -> pd.DataFrame:
    return tasks[(tasks["visits"] > 0) & (tasks["on_return"] == "reset") & (tasks["tau"] < tasks["time_limit"])]


def _of_constant_rewards(overview: Overview) -> Iterator[str]:
    tasks = overview.tasks_by_cell.query("visits > 0")
    pays_always = tasks["paying_steps"] == tasks["steps"]
    is_constant = pays_always & np.isclose(tasks["reward_rate"].abs(), tasks["reward_scale"], rtol=1e-12, atol=0)
    if names := [name for name, rows in is_constant.groupby(tasks["task"].to_numpy(), sort=False) if rows.all()]:
        yield (
            f"Some tasks paid the same at every step ({listed(names)}), as CartPole and MountainCar do under any "
            "policy. Their reward rates cannot tell policies apart: compare their episode returns."
        )
