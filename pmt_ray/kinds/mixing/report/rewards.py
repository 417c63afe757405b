"""Figures of the rewards themselves: running averages that enter the ε band, and each task's rate and return."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.hashing import generator
from pmt_ray.kinds.mixing.analysis.averages import differing_settings
from pmt_ray.kinds.mixing.analysis.overview import ERROR_KEYS, Overview
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.return_times import is_censored, return_mixing_times
from pmt_ray.mixing.rewards import running_averages
from pmt_ray.mixing.stitching import Draw
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.labels import in_thousands, label_log_axis, tick_only, wrapped
from pmt_ray.report.legends import legend_label
from pmt_ray.report.series import COLOURS, Look, looks
from pmt_ray.report.text_table import describe
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder

BAND, TASKS = "running_averages", "tasks"
_MOST_PANELS, _MOST_TASKS = 4, 30
_PATHS, _LENGTHS = 12, 250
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

    keys = list(dict.fromkeys([*overview.varying, "policy", "method", "tau", *ERROR_KEYS]))
    tables, panels = [], []
    for _, row in chosen.iterrows():
        try:
            trace = Store(Folder.at(overview.runs[row["run"]].path)).read_trace(row["trace"])
            averages = _band_data(_stitched(trace, row) if row["method"] == "resampled" else trace, row)
        except InputError:
            return None
        tables.append(pd.DataFrame([row[keys].dropna()]).merge(averages, "cross"))
        panels.append(partial(_draw_band, tables[-1], describe(row, keys)))
    caption = (
        f"Each thin line is the average reward since one of {_PATHS} evenly spaced starts in the first half of one "
        "trace. The band is within ε of the long-run reward rate ρ. A start's t_ret is where its average enters the "
        "band for good."
    )
    data = pd.concat(tables, ignore_index=True)
    return Picture(BAND, "When does the average reward settle?", caption, data, panels, Layout(across=1))


def _stitched(pool: Trace, row: pd.Series) -> NDArray[np.float64]:
    stitcher, rng, tau = PoolMeasure.of_row(row).stitcher(pool), generator(int(row["seed"]), "picture"), row["tau"]
    visits = math.ceil(min(_STITCHED_T_RETS * max(row["t_ret"], tau), _MOST_STITCHED_STEPS) / tau)
    return stitcher.rewards(Draw.of(stitcher.problem, visits, visits, rng))


def _band_data(trace: Trace | NDArray[np.float64], row: pd.Series) -> pd.DataFrame:
    rate, epsilon = row["reward_rate"], row["epsilon"]
    starts = np.unique(np.linspace(0, len(trace) // 2, _PATHS).astype(np.int64))
    times = return_mixing_times(trace, epsilon, starts, rate)
    shortest = max(1, min(row["tau"] // 3, row["t_ret"] // 10))
    # The step before a start's t_ret is the last at which its average is outside the band.
    entries = np.append(times, times - 1)
    lengths = np.union1d(np.geomspace(shortest, len(trace), _LENGTHS).astype(np.int64), entries[entries >= shortest])
    entered = np.where(is_censored(starts, times, len(trace)), 0, times)
    averages = {
        "measure": "running_average",
        "start": pd.array(starts.repeat(len(lengths)), "Int64"),
        "steps": pd.array(np.tile(lengths, len(starts)), "Int64"),
        "is_t_ret": (entered[:, None] == lengths).ravel(),
        "value": running_averages(trace, starts, lengths).ravel(),
    }
    levels = [
        {"measure": "within_epsilon", "is_t_ret": False, "value": rate, "low": rate - epsilon, "high": rate + epsilon},
        {"measure": "t_ret", "is_t_ret": False, "value": row["t_ret"]},
    ]
    return pd.concat([pd.DataFrame(averages).dropna(subset="value"), pd.DataFrame(levels)], ignore_index=True)


def _draw_band(rows: pd.DataFrame, title: str, axes: Axes) -> None:
    measures = dict(list(rows.groupby("measure")))
    rate, low, high = measures["within_epsilon"].iloc[0][["value", "low", "high"]]
    axes.axhspan(low, high, color="0.85", linewidth=0, zorder=0.4, label="within ε of the rate ρ")
    axes.axhline(rate, color="black", linewidth=0.8)
    for number, (_, path) in enumerate(measures["running_average"].groupby("start")):
        label = "average since one start" * (number == 0)
        axes.plot(
            path["steps"].to_numpy(float), path["value"], color=COLOURS[0], alpha=0.55, linewidth=0.7, label=label
        )
    steps, averages = rows.loc[rows["is_t_ret"], ["steps", "value"]].to_numpy(float).T
    axes.scatter(steps, averages, s=28, color=COLOURS[1], edgecolors="black", zorder=3, label="t_ret of that start")
    mean = measures["t_ret"]["value"].item()
    axes.axvline(mean, color="black", linestyle="--", linewidth=1.2, label="mean t_ret of all starts")
    axes.set(xscale="log", xlabel="steps since the start", ylabel="average reward per step", title=wrapped(title, 65))
    axes.set_ylim(rate - 2.5 * (high - low), rate + 2.5 * (high - low))
    label_log_axis(axes.xaxis, in_thousands)


def task_picture(overview: Overview) -> Picture:
    """The spread between the tasks' rates is what makes switching slow to mix."""
    tasks = overview.tasks
    tasks = tasks[tasks["tau"] == tasks.groupby(["run", "task", "policy", "on_return"])["tau"].transform("max")]
    keys = [key for key in ("run", "policy", "on_return", "tau") if key == "policy" or tasks[key].nunique() > 1]
    # Each signal has panels of its own, since a success and a reward have no axis in common.
    keys += [key for key in differing_settings(tasks) if key != "signal"]
    tasks = tasks.assign(line=[describe(row, keys) for _, row in tasks.iterrows()])
    tasks = tasks.drop_duplicates(["signal", "line", "task"])
    lines, names = tasks["line"].unique()[: len(COLOURS)], tasks["task"].unique()[:_MOST_TASKS]
    shown = tasks[tasks["line"].isin(lines) & tasks["task"].isin(names)]

    columns = list(dict.fromkeys([*keys, "tau", "signal", "line", "task", "episodes"]))
    means, deviations = shown["mean_return"], shown["std_return"]
    rates = shown[columns].assign(measure="reward_rate", value=shown["reward_rate"])
    returns = shown[columns].assign(
        measure="episode_return", value=means, low=means - deviations, high=means + deviations
    )
    data = pd.concat([rates, returns], ignore_index=True)
    look_of = dict(zip(lines, looks(len(lines)), strict=True))
    panels = [
        partial(_draw_tasks, rows, look_of)
        for _, of_signal in data.groupby("signal", sort=False)
        for _, rows in of_signal.groupby("measure", sort=False)
    ]

    caption = (
        "The bars show what each task pays per step and per episode, at the longest τ and over all seeds. Whiskers are "
        "one standard deviation over the episodes that ended. The more the tasks' rates differ, the longer the average "
        "reward takes to settle."
    )
    if len(shown) < len(tasks):
        caption += " Only the first bars are drawn; the table has them all."
    most_tasks, most_lines = shown.groupby("signal")[["task", "line"]].nunique().max()
    layout = Layout(row_inches=0.6 + most_tasks * (0.2 + 0.14 * most_lines))
    return Picture(TASKS, "What does each task pay?", caption, data, panels, layout)


