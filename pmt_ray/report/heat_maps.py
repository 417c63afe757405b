"""Each task's score over training, as a grid of heat maps. `reinforce` and `learner` reports share it."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patheffects import withStroke

from pmt_ray.report.drawing import Layout, Panel, Picture
from pmt_ray.report.labels import label_steps, tick_only
from pmt_ray.report.learning_figures import spread
from pmt_ray.report.over_seeds import MEASURE_NAMES
from pmt_ray.report.series import SHADES, View
from pmt_ray.report.text_table import setting

MOST_HEAT_PANELS = 8  # each way
_MOST_NAMED_TASKS, _LONGEST_NAME = 6, 20


def heat_cells(curves: pd.DataFrame, measure: str, marked: bool) -> pd.DataFrame:
    """A row for each coloured cell. It spans the steps that led to its checkpoint, so the untrained policy has none.

    `curves` has `task`, `step`, `trained` and the measure, and may have `task_name`. If `marked`, a task that was being
    trained on has a mark from `trained_from` to `step`. It is no longer than the `visit_steps` that `curves` may have.
    """
    curves = curves.assign(trained=curves.groupby(["task", "step"])["trained"].transform("any"))
    curves = curves.drop_duplicates(["task", "step"], keep="last")
    edges = np.unique(curves["step"])
    cells = curves[curves["step"] > edges[0]].sort_values(["task", "step"])
    began = pd.Series(edges[np.searchsorted(edges, cells["step"]) - 1], cells.index)
    # Other tasks may have been visited since the checkpoint before.
    visit_began = np.maximum(began, cells["step"] - cells.get("visit_steps", np.inf))
    return cells.filter(["task", "task_name"]).assign(
        from_step=began,
        step=cells["step"],
        measure=measure,
        value=cells[measure],
        trained_from=visit_began.where(cells["trained"] & marked),
    )


def heat_picture(
    name: str, title: str, caption: str, tables: Mapping[tuple[str, int], pd.DataFrame], limits: View
) -> Picture:
    """A panel for each of the `tables` of heat cells, whose keys are the label of its row and the τ of its column."""
    labels = list(dict.fromkeys(label for label, _ in tables))
    taus = spread(sorted({tau for _, tau in tables}), MOST_HEAT_PANELS)
    shown = {(label, tau): tables[label, tau] for label in labels for tau in taus if (label, tau) in tables}
    data = pd.concat(shown.values(), ignore_index=True)
    if limits[0] == limits[1]:
        limits = (limits[0] - 0.5, limits[1] + 0.5)
    panels: list[Panel | None] = []
    for label in labels:
        last_step = max(table["step"].max() for (own, _), table in tables.items() if own == label)
        for tau in taus:
            cells = shown.get((label, tau))
            panels.append(None if cells is None else partial(_draw, cells, label, tau, last_step, limits))
    scale = ScalarMappable(Normalize(*limits), SHADES), MEASURE_NAMES[data["measure"].iloc[0]]
    return Picture(name, title, caption, data, panels, Layout(len(taus), 1.4), colour_bar=scale)


def _draw(cells: pd.DataFrame, label: str, tau: int, last_step: int, limits: View, axes: Axes) -> None:
    scores = cells.pivot(index="task", columns="step", values="value")
    steps, tasks = [cells["from_step"].min(), *scores.columns], np.arange(len(scores) + 1) + 0.5
    axes.pcolormesh(steps, tasks, scores.to_numpy(float), cmap=SHADES, vmin=limits[0], vmax=limits[1], rasterized=True)
    if len(trained := cells.dropna(subset="trained_from").sort_values("step")):
        rows, width = scores.index.get_indexer(trained["task"]) + 1, min(1.6, 10 / len(scores))
        # White with a black edge shows on every shade.
        edge = [withStroke(linewidth=2 * width, foreground="black")]
        axes.hlines(rows, trained["trained_from"], trained["step"], color="white", linewidth=width, path_effects=edge)
    if "task_name" in cells:
        names = cells.groupby("task")["task_name"].first().tolist()
        named = spread(range(len(names)), _MOST_NAMED_TASKS)
        tick_only(axes.yaxis, [row + 1 for row in named], [_shortened(names[row]) for row in named])
    else:
        axes.set_yticks(sorted({1, len(scores)}))
    axes.set(title=f"τ = {setting('tau', tau)}", xlabel="training steps", ylabel=label, ylim=(tasks[-1], tasks[0]))
    axes.set_xlim(0, last_step)  # so that a training that stopped early looks it
    label_steps(axes.xaxis, 2)
    axes.grid(False)


def _shortened(name: str) -> str:
    """Variants of a task differ at the ends of their names."""
    kept = _LONGEST_NAME // 3
    return name if len(name) <= _LONGEST_NAME else f"{name[:kept]}…{name[-2 * kept :]}"
