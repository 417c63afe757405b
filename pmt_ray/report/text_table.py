"""A table of text, for the page and for the terminal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from pmt_ray.report.words import heading, setting

_MOST_ROWS = 24


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame, keys: list[str], measures: Mapping[str, list[str]]) -> "TextTable":
        """The settings `keys` of each row of `frame`, then `measures`."""
        columns = {heading(key): [setting(key, value) for value in frame[key]] for key in keys} | dict(measures)
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def print_table(content: TextTable, what: str = "cells") -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A log has no edge to fold at.
    columns = [Column(heading, justify="right", overflow="fold") for heading in content.headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in content.rows[:_MOST_ROWS]:
        table.add_row(*row)
    console.print(table)
    if len(content.rows) > _MOST_ROWS:
        print(f"... and {len(content.rows) - _MOST_ROWS} more {what}\n")


def print_warnings(texts: Iterable[str]) -> None:
    for text in texts:
        print(f"Warning: {text}")
