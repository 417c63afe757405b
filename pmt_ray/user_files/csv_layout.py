"""Working out a CSV file's separator, header and reward column from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pmt_ray.errors import InputError
from pmt_ray.user_files.columns import choose_column, is_wanted, refuse_episodes

Row = tuple[int, list[str]]  # a line's number, and its cells

# Not every "#": spreadsheets write #N/A and ##### in place of a value.
_REMARK = re.compile(r'#(\s|$)|"?sep=')
# What stands where a value should, sound or not. A bad first value must not pass for a header.
_VALUE = re.compile(r"[\W\d]*\d[\W\d]*([a-z][\W\d]*)?|[-+]?(nan|inf|infinity)|n/?a|null|none|true|false|-|\?", re.I)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)")
_COMMA_NUMBER = r"[-+−]?\d+(,\d+)?([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    width: int
    position: int
    notes: list[str]


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are neither blank nor comments. A lone "" is no blank row: it is pandas' missing value."""
    without_remarks = ("" if _REMARK.match(line) or line.isspace() else line for line in lines)
    reader = csv.reader(without_remarks, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            if any(cells) or len(cells) == 1:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error}). Check the quotes up to there.") from None


def find_layout(head: list[str], column: str | None) -> Layout:
    for line in head:
        refuse_episodes(re.findall(r"\w+", line))
    separator = find_separator(head)
    above, body = _split_at_values(head, separator, column)
    header = _filled(above[-1]) if above else []
    is_named = any(is_wanted(name, column) for name in header)

    could_be_decimals = all(re.fullmatch(_COMMA_NUMBER, ",".join(cells)) for _, cells in body)
    # A title such as "Rewards, run 3" would pass for the header of two columns.
    could_be_title = column is None and len(header) == 2 and is_wanted(header[0], None) and " " in header[1]
    if separator == "," and could_be_decimals and (len(header) < 2 or could_be_title) and column != "2":
        split = [(line, cells) for line, cells in body if len(cells) == 2]
        counts_steps = len(body) > 2 and _counts_up([cells[0] for _, cells in body])
        if split and (counts_steps or could_be_title or not is_named):
            raise InputError(
                f"line {split[0][0]}, {','.join(split[0][1])!r}, is either a number with a decimal comma or two "
                "columns. For one column, put the line 'sep=;' first. For two, put a header such as 'step,reward'."
            )
        if split:
            separator, body = ";", [(line, [",".join(cells)]) for line, cells in body]

    width = max(1, *(len(_filled(cells)) for _, cells in body))
    if is_named or width <= len(header) <= max(len(cells) for _, cells in body):
        position = choose_column(header, column, index_names=("", "Unnamed: 0"))
        if not is_named and re.search(r"\d[.,]\d", header[position]):
            raise InputError(f"{header[position]!r} is either a header or a damaged first value. Mend or rename it.")
        return Layout(separator, body[0][0], len(header), position, [f"The rewards are column {header[position]!r}."])
    position = _numbered_column(body, width, column)
    notes = [f"The file has no header. The rewards are column {position + 1}.", *_numeric_header(body, position)]
    return Layout(separator, body[0][0], width, position, notes)


def find_separator(head: list[str]) -> str:
    if declared := re.match(r'"?sep=([^\w"\r\n])', head[0] if head else ""):
        return declared[1]
    lines = [re.sub('"[^"]*"', "0", line).strip(" \r\n") for line in head if not _REMARK.match(line)]
    lines = [line for line in lines if re.search(r"\d", line)]
    # Commas come late, as they may be decimal. They are, in a line such as "1 0,5".
    signs = {"\t": "\t", ";": ";", "|": r"\|", ",": rf"^(?!{_COMMA_NUMBER}( +{_COMMA_NUMBER})+$).*,", " ": r"\S +[-\d]"}
    for separator, sign in signs.items():
        if 2 * sum(bool(re.search(sign, line)) for line in lines) > len(lines):
            return separator
    return ","


def _split_at_values(head: list[str], separator: str, column: str | None) -> tuple[list[list[str]], list[Row]]:
    """The titles and header, and then the rows of values."""
    rows: list[Row] = []
    try:
        rows.extend(rows_of(head, separator))
    except InputError:
        # The head may end inside a quoted cell. A real fault shows again when the whole file is read.
        if len(rows) < 2:
            raise
    has_value = [cells == [""] or any(map(_is_value, cells)) for _, cells in rows]
    if rows and rows[0][1][:2] == ["", "0"]:  # how pandas heads an index and unnamed columns
        has_value[0] = False
    named = [at for at, (_, cells) in enumerate(rows) if not has_value[at] and any(is_wanted(c, column) for c in cells)]
    # Above a header that names the rewards, a line such as "seed,3" is a title. A line of values alone never is.
    after = named[0] if named and not any(all(map(_is_value, cells)) for _, cells in rows[: named[0]]) else 0
    first = next((at for at in range(after, len(rows)) if has_value[at]), None)
    if first is None:
        raise InputError(f"there are no numbers in its first {len(head)} line(s). Save one reward on each line.")
    first = max((at + 1 for at in named if at < first), default=first)
    return [cells for _, cells in rows[:first]], rows[first:]


def _numbered_column(body: list[Row], width: int, column: str | None) -> int:
    if len(body) == 1 and width > 1:
        raise InputError(f"all {width:,} values are on line {body[0][0]}. Save one reward on each line.")
    if column is None and width == 1:
        return 0
    if column is None or column not in map(str, range(1, width + 1)):
        raise InputError(
            f"it has {width} column(s) from line {body[0][0]} on, and no header that names them all. "
            f"Give --column with the number of the rewards' column, from 1 to {width}, or add a header."
        )
    return int(column) - 1


def _numeric_header(body: list[Row], position: int) -> list[str]:
    """pandas heads unnamed columns with 0, 1, 2..., which may as well be a first row of values."""
    (line, first), *rest = body
    if first[0] != "0" or not _counts_up(first) or not rest:
        return []
    doubt = f"line {line}, {','.join(first)[:40]!r}, may be values or the header that pandas gives to unnamed columns"
    if not any(cell.lstrip("-").isdigit() for _, cells in rest for cell in cells[position : position + 1]):
        raise InputError(f"{doubt}. Add a header such as 'reward' above it, or in its place.")
    return [f"Mind that {doubt}. It was read as values."]


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell) or _SPREADSHEET_ERROR.fullmatch(cell))


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(count) for count in range(first, first + len(cells))] for first in (0, 1))


def _filled(cells: list[str]) -> list[str]:
    """The cells up to the last that is not empty."""
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]
