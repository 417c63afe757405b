"""Each task's reward rate over training, for the first seed of each cell."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import EngFormatter, MaxNLocator

from pmt_ray.kinds.reinforce.overview import Overview, Setting, written
from pmt_ray.report.drawing import Picture, new_figure

NAMES = ("task_rates", *(f"task_rates_{number}" for number in range(2, 7)))
_MOST_LINES = 8  # of panels, each way
_SHADES = ScalarMappable(Normalize(0, 1), "viridis")


def heat_maps(overview: Overview) -> Iterator[Picture]:
    for name, setting in zip(NAMES, overview.drawn(len(NAMES)), strict=False):
        curves = {}
        for cell in setting.cells.itertuples():
            table = overview.runs[cell.run].tables["curves"]
            if len(rows := table[table["cell"] == cell.cell]):
                curves[cell.num_tasks, cell.tau] = rows
        if curves:
            yield _picture(name, setting, curves)


def _picture(name: str, setting: Setting, curves: dict[tuple[int, int], pd.DataFrame]) -> Picture:
    counts, taus = (_spread(sorted(set(values))) for values in zip(*curves, strict=True))
    figure = new_figure(1.3 + 1.45 * len(counts))
    panels = figure.subplots(len(counts), len(taus), squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        if (place := (counts[row], taus[column])) in curves:
            _draw(axes, curves[place], marked=taus[column] != 0)
        else:
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, tau in zip(panels[0], taus, strict=True):
        axes.set_title(f"τ = {written('tau', tau)}" if tau else "switch every episode")
    for axes, count in zip(panels[:, 0], counts, strict=True):
        axes.set_ylabel(f"|Z| = {count:,}")
    for axes in panels[-1]:
        axes.set_xlabel("Training steps")
    gap = 0.15 / figure.get_figheight()
    figure.colorbar(_SHADES, ax=panels, location="top", label="Reward rate", shrink=0.4, aspect=30, pad=gap)
    caption = (
        "Exact rates for the first seed alone. Rows are the tracked tasks, in the order of their first visits. "
        "Red marks show which were being trained on."
    )
    return Picture(name, f"Each task over training: {setting.label}", caption, figure)


def _draw(axes: Axes, curves: pd.DataFrame, marked: bool) -> None:
    """A column spans the steps that led to its checkpoint, so the untrained network is not shown."""
    rates = curves.pivot(index="task", columns="step", values="reward_rate")
    edges = rates.columns.to_numpy()
    tasks = np.arange(len(rates) + 1) + 0.5
    axes.pcolormesh(edges, tasks, rates.to_numpy()[:, 1:], cmap=_SHADES.cmap, vmin=0, vmax=1, rasterized=True)
    if marked:
        trained = curves[curves["trained"]]
        began = edges[np.searchsorted(edges, trained["step"]) - 1]
        axes.hlines(trained["task"] + 1, began, trained["step"], color="#E8112D", linewidth=0.9)
    axes.set_ylim(tasks[-1], tasks[0])
    axes.set_yticks(sorted({1, len(rates)}))
    axes.xaxis.set(major_locator=MaxNLocator(2), major_formatter=EngFormatter(sep=""))
    axes.tick_params(labelsize="small")
    axes.grid(False)


def _spread(values: list[int]) -> list[int]:
    chosen = np.linspace(0, len(values) - 1, min(len(values), _MOST_LINES)).round().astype(int)
    return [values[index] for index in chosen]
