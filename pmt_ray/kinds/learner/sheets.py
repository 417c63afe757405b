"""How a learner report's lines are shared out among its figures."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pmt_ray.kinds.learner.overview import Line, Overview, label_of
from pmt_ray.report.text_table import describe

MOST_SHEETS, _MOST_LINES = 6, 8
_UNIT_KEYS = ["tasks", "reward", "judged_by"]  # Scores under different values of these have no axis in common.


@dataclass(frozen=True)
class Sheet:
    """Lines that are drawn together, each with the label that tells it from the others here."""

    lines: list[tuple[str, Line]]
    subtitle: str
    score: str
    keys: list[str]  # the settings that a figure's data has

    @property
    def taus(self) -> list[int]:
        return sorted({tau for _, line in self.lines for tau in line.cells["tau"]})


def sheets_of(overview: Overview) -> list[Sheet]:
    firsts = pd.concat([line.cells[:1] for line in overview.lines], ignore_index=True)
    parts = [
        alike.iloc[places]
        for _, alike in firsts.groupby(_UNIT_KEYS, sort=False, dropna=False)
        for places in np.array_split(np.arange(len(alike)), math.ceil(len(alike) / _MOST_LINES))
    ][:MOST_SHEETS]
    sheets = []
    for number, part in enumerate(parts, 1):
        own = [key for key in overview.keys if part[key].nunique(dropna=False) > 1]
        shared = describe(part.iloc[0], [key for key in overview.keys if key not in own])
        subtitle = "; ".join(filter(None, [f"{number} of {len(parts)}" * (len(parts) > 1), shared]))
        lines = [(label_of(cell, own), overview.lines[at]) for at, cell in part.iterrows()]
        sheets.append(
            Sheet(lines, subtitle and f" ({subtitle})", part["judged_by"].iloc[0], ["agent", *overview.keys, "tau"])
        )
    return sheets
