"""A table of numbers in a text file, with or without names for its rows and columns."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.checks import RowName
from pmt_ray.chains.labels import comparable, keys
from pmt_ray.errors import InputError
from pmt_ray.user_files.csv_rows import Row, counts_up, filled_width, number_in, open_csv, rows_of

_LARGEST_BYTES = 200_000_000
is_label_title = re.compile(r"(from[ _]?)?states?([ _]?(id|name))?|from|name|label", re.IGNORECASE).fullmatch


class NumberTable(NamedTuple):
    values: NDArray[np.float64]
    row_name: RowName
    rows: list[str] | None
    columns: list[str] | None


def read_number_table(path: Path, thousands: str = "") -> NumberTable:
    """The file's numbers, with the names of their rows and columns where it has any.

    A number such as 1,234 is refused if its mark is among `thousands`, as it could be read in two ways. Probabilities
    have no thousands, so they need no such marks.
    """
    with open_csv(path, _LARGEST_BYTES, ".npy or sparse .npz") as (file, separator):
        header, body = _header_and_body(list(rows_of(file, separator)))
    names = [f"row {at} (counting from 0; line {line})" for at, (line, _) in enumerate(body)]
    table = [cells for _, cells in body]
    for name, cells in zip(names, table, strict=True):
        if len(cells) != len(table[0]):
            raise InputError(
                f"{name} has {len(cells)} cell(s), and {names[0]} has {len(table[0])}. Give each state one."
            )
    numeric, rows, columns = _parts(header, table)
    values, marks = np.empty((len(table), len(numeric))), thousands.replace(".", "" if separator == "," else ".")
    for at, row in enumerate(table):
        cells = [row[column] for column in numeric]
        if None in (numbers := list(map(_number, cells))):
            cell = cells[numbers.index(None)]
            found = f"{cell[:40]!r}, which is not a number," if cell else "an empty cell"
            raise InputError(f"{names[at]} has {found} in column {numbers.index(None)}. Write 0, 0.25 or 1/4.")
        for cell in filter(re.compile(rf"-?[1-9]\d?\d?[{marks}]\d{{3}}").fullmatch, cells) if marks else ():
            raise InputError(
                f"{names[at]} has {cell!r}, which may hold decimals or thousands. "
                "Remove the mark, or add a 0 to decimals."
            )
        values[at] = numbers
    return NumberTable(values, names.__getitem__, rows, columns)


def _number(cell: str) -> float | None:
    """A number, a fraction or a percentage."""
    if "/" not in cell and "%" not in cell:
        return number_in(cell)
    top, _, bottom = re.sub("%$", "/100", cell).partition("/")
    return None if (over := number_in(top)) is None or not (under := number_in(bottom)) else over / under


def _is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a damaged one."""
    return _number(cell) is None and not re.match(r"[-+.,\d]+.?$", cell)


def _shared(first: list[str], second: list[str]) -> int:
    """How many names the two lists share."""
    ours, theirs = comparable(first, second)
    return len(set(ours) & set(theirs))


def _header_and_body(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, and the rows of values, without the empty columns that a spreadsheet leaves on either side."""
    if any(sum(map(bool, cells)) > 2 for _, cells in rows):
        # A word alone is a title, or the line on which pandas prints the name of an index.
        rows = [(line, cells) for line, cells in rows if sum(map(bool, cells)) > 1 or not all(map(_is_word, cells))]
    margin = min((_margin(cells) for _, cells in rows if not all(map(_is_word, cells))), default=0)
    rows = [(line, cells[min(margin, _margin(cells)) :]) for line, cells in rows]
    first = next((at for at, (_, cells) in enumerate(rows) if _is_values(cells, rows[at + 1 :])), None)
    if first is None:
        raise InputError("it holds no numbers. Save a line for each row of the matrix.")
    left = min(_margin(cells) for _, cells in rows[first:])
    right = max(filled_width(cells) for _, cells in rows[first:])
    body = [(line, cells[left:right]) for line, cells in rows[first:]]
    line, top = body[0]
    if len(top) == len(body) - 1 and counts_up(top):  # how pandas heads unnamed columns
        if top == ["0", "1"] and len(body[1][1]) == 2:
            raise InputError(f"line {line}, '0, 1', may be a row or the header. Delete it, or make the matrix square.")
        return top, body[1:]
    above = rows[first - 1][1] if first else []
    return above[0 if any(above[:left]) else left : max(right, filled_width(above))], body


def _margin(cells: list[str]) -> int:
    """The number of empty cells at the start of a row."""
    return next((at for at, cell in enumerate(cells) if cell), 0)


def _is_values(cells: list[str], below: list[Row]) -> bool:
    """Whether a row holds values. A title or a header has no number, or only the rows' names or a count."""
    rest, names = [cell for cell in cells[1:] if cell], [row[0] for _, row in below]
    if is_label_title(cells[-1]):
        return False
    filled = cells[: filled_width(cells)]
    if len(filled) == len(below) < filled_width(below[0][1]) and ({*filled} == {*names} or counts_up(filled)):
        return False  # R leaves out the corner
    names_rows = 1 < len(rest) == len(set(rest)) and len(set(names)) == len(names) and {*keys(rest)} & {*keys(names)}
    is_header = names_rows or rest == names or (1 < len(rest) <= len(below) and counts_up(rest))
    is_title = len(rest) == 1 and any(sum(map(bool, row[1:])) > 1 for _, row in below[-1:])
    return any(_number(cell) is not None for cell in (cells[:1] if is_header or is_title else cells))


def _parts(header: list[str], table: list[list[str]]) -> tuple[list[int], list[str] | None, list[str] | None]:
    """Which columns hold the numbers, the names of the rows, and the names of those columns."""
    width, titles = len(table[0]), [cell for cell in header if cell]

    def cells(at: int) -> list[str]:
        return [row[at] for row in table]

    aside = [at for at in range(width) if all(_is_word(row[at]) for row in table)]
    if len(header) == width:
        is_corner = not header[0] or (_is_word(header[0]) and not any(map(_is_word, header[1:])))
        aside += [0] * (is_corner and bool(titles) and width > 1)
        aside += [at for at, title in enumerate(header) if is_label_title(title)]
    if titles and width - len({*aside}) == len(table) + 1 and (_shared(cells(0), titles) or counts_up(cells(0))):
        aside.append(0)
    numeric = [at for at in range(width) if at not in aside]

    # A header may leave out the corner, or name only the numbers. Any other line above them is a title.
    columns = None
    if len(titles) == len(numeric):
        columns = titles
    elif len(titles) > len(numeric) and (len(header) == width or (len(header) == width - 1 and 0 in aside)):
        columns = [header[at - width] for at in numeric]
    elif any(_shared(cells(at), titles) for at in aside):
        columns = titles

    def likeness(at: int) -> tuple[int, bool, bool]:
        is_titled = len(header) == width and bool(is_label_title(header[at]))
        return _shared(cells(at), columns or []), is_titled, not counts_up(cells(at))

    # Other text is a remark.
    may_be_names = [at for at in sorted(aside) if any(likeness(at)[:2]) or at == 0 or (not columns and all(cells(at)))]
    rows = cells(max(may_be_names, key=likeness)) if may_be_names else None
    # With no title, this is pandas' own index, which counts from 0 even if the states count from 1.
    is_index = rows and counts_up(rows) and titles == columns and counts_up(titles)
    return numeric, None if is_index else rows, columns
