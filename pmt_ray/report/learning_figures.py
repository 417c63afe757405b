"""What `reinforce` and `learner` figures share: means with their intervals, and each task's score over training."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from pmt_ray.report.drawing import COLOURS, new_figure
from pmt_ray.report.over_seeds import tau_label

MOST_HEAT_PANELS = 8  # each way
ONSET_CAPTION = "A ring marks the τ from which a learner is measurably worse than when its task switches every episode."
_MARKERS = "os^DvP"
_MOST_NAMED_TASKS, _LONGEST_NAME = 8, 26

T = TypeVar("T")


def numbered(name: str, most: int) -> tuple[str, ...]:
    """The names of a figure that may be given several times."""
    return (name, *(f"{name}_{number}" for number in range(2, most + 1)))


def spread(values: Sequence[T], most: int) -> list[T]:
    """All of them, or `most` that are evenly spaced from the first to the last."""
    return [values[index] for index in np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def line_styles() -> Iterator[dict[str, Any]]:
    return ({"color": COLOURS[at % len(COLOURS)], "marker": _MARKERS[at % len(_MARKERS)]} for at in count())


def draw_means(
    axes: Axes, x: ArrayLike, means: ArrayLike, margins: ArrayLike, is_partial: ArrayLike, label: str, **style: Any
) -> None:
    """A line with error bars. A point is hollow if it lacks some of its seeds."""
    axes.errorbar(x, means, margins, label=label, markersize=4, capsize=2.5, **style)
    if (hollow := np.asarray(is_partial, bool) & ~np.isnan(np.asarray(means, float))).any():
        points = np.asarray(x)[hollow], np.asarray(means)[hollow]
        axes.plot(*points, linestyle="", markersize=6, markerfacecolor="white", zorder=3, **style)


def mark_onset(axes: Axes, x: float, y: float, colour: str) -> None:
    axes.plot(x, y, "o", markersize=13, markerfacecolor="none", markeredgewidth=1.4, color=colour, gid="onset")


def label_steps(axes: Axes, most_gaps: int) -> None:
    axes.xaxis.set(major_locator=MaxNLocator(most_gaps), major_formatter=EngFormatter(sep=""))


def heat_map(
    curves: dict[tuple[str, int], pd.DataFrame], measure: str, scale_name: str, limits: tuple[float, float]
) -> Figure:
    """A panel for each of `curves`, whose keys are the label of its row and the τ of its column.

    A table of curves has `task`, `step`, `trained` and the measure. Tasks are numbered unless it has `task_name`.
    A mark of training is no longer than its `visit_steps`, if it has those.
    """
    labels = list(dict.fromkeys(label for label, _ in curves))
    taus = spread(sorted({tau for _, tau in curves}), MOST_HEAT_PANELS)
    if limits[0] == limits[1]:
        limits = (limits[0] - 0.5, limits[1] + 0.5)
    shades = ScalarMappable(Normalize(*limits), "viridis")
    figure = new_figure(1.3 + 1.45 * len(labels))
    panels = figure.subplots(len(labels), len(taus), squeeze=False)
    for row, label in zip(panels, labels, strict=True):
        names_so_far = None
        last_step = max(table["step"].max() for (own, _), table in curves.items() if own == label)
        for axes, tau in zip(row, taus, strict=True):
            if (table := curves.get((label, tau))) is None or table["step"].nunique() < 2:
                axes.set(xticks=[], yticks=[], frame_on=False)
                continue
            _draw_heat(axes, table, measure, shades, marked=tau != 0)
            axes.set_xlim(0, last_step)  # so that a training that stopped early looks it
            if "task_name" in table:
                names = table.groupby("task")["task_name"].first().tolist()
                _name_tasks(axes, names, is_repeated=names == names_so_far)
                names_so_far = names
        row[0].set_ylabel(label)
    for axes, tau in zip(panels[0], taus, strict=True):
        axes.set_title(tau_label(tau) if tau or len(taus) < 6 else "episode")
    for axes in panels[-1]:
        axes.set_xlabel("Training steps" if len(taus) < 6 else "Steps")
    gap = 0.15 / figure.get_figheight()
    figure.colorbar(shades, ax=panels, location="top", label=scale_name, shrink=0.4, aspect=30, pad=gap)
    return figure


def _draw_heat(axes: Axes, curves: pd.DataFrame, measure: str, shades: ScalarMappable, marked: bool) -> None:
    """A column spans the steps that led to its checkpoint, so the untrained policy is not shown."""
    scores = curves.drop_duplicates(["task", "step"], keep="last").pivot(index="task", columns="step", values=measure)
    edges = scores.columns.to_numpy()
    tasks = np.arange(len(scores) + 1) + 0.5
    low, high = shades.get_clim()
    axes.pcolormesh(edges, tasks, scores.to_numpy()[:, 1:], cmap=shades.cmap, vmin=low, vmax=high, rasterized=True)
    if marked:
        trained = curves[curves["trained"]]
        began = edges[np.searchsorted(edges, trained["step"]) - 1]
        if "visit_steps" in trained:  # Other tasks may have been visited since the checkpoint before.
            began = np.maximum(began, trained["step"] - trained["visit_steps"])
        rows = scores.index.get_indexer(trained["task"]) + 1
        axes.hlines(rows, began, trained["step"], color="#E8112D", linewidth=0.9)
    axes.set_ylim(tasks[-1], tasks[0])
    axes.set_yticks(sorted({1, len(scores)}))
    label_steps(axes, 2)
    axes.tick_params(labelsize="small")
    axes.grid(False)


def _name_tasks(axes: Axes, names: list[str], is_repeated: bool) -> None:
    rows = spread(range(len(names)), _MOST_NAMED_TASKS)
    axes.set_yticks([row + 1 for row in rows], ["" if is_repeated else _shortened(names[row]) for row in rows])


def _shortened(name: str) -> str:
    """Variants of a task differ at the ends of their names."""
    kept = _LONGEST_NAME // 3
    return name if len(name) <= _LONGEST_NAME else f"{name[:kept]}…{name[-2 * kept :]}"
