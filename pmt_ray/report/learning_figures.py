"""What `reinforce` and `learner` figures share: means over seeds with their intervals, and the onset of a loss."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pmt_ray.report.series import Look, View, draw_series

ONSET_CAPTION = "A ring marks the τ from which a learner is measurably worse than when its task switches every episode."

T = TypeVar("T")


def numbered(name: str, most: int) -> tuple[str, ...]:
    """The names of a figure that may be given several times."""
    return (name, *(f"{name}_{number}" for number in range(2, most + 1)))


def spread(values: Sequence[T], most: int) -> list[T]:
    """All of them, or `most` that are evenly spaced from the first to the last."""
    return [values[index] for index in np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def means_of(cells: pd.DataFrame, keys: Sequence[str], measure: str) -> pd.DataFrame:
    """A figure's rows for one measure of `cells`, with their settings `keys`."""
    means, margins, counts = cells[measure], cells[f"{measure}_margin"], cells[f"{measure}_count"]
    return cells[list(dict.fromkeys(keys))].assign(
        measure=measure,
        value=means,
        low=means - margins,
        high=means + margins,
        lacks_seeds=counts < cells["repeats"],
        is_onset=False,
    )


def draw_means(axes: Axes, x: ArrayLike, rows: pd.DataFrame, look: Look, label: str, view: View) -> None:
    draw_series(axes, x, rows, look, label, view=view, hollow="lacks_seeds")
    ring: dict[str, Any] = {"markersize": 13, "markerfacecolor": "none", "markeredgewidth": 1.2, "color": "black"}
    if (is_onset := rows["is_onset"].to_numpy(bool)).any():
        axes.plot(
            np.asarray(x)[is_onset], rows["value"][is_onset], "o", transform=look.nudged(axes), gid="onset", **ring
        )
