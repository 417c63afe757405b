"""What a figure shows, read back from its artists."""

import numpy as np


def lines_of(axes, gid="points"):
    """A series has its "points", and may have a "fit", "hollow" points, "arrows" and an "onset"."""
    return [line for line in axes.lines if line.get_gid() == gid]


def bars_of(axes):
    """For each series, the lower and the upper end of each of its bars."""
    collections = (bars for bars in axes.collections if bars.get_gid() == "bars")
    return [np.array([path.vertices[:, 1] for path in bars.get_paths()]) for bars in collections]


def legend_of(figure):
    return [text.get_text().strip() for text in figure.legends[0].get_texts()]