def _draw_tasks(rows: pd.DataFrame, look_of: dict[str, Look], axes: Axes) -> None:
    names, lines = pd.Index(rows["task"].unique()), rows.groupby("line", sort=False)
    signal, is_rate = rows["signal"].iloc[0], rows["measure"].iloc[0] == "reward_rate"
    thickness = 0.8 / len(lines)
    for number, (label, own) in enumerate(lines):
        places, look = names.get_indexer(own["task"]) - 0.4 + thickness * (number + 0.5), look_of[label]
        # A pale fill lets the hatching and the whiskers show.
        style: dict[str, Any] = {"facecolor": (look.colour, 0.55), "edgecolor": "0.15", "hatch": look.hatch}
        axes.barh(places, own["value"], thickness, label=legend_label(label), linewidth=0.5, **style)
        if not is_rate:
            axes.hlines(places, own["low"], own["high"], color="black", linewidth=1.4)
            for place in places[own["episodes"] == 0]:
                across = axes.get_yaxis_transform()
                axes.text(0.03, place, "no episode ended", transform=across, fontsize="small", va="center")
    tick_only(axes.yaxis, range(len(names)), [wrapped(name, 30) for name in names])
    summed = "episode return" if signal == "reward" else f"{signal} per episode"
    axes.set(xlabel=wrapped(f"{signal} per step" if is_rate else summed, 28), ylim=(len(names) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(False, axis="y")
