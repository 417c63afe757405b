"""What a reader should know before trusting the numbers, in plain words."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pmt_ray.kinds.mixing.analysis.fits import all_fits
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.rates import rate_cautions
from pmt_ray.mixing.faults import CUT_SHORT, SHORT, UNSTEADY
from pmt_ray.mixing.stitching import MOST_VISITS_TO_MIX
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.mixing.visit_pool import MOST_GROWTH, MOST_POOL_STEPS, USUAL_POOL
from pmt_ray.report.words import listed

_MUCH_CENSORED = 0.1
_WIDE_MARGIN = math.log(1.25)


def cautions(overview: Overview) -> list[str]:
    of_agents = [
        text for run in overview.runs.values() for agent in run.manifest["agents"] for text in agent["warnings"]
    ]
    of_cells = [*_of_any_cell(overview), *_of_direct_cells(overview), *_of_resampled_cells(overview)]
    of_tasks = [*_of_tasks(overview.tasks), *_of_constant_rewards(overview)]
    return [*_of_lines(overview), *of_cells, *of_tasks, *dict.fromkeys(of_agents), *rate_cautions(overview)]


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
            f"({listed(namesakes['task'] + ' under ' + namesakes['policy'])}), so no line joins two runs."
        )


def _of_any_cell(overview: Overview) -> Iterator[str]:
    cells, where = overview.cells, overview.where
    if len(undefined := cells[cells["undefined"] > 0]):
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
    if len(short := cells[cells["short_horizon"]]):
        needed = math.ceil((SHORT_HORIZON_RATIO * short["t_ret_most"] / short["tau"]).max())
        yield (
            f"The horizon is short {where(short)}: a trace is under {SHORT_HORIZON_RATIO} times its own t_ret, so the "
            f"number is noisy and may read low. Use method: resampled, which has no horizon. Or raise horizon to at "
            f"least {needed:,}, or allow a larger error."
        )
    if len(censored := cells[cells["censored"] >= _MUCH_CENSORED]):
        yield (
            f"Up to {censored['censored'].max():.0%} of starts are censored {where(censored)}: the trace ended "
            "before their average had settled, so their t_ret is only a lower bound."
        )
    if len(same := cells[cells["rate_from"] == "same"]):
        yield f"ρ comes from the measured trace itself {where(same)}. That pulls averages towards ρ and lowers t_ret."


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
    is_fixed = cells["pool"].notna() & cells["precision"].isna() & ~cells["subsets_differ"]
    if len(wide := cells[is_fixed & ~is_open & (cells["below"] + cells["above"] > 2 * _WIDE_MARGIN)]):
        yield f"The pool leaves the interval wide {where(wide)}. Set precision, such as 0.05, to let it grow."
    if len(small := cells[(cells["pool"] < USUAL_POOL) & (cells["on_return"] == "reset")]):
        yield (
            f"The pool starts under {USUAL_POOL} visits to each task {where(small)}. It can miss a rare event, such "
            "as a fall, and no interval covers what the pool never saw. Raise pool for a final result."
        )


def _of_streams(overview: Overview) -> Iterator[str]:
    cells, tasks = overview.cells, pd.concat(run.tasks.assign(run=name) for name, run in overview.runs.items())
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
    unbounded = cells[cells["pool"].notna() & np.isinf(cells["t_ret_high"]) & ~cells["is_unbounded"]]
    if len(fixed := unbounded[unbounded["precision"].isna()]):
        pool = int(min(MOST_GROWTH * fixed["pool"].max(), MOST_POOL_STEPS // (fixed["tau"] * fixed["num_tasks"]).max()))
        yield (
            f"The interval has no upper end {where(fixed)}, and t_ret may read far too low. The pool is too small: "
            f"{cause}. Set precision: 0.2, which grows the pool until that end closes"
            + (f", or try pool: {pool}." if pool > fixed["pool"].max() else ".")
        )
    if len(spent := unbounded[unbounded["precision"].notna()]):
        budget = int(min(MOST_GROWTH * spent["budget"].max(), MOST_POOL_STEPS))
        advice = f"Try budget: {budget:_}, and run again to go on" if budget > spent["budget"].min() else None
        yield (
            f"The budget was spent while the interval had no upper end {where(spent)}, so t_ret may read far too low. "
            f"The pool is too small: {cause}. {advice or 'No larger pool fits, so measure a shorter tau'}."
        )
    if len(unpaid := cells[cells["precision"].isna() & cells["has_unpaid_pool"] & (cells["undefined"] > 0)]):
        yield (
            f"A pool holds no reward at all {where(unpaid)}. If rewards are only rare, set precision: 0.2, which grows "
            "the pool until it has seen enough of them or its budget is spent."
        )


def _of_tasks(tasks: pd.DataFrame) -> Iterator[str]:
    visited = tasks[tasks["visits"] > 0]
    if len(unvisited := tasks[tasks["visits"] == 0]):
        yield f"Some tasks were never visited ({listed(unvisited['task'])}). Raise horizon."
    if len(unpaid := visited[visited["paying_steps"] == 0]):
        yield (
            f"Some tasks paid no reward at all ({listed(unpaid['task'] + ' under ' + unpaid['policy'])}). "
            "t_ret takes it that they never do. If their rewards are only rare, raise pool or horizon."
        )
    if len(cut := visited[(visited["on_return"] == "reset") & (visited["tau"] < visited["time_limit"])]):
        yield (
            f"A visit of τ ≤ {cut['tau'].max():,} steps can end before an episode does ({listed(cut['task'], 5)}). "
            "There, episode returns count only the episodes that ended early. Reward rates and t_ret count every step."
        )


def _of_constant_rewards(overview: Overview) -> Iterator[str]:
    tasks = pd.concat(run.tasks for run in overview.runs.values()).query("visits > 0")
    pays_always = tasks["paying_steps"] == tasks["steps"]
    is_constant = pays_always & np.isclose(tasks["reward_rate"].abs(), tasks["reward_scale"], rtol=1e-12, atol=0)
    if names := [name for name, rows in is_constant.groupby(tasks["task"].to_numpy(), sort=False) if rows.all()]:
        yield (
            f"Some tasks paid the same at every step ({listed(names)}), as CartPole and MountainCar do under any "
            "policy. Their reward rates cannot tell policies apart: compare their episode returns."
        )
