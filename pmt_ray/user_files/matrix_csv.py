"""A table of numbers in a CSV file, with or without names for its rows and columns."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.checks import RowName
from pmt_ray.errors import InputError
from pmt_ray.user_files.csv_rows import Row, counts_up, filled_width, number_in, open_csv, rows_of

_LARGEST_BYTES = 200_000_000


def read_numbers(path: Path) -> tuple[NDArray[np.float64], RowName]:
    with open_csv(path, _LARGEST_BYTES, ".npy or sparse .npz") as (file, separator):
        rows = list(rows_of(file, separator))
    first = next((at for at, (_, cells) in enumerate(rows) if _is_values(cells, rows[at + 1 :])), None)
    if first is None:
        raise InputError("it holds no numbers. Save a line for each row of the matrix.")
    body = _without_names(rows[first - 1][1] if first else [], _trimmed(rows[first:]))
    names = [f"row {at} (counting from 0; line {line})" for at, (line, _) in enumerate(body)]
    values = np.empty((len(body), width := len(body[0][1])))
    for at, (_, cells) in enumerate(body):
        if len(cells) != width:
            raise InputError(f"{names[at]} has {len(cells)} cell(s), and {names[0]} has {width}. Give each state one.")
        if None in (numbers := list(map(_number, cells))):
            cell = cells[numbers.index(None)]
            found = f"{cell[:40]!r}, which is not a number," if cell else "an empty cell"
            raise InputError(f"{names[at]} has {found} in column {numbers.index(None)}. Write 0, 0.25 or 1/4.")
        values[at] = numbers
    return values, names.__getitem__


def _number(cell: str) -> float | None:
    """A number, a fraction or a percentage. No probability has thousands, so a comma is a decimal mark."""
    if "/" not in cell and "%" not in cell:
        return number_in(cell)
    top, _, bottom = re.sub("%$", "/100", cell).partition("/")
    return None if (over := number_in(top)) is None or not (under := number_in(bottom)) else over / under


def _is_values(cells: list[str], below: list[Row]) -> bool:
    """A title or a header has no number, or it numbers the columns from an empty or named corner."""
    rest = [cell for cell in cells[1:] if cell]
    repeats_names = len(rest) == len(below) and rest == [row[0] for _, row in below]
    is_header = repeats_names or (1 < len(rest) <= len(below) and counts_up(rest))
    is_title = len(rest) == 1 and any(sum(map(bool, row[1:])) > 1 for _, row in below[-1:])
    return any(_number(cell) is not None for cell in (cells[:1] if is_header or is_title else cells))


def _trimmed(body: list[Row]) -> list[Row]:
    """Without the empty columns that a spreadsheet leaves on either side."""
    left = min(next((at for at, cell in enumerate(cells) if cell), 0) for _, cells in body)
    right = max(filled_width(cells) for _, cells in body)
    return [(line, cells[left:right]) for line, cells in body]


def _without_names(header: list[str], body: list[Row]) -> list[Row]:
    (line, first), names = body[0], [cells[0] for _, cells in body]
    if len(first) == len(body) - 1 and counts_up(first):  # how pandas heads unnamed columns
        if first == ["0", "1"]:
            raise InputError(f"line {line}, '0, 1', may be a row or the header. Delete it, or make the matrix square.")
        return body[1:]
    header = [cell for cell in header if cell][-len(body) :]
    are_words = all(_number(name) is None and not re.match(r"[-+.,\d]+.?$", name) for name in names)
    if not are_words and not (len(first) == len(body) + 1 and header and (header == names or counts_up(names))):
        return body
    if header != names and sorted(header) == sorted(names):
        raise InputError("its rows and its columns name the states in different orders. Put both in the same order.")
    return [(line, cells[1:] or [""]) for line, cells in body]
