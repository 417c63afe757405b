"""The figure of t_ret along training, beside the horizons over which the learner looks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pmt_ray.kinds.learner.overview import HORIZONS, with_log_t_ret
from pmt_ray.kinds.learner.sheets import Sheet
from pmt_ray.mixing.intervals import interval, margin_of_mean
from pmt_ray.report.drawing import Layout, Picture
from pmt_ray.report.labels import in_thousands, label_log_axis, label_steps, wrapped
from pmt_ray.report.learning_figures import spread
from pmt_ray.report.over_seeds import CELL, tau_label
from pmt_ray.report.series import (
    CUT_BARS,
    REFERENCE,
    Look,
    View,
    draw_series,
    include,
    is_cut,
    ordered_looks,
    with_markers,
)

_MOST_TAUS = 8
_DASHES = dict(zip(HORIZONS, ("-", ":", "--"), strict=True))
# The interval of two seeds can span ten decades, and would flatten every line.
_BARS_REACH = 4


def t_ret_along_training(name: str, sheet: Sheet, checkpoints: pd.DataFrame) -> Picture | None:
    times = with_log_t_ret(checkpoints.drop_duplicates([*CELL, "repeat", "checkpoint"]))
    taus = spread(sheet.taus, _MOST_TAUS)
    tables = [_rows(line.cells[line.cells["tau"].isin(taus)], label, sheet.keys, times) for label, line in sheet.lines]
    if not tables or (data := pd.concat(tables, ignore_index=True)).query("measure == 't_ret'")["value"].isna().all():
        return None
    least, most = data["value"].min(), data["value"].max()
    marked = data[data["has_marker"]]
    view = (
        np.fmin(least, np.maximum(marked["low"].min(), least / _BARS_REACH)),
        np.fmax(most, np.minimum(marked["high"].max(), most * _BARS_REACH)),
    )
    look_of = dict(zip(taus, ordered_looks(len(taus)), strict=True))
    across = 1 if len(tables) < 4 else 2
    panels = [
        partial(_draw, rows, wrapped(label, 64 // across), look_of, view, line.cells["steps"].max())
        for rows, (label, line) in zip(tables, sheet.lines, strict=True)
    ]

    parts = [
        "The lines show the return mixing time that the policy at each checkpoint would have if it were frozen and "
        "its tasks switched every τ steps. They join geometric means over seeds, and bars are 95% intervals."
    ]
    parts += ["Only some checkpoints have a marker and a bar."] * (len(marked) < len(data.query("measure == 't_ret'")))
    parts += [CUT_BARS] * is_cut(marked, view)
    if (marked["lacks_seeds"] & marked["value"].notna()).any():
        parts.append("A hollow point lacks seeds that had diverged or have no t_ret there.")
    if data["measure"].isin(HORIZONS).any():
        parts.append(
            "The thick level lines are the learner's own horizons. One that holds only for some τ has that τ's marker "
            "at its ends. Where t_ret is above a horizon, the learner looks at fewer steps than its rewards need to "
            "settle to their long-run rate."
        )
    if len(taus) < len(sheet.taus):
        parts.append(f"Only {len(taus)} of the {len(sheet.taus)} values of τ are shown.")
    if any(np.isinf(line.cells["discount_horizon"]).any() for _, line in sheet.lines):
        parts.append("Where γ is 1, its horizon is infinite, and has no line.")
    title = f"How does t_ret change with training?{sheet.subtitle}"
    return Picture(name, title, " ".join(parts), data, panels, Layout(across, 2.6))


def _rows(cells: pd.DataFrame, label: str, keys: list[str], times: pd.DataFrame) -> pd.DataFrame:
    """One agent's t_ret at each τ and checkpoint, and then its horizons."""
    points = times.merge(cells[[*CELL, "tau", "repeats"]]).groupby(["tau", "checkpoint"])
    logs = points["log_t_ret"]
    means, margins = np.exp(logs.mean()), margin_of_mean(logs)
    lows, highs = interval(means, margins, margins)
    rows = pd.DataFrame({"step": points["step"].mean(), "measure": "t_ret", "value": means, "low": lows, "high": highs})
    rows["lacks_seeds"] = logs.count() < points["repeats"].first()
    rows = with_markers(rows.reset_index(), "tau")
    horizons = cells.melt("tau", list(HORIZONS), "measure", "value").astype({"value": float})
    horizons = horizons[np.isfinite(horizons["value"]) & (horizons["value"] > 0)]
    both = pd.concat([rows, horizons.assign(lacks_seeds=False, has_marker=False)], ignore_index=True)
    return cells[keys].assign(line=label).merge(both, on="tau")


def _draw(rows: pd.DataFrame, title: str, look_of: dict[int, Look], view: View, steps: int, axes: Axes) -> None:
    axes.set(yscale="log", xlabel="training steps", ylabel="t_ret (steps)", title=title)
    for tau, own in rows[rows["measure"] == "t_ret"].groupby("tau"):
        look = replace(look_of[tau], dashes=())  # Dashes would be lost in jagged lines, and are left to the horizons.
        draw_series(axes, own["step"], own, look, tau_label(tau), view=view, hollow="lacks_seeds")
    for key, name in HORIZONS.items():
        for horizon, own in rows[rows["measure"] == key].groupby("value"):
            axes.axhline(horizon, linestyle=_DASHES[key], gid=key, label=name, **REFERENCE)
            for tau in own["tau"] if len(own) < rows["tau"].nunique() else ():
                ends = look_of[tau].nudged(axes, axes.get_yaxis_transform())
                axes.plot([0, 1], [horizon] * 2, linestyle="", transform=ends, clip_on=False, **look_of[tau].point)
    include(axes, view)
    last_step = max([steps, *rows["step"].dropna()])
    axes.set_xlim(-0.06 * last_step, 1.06 * last_step)
    label_steps(axes.xaxis, 4)
    label_log_axis(axes.yaxis, in_thousands)
