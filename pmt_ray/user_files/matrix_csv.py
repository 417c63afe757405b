"""A table of numbers in a CSV file, with or without names for its rows and columns."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.user_files.csv_layout import Row, find_separator, rows_of

_LARGEST_BYTES = 200_000_000
_HEAD_CHARACTERS = 2000


@dataclass(frozen=True)
class NumberTable:
    values: NDArray[np.float64]
    lines: list[int]

    def row_name(self, row: int) -> str:
        return f"row {row} (counting from 0; line {self.lines[row]})"


def read_numbers(path: Path) -> NumberTable:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"a CSV file may have {_LARGEST_BYTES // 10**6} MB. Save the matrix as .npy or sparse .npz.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as CSV with the encoding UTF-8.") from None
    separator = find_separator([line[:_HEAD_CHARACTERS] for line in lines[:200]])
    rows = list(rows_of((line.strip() if separator == " " else line for line in lines), separator))
    first = next((at for at, (_, cells) in enumerate(rows) if _is_values(cells, rows[at + 1 :])), None)
    if first is None:
        raise InputError("it holds no numbers. Save a line for each row of the matrix.")
    body = _without_names([cells for _, cells in rows[:first]], _trimmed(rows[first:]))
    table = NumberTable(np.empty((len(body), len(body[0][1]))), [line for line, _ in body])
    for at, (_, cells) in enumerate(body):
        if len(cells) != table.values.shape[1]:
            raise InputError(
                f"{table.row_name(at)} has {len(cells)} cell(s), and {table.row_name(0)} has {table.values.shape[1]}. "
                "Give each row a cell for each state, and delete lines that are not rows."
            )
        numbers = list(map(_number, cells))
        if None in numbers:
            cell = cells[numbers.index(None)]
            found = f"{cell[:40]!r}, which is not a number," if cell else "an empty cell"
            raise InputError(f"{table.row_name(at)} has {found} in column {numbers.index(None)}. Write 0, 0.25 or 1/4.")
        table.values[at] = numbers
    return table


def _number(cell: str) -> float | None:
    """No probability has thousands, so a comma is a decimal mark."""
    try:
        return float(cell)
    except ValueError:
        top, slash, bottom = cell.replace(",", ".").replace("−", "-").partition("/")
    try:
        return float(top) / float(bottom) if slash else float(top.removesuffix("%")) / (100 if "%" in top else 1)
    except (ValueError, ZeroDivisionError):
        return None


def _is_values(cells: list[str], below: list[Row]) -> bool:
    """A title or a header has no number, or it numbers the columns from an empty or named corner."""
    rest = [cell for cell in cells[1:] if cell]
    if _number(cells[0]) is not None:
        return True
    if below and rest and rest == [row[0] for _, row in below[: len(rest)]] and len(below) == len(rest):
        return False
    if len(rest) > 1 and _counts(rest) and len(below) >= len(rest):
        return False
    is_title = len(rest) < 2 and bool(below) and sum(map(bool, below[-1][1][1:])) > len(rest)
    return any(_number(cell) is not None for cell in rest) and not is_title


def _trimmed(body: list[Row]) -> list[Row]:
    """Without the empty columns that a spreadsheet leaves on either side."""
    while all(len(cells) > 1 and not cells[0] for _, cells in body):
        body = [(line, cells[1:]) for line, cells in body]
    width = max(max((at + 1 for at, cell in enumerate(cells) if cell), default=1) for _, cells in body)
    return [(line, cells[:width]) for line, cells in body]


def _without_names(above: list[list[str]], body: list[Row]) -> list[Row]:
    names, width = [cells[0] for _, cells in body], len(body[0][1])
    if width == len(body) - 1 and _counts(body[0][1]):
        if body[0][1] != ["0", "1"]:
            return body[1:]
        raise InputError(
            f"it has 3 rows and 2 columns, and line {body[0][0]}, '0, 1', may be a row or the header that pandas "
            "gives to unnamed columns. Delete that line, or make the matrix square."
        )
    header = [cell for cell in above[-1] if cell][-len(body) :] if above else []
    are_words = all(_number(name) is None and not re.match(r"[-+.,\d]+.?$", name) for name in names)
    if not are_words and not (width == len(body) + 1 and (header == names or (header and _counts(names)))):
        return body
    if header != names and sorted(header) == sorted(names):
        raise InputError("its rows and its columns name the states in different orders. Put both in the same order.")
    return [(line, cells[1:] or [""]) for line, cells in body]


def _counts(cells: list[str]) -> bool:
    return any(cells == [str(count) for count in range(first, first + len(cells))] for first in (0, 1))
