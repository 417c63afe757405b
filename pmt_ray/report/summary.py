"""What a reader of any run is told first: one table over seeds, the answer in words, and how it was measured."""

import html
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from pmt_ray.report.text_table import MOST_ROWS, TextTable, describe, heading, print_table, setting
from pmt_ray.report.words import with_margin, with_margin_at_any_scale

Write = Callable[[float, float, float], str]  # of a value, and the two ends of its interval
_CAPTION_WIDTH = 100


def to_three_decimals(mean: float, low: float, high: float) -> str:
    return with_margin(mean, high - mean)


def at_any_scale(mean: float, low: float, high: float) -> str:
    return with_margin_at_any_scale(mean, high - mean)


@dataclass(frozen=True)
class Measure:
    """A column of the table. The ends of its 95% interval, if it has one, are the columns NAME_low and NAME_high."""

    name: str
    heading: str
    write: Write = to_three_decimals

    def columns(self, cells: pd.DataFrame) -> list[str]:
        return [column for column in self._with_ends if column in cells]

    def texts(self, cells: pd.DataFrame) -> list[str]:
        return [self.write(*ends) for ends in cells.reindex(columns=self._with_ends).to_numpy(float)]

    @property
    def _with_ends(self) -> list[str]:
        return [self.name, f"{self.name}_low", f"{self.name}_high"]


@dataclass(frozen=True, eq=False)
class Summary:
    cells: pd.DataFrame  # a row for each cell, with `keys`, `seeds`, the columns of `measures`, and `note`
    keys: Sequence[str]
    measures: Sequence[Measure]
    meaning: str  # of the table's entries
    answer: Sequence[str]
    warnings: Sequence[str]
    methods: str
    labels: Mapping[str, str] = field(default_factory=dict)  # what short names in the table stand for

    def frame(self) -> pd.DataFrame:
        measured = [column for measure in self.measures for column in measure.columns(self.cells)]
        # A short label is for a reader. A program gets the whole list of tasks.
        cells = self.cells.assign(tasks=self.cells["task_list"]) if "task_list" in self.cells else self.cells
        return cells[[*self.keys, "seeds", *measured, "note"]].reset_index(drop=True)

    def table(self) -> TextTable:
        """Without the columns that are empty, or the settings that all rows share, which the caption gives."""
        cells = self.cells
        columns = {each.heading: each.texts(cells) for each in self.measures if cells[each.name].notna().any()}
        if (cells["note"] != "").any():
            columns["note"] = cells["note"].tolist()
        return TextTable.of(cells, self._varying, columns)

    def numeric_places(self) -> range:
        """Those of the table's columns that hold measures."""
        first = len(self._varying)
        return range(first, first + sum(self.cells[each.name].notna().any() for each in self.measures))

    def caption(self) -> str:
        shared = self.cells.iloc[0][[key for key in (*self.keys, "seeds") if key not in self._varying]].dropna()
        settings = "; ".join(f"{heading(key)} = {setting(key, value)}" for key, value in shared.items())
        named = [(*label.split(" = ", 1), meaning) for label, meaning in self.labels.items()]
        labels = [f"Under {key}, “{name}” stands for {meaning}." for key, name, meaning in named]
        return " ".join([self.meaning, *[f"Settings: {settings}."] * bool(settings), *labels])

    def print(self) -> None:
        print_sentences([self.caption()])
        print_table(self.table(), "rows in summary.csv")
        print_sentences(self._closing)

    def as_text(self) -> str:
        # Entries hold spaces themselves, so columns need more than pandas' one between them.
        spaced = self._text_frame().map("  {}".format).add_prefix("  ")
        rows = textwrap.dedent(spaced.to_string(index=False, max_rows=MOST_ROWS))
        return "\n".join([textwrap.fill(self.caption(), _CAPTION_WIDTH), "", rows, "", *self._closing])

    def as_html(self) -> str:
        caption, *closing = (f"<p>{html.escape(text)}</p>" for text in (self.caption(), *self._closing))
        return "\n".join([caption, self._text_frame().to_html(index=False, max_rows=MOST_ROWS, escape=True), *closing])

    def _text_frame(self) -> pd.DataFrame:
        table = self.table()
        return pd.DataFrame(table.rows, columns=table.headings)

    @property
    def _closing(self) -> list[str]:
        return [*self.answer, *(f"Warning: {text}" for text in dict.fromkeys(self.warnings))]

    @property
    def _varying(self) -> list[str]:
        return [key for key in (*self.keys, "seeds") if self.cells[key].nunique(dropna=False) > 1]


def print_sentences(texts: Sequence[str]) -> None:
    for text in texts:
        # A terminal would break lines within words. A log has no edge.
        print(textwrap.fill(text, shutil.get_terminal_size().columns) if sys.stdout.isatty() else text)


def notes_where(applies: Mapping[str, pd.Series]) -> list[str]:
    """For each cell, the notes that apply to it. They go wherever its numbers go."""
    table = pd.DataFrame(applies)
    return [", ".join(table.columns[row]) for row in table.to_numpy(bool)]


def with_interval_ends(cells: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """From each measure's NAME_margin, which is half the width of its interval."""
    lows = {f"{name}_low": cells[name] - cells[f"{name}_margin"] for name in names}
    return cells.assign(**lows, **{f"{name}_high": cells[name] + cells[f"{name}_margin"] for name in names})


def reach(subject: str, cells: pd.DataFrame, measure: Measure, keys: Sequence[str]) -> str:
    """Words that give the measure of a lone cell, or its least and greatest, and where they are."""
    if (known := cells.dropna(subset=measure.name)).empty:
        return f"{subject} could not be measured."
    keys = [key for key in keys if key != "seeds" and cells[key].nunique(dropna=False) > 1]
    ends = known.sort_values(measure.name, kind="stable").iloc[[0, -1]]
    least, most = measure.texts(ends)
    lowest, highest = (describe(cell, keys) for _, cell in ends.iterrows())
    missing = len(cells) - len(known)
    some = f" It could not be measured in {missing} of the {len(cells)} cells." * bool(missing)
    if len(known) == 1:
        return f"{subject} is {least}{f' at {lowest}' * bool(lowest)}.{some}"
    if least == most:
        return f"{subject} is {least} wherever it was measured.{some}"
    opening = "Elsewhere it" if missing else "It"
    places = f" {opening} is lowest at {lowest}, and highest at {highest}." * (lowest != highest)
    return f"{subject} runs from {least} to {most}.{some}{places}"
