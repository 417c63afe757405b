"""Finding a CSV file's header and the column of its rewards, from its first rows."""

import re
from itertools import islice, takewhile
from typing import NamedTuple, TextIO

from pmt_ray.errors import InputError
from pmt_ray.user_files.columns import choose_column, is_wanted
from pmt_ray.user_files.csv_rows import COMMA_NUMBER, HEAD_LINES, Row, counts_up, filled_width, rows_of

_LONGEST_LINE = 1_000_000
# What stands where a value should, sound or not. A bad first value must not pass for a header.
_NO_NUMBER = r"[-+]?(nan|inf|infinity)|n/?a|null|none|true|false|-|\?|#(?-i:N/A|[A-Z/0]+[!?]|#+)"
_is_value = re.compile(rf"[\W\d]*\d[\W\d]*([a-z][\W\d]*)?|{_NO_NUMBER}", re.IGNORECASE).fullmatch


class CsvLayout(NamedTuple):
    separator: str
    header_line: int  # or the last title's, or 0
    header: list[str]  # empty if there is none
    width: int
    head: list[Row]  # the first rows of values


def find_layout(file: TextIO, separator: str, column: str | None) -> CsvLayout:
    for line in islice(file, HEAD_LINES):
        if len(line) > _LONGEST_LINE:
            raise InputError(f"a line has over {_LONGEST_LINE:,} characters. Save one reward on each line.")
    file.seek(0)
    rows = list(takewhile(lambda row: row[0] <= HEAD_LINES, rows_of(file, separator)))
    (header_line, header), body = _header_and_body(rows, column)
    header = header[: filled_width(header)]
    is_named = any(is_wanted(name, column) for name in header)

    # A title such as "Rewards, run 3" would pass for the header of two columns.
    may_be_title = column is None and len(header) == 2 and is_wanted(header[0], None) and " " in header[1]
    may_be_decimals = separator == "," and all(re.fullmatch(COMMA_NUMBER, ",".join(cells)) for _, cells in body)
    split = [f"line {line}, {','.join(cells)!r}," for line, cells in body if may_be_decimals and len(cells) == 2]
    if split and (len(header) < 2 or may_be_title) and column != "2":
        if may_be_title or not is_named or (len(body) > 2 and counts_up([cells[0] for _, cells in body])):
            raise InputError(
                f"{split[0]} is either a number with a decimal comma or two columns. "
                "For one column, put the line 'sep=;' first. For two, put a header such as 'step,reward'."
            )
        separator = ";"

    width = max(filled_width(cells) for _, cells in body)
    if is_named or width <= len(header) <= max(len(cells) for _, cells in body):
        return CsvLayout(separator, header_line, header, len(header), body)
    return CsvLayout(separator, header_line, [], width, body)


def reward_position(layout: CsvLayout, column: str | None, notes: list[str]) -> int:
    if not layout.header:
        return _numbered_column(layout.head, layout.width, column, notes)
    name = layout.header[position := choose_column(layout.header, column, index_names=("", "Unnamed: 0"))]
    if not is_wanted(name, column) and re.search(r"\d[.,]\d", name):
        raise InputError(f"{name!r} is either a header or a damaged first value. Mend or rename it.")
    notes.append(f"The rewards are column {name!r}.")
    return position


def _header_and_body(rows: list[Row], column: str | None) -> tuple[Row, list[Row]]:
    """The last row above the values, which is empty if there is none, and the rows of values."""
    table = [cells for _, cells in rows]
    has_value = [cells == [""] or any(map(_is_value, cells)) for cells in table]
    if table and table[0][:2] == ["", "0"]:  # how pandas heads an index and unnamed columns
        has_value[0] = False
    named = [at for at, cells in enumerate(table) if not has_value[at] and any(is_wanted(c, column) for c in cells)]
    # Above a header that names the rewards, a line such as "seed,3" is a title. A line of values alone never is.
    after = named[0] if named and not any(all(map(_is_value, cells)) for cells in table[: named[0]]) else 0
    if True not in has_value[after:]:
        raise InputError(f"there are no numbers in its first {HEAD_LINES} lines. Save one reward on each line.")
    first = has_value.index(True, after)
    first = max((at + 1 for at in named if at < first), default=first)
    return rows[first - 1] if first else (0, []), rows[first:]


def _numbered_column(body: list[Row], width: int, column: str | None, notes: list[str]) -> int:
    """The position of the rewards in a file with no header, where `column` is a number from 1."""
    (line, first), *rest = body
    if not rest and width > 1:
        raise InputError(f"all {width:,} values are on line {line}. Save one reward on each line.")
    if (column is None and width > 1) or (column is not None and column not in map(str, range(1, width + 1))):
        raise InputError(
            f"it has {width} column(s) from line {line} on, and no header that names them all. "
            f"Give --column with the number of the rewards' column, from 1 to {width}, or add a header."
        )
    position = int(column or 1) - 1
    notes.append(f"The file has no header. The rewards are column {position + 1}.")
    if rest and first[0] == "0" and counts_up(first):
        doubt = f"line {line}, {','.join(first)[:40]!r}, may be values or the header that pandas gives unnamed columns"
        if not any(cell.lstrip("-").isdigit() for _, cells in rest for cell in cells[position : position + 1]):
            raise InputError(f"{doubt}. Add a header such as 'reward' above it, or in its place.")
        notes.append(f"Mind that {doubt}. It was read as values.")
    return position
