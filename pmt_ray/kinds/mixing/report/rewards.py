"""Figures of the rewards themselves: running averages that enter the ε band, and each task's rate and return."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.hashing import generator
from pmt_ray.kinds.mixing.analysis.averages import differing_settings
from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.return_times import is_censored, return_mixing_times
from pmt_ray.mixing.rewards import running_averages
from pmt_ray.mixing.stitching import Draw
from pmt_ray.report.drawing import COLOURS, Picture, label_log_axis, new_figure, wrapped
from pmt_ray.report.text_table import describe
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder

BAND, TASKS = "running_averages", "tasks"
_MOST_PANELS, _MOST_TASKS = 4, 30
_PATHS = 12
# A resampled row's paths come from a trace that is stitched for the picture.
_STITCHED_T_RETS, _MOST_STITCHED_STEPS = 40, 2 * 10**7


def band_picture(overview: Overview) -> Picture | None:
    """None if the runs were copied without their blocks, or have no t_ret."""
    if (results := overview.results.dropna(subset="t_ret")).empty:
        return None
    # For each run and policy, the first seed of the tightest error that the horizon supports, or else the loosest.
    is_too_long = (results["method"] == "resampled") & (_STITCHED_T_RETS * results["t_ret"] > _MOST_STITCHED_STEPS)
    tightness = results["t_ret_normalized"] * np.where(results["short_horizon"] | is_too_long, -1, 1)
    ranked = results.assign(rank=-tightness).sort_values(["repeat", "rank"], kind="stable")
    chosen = ranked.drop_duplicates(["run", "policy"]).sort_index().head(_MOST_PANELS)

    figure = new_figure(3.2 * len(chosen))
    for (_, row), axes in zip(chosen.iterrows(), figure.subplots(len(chosen), squeeze=False)[:, 0], strict=True):
        try:
            trace = Store(Folder.at(overview.runs[row["run"]].path)).read_trace(row["trace"])
            _panel(axes, _stitched(trace, row) if row["method"] == "resampled" else trace, row)
        except InputError:
            return None
        keys = dict.fromkeys([*overview.varying, "policy", "method", "tau", *ERROR_KEYS])
        axes.set_title(wrapped(describe(row, keys), 90))
    caption = (
        f"The average reward from {_PATHS} evenly spaced starts in the first half of one trace. "
        "A start's t_ret is where its average enters the band for good."
    )
    return Picture(BAND, "Running averages entering the ε band", caption, figure)


def _stitched(pool: Trace, row: pd.Series) -> NDArray[np.float64]:
    stitcher, rng, tau = PoolMeasure.of_row(row).stitcher(pool), generator(int(row["seed"]), "picture"), row["tau"]
    visits = math.ceil(min(_STITCHED_T_RETS * max(row["t_ret"], tau), _MOST_STITCHED_STEPS) / tau)
    return stitcher.rewards(Draw.of(stitcher.problem, visits, visits, rng))


def _panel(axes: Axes, trace: Trace | NDArray[np.float64], row: pd.Series) -> None:
    rate, epsilon = row["reward_rate"], row["epsilon"]
    starts = np.unique(np.linspace(0, len(trace) // 2, _PATHS).astype(np.int64))
    times = return_mixing_times(trace, epsilon, starts, rate)
    shortest = max(1, min(row["tau"] // 3, row["t_ret"] // 10))
    lengths = np.union1d(np.geomspace(shortest, len(trace), 800).astype(np.int64), times[times >= shortest])
    averages = running_averages(trace, starts, lengths)

    band = axes.axhspan(rate - epsilon, rate + epsilon, color=COLOURS[2], alpha=0.2, linewidth=0)
    axes.axhline(rate, color=COLOURS[2], linewidth=1)
    paths = axes.plot(lengths, averages.T, color=COLOURS[0], alpha=0.45, linewidth=0.8)
    settled = np.flatnonzero(~is_censored(starts, times, len(trace)) & (times >= shortest))
    entries = axes.scatter(
        times[settled], averages[settled, lengths.searchsorted(times[settled])], s=18, color=COLOURS[1], zorder=3
    )
    mean = axes.axvline(row["t_ret"], color="black", linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="steps since the start", ylabel="average reward per step")
    axes.set_ylim(rate - 5 * epsilon, rate + 5 * epsilon)
    label_log_axis(axes.xaxis, EngFormatter(sep=""))
    labels = ["ρ ± ε", "average from a start", "its t_ret", "mean t_ret of all starts"]
    axes.legend([band, paths[0], entries, mean], labels, loc="upper left", bbox_to_anchor=(1, 1))


def task_picture(overview: Overview) -> Picture:
    """The spread between the tasks' rates is what makes switching slow to mix."""
    tasks = overview.tasks
    tasks = tasks[tasks["tau"] == tasks.groupby(["run", "task", "policy", "on_return"])["tau"].transform("max")]
    keys = [key for key in ("run", "policy", "on_return", "tau") if key == "policy" or tasks[key].nunique() > 1]
    keys += differing_settings(tasks)
    all_groups = [group for _, group in tasks.groupby(keys, sort=False, dropna=False)]
    all_names = list(tasks["task"].unique())
    groups, names = all_groups[: len(COLOURS)], all_names[:_MOST_TASKS]

    figure = new_figure(1.3 + len(names) * (0.25 + 0.12 * len(groups)))
    rates, returns = figure.subplots(1, 2, sharey=True)
    thickness = 0.8 / len(groups)
    handles = []
    for number, (group, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        values = group.drop_duplicates("task").set_index("task").reindex(names)
        places = np.arange(len(names)) - 0.4 + thickness * (number + 0.5)
        handles.append(rates.barh(places, values["reward_rate"], thickness, color=colour))
        returns.barh(places, values["mean_return"], thickness, xerr=values["std_return"].fillna(0), color=colour)
        for place in places[values["episodes"] == 0]:
            returns.text(0, place, " no episode ended", color=colour, fontsize="x-small", verticalalignment="center")
    rates.set_yticks(range(len(names)), [wrapped(name, 28) for name in names])
    rates.set(xlabel="reward rate (reward per step)", ylim=(len(names) - 0.5, -0.5))
    returns.set_xlabel("episode return")
    labels = [wrapped(describe(group.iloc[0], keys), 26) for group in groups]
    returns.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))

    caption = "At the longest τ, over all seeds. Whiskers are one standard deviation over the episodes that ended."
    if len(groups) < len(all_groups) or len(names) < len(all_names):
        caption += " Only the first bars are drawn; the table has them all."
    return Picture(TASKS, "Tasks", caption, figure)
