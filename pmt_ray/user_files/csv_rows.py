"""A CSV file as rows of cells, for rewards and matrices alike."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from pmt_ray.errors import InputError

Row = tuple[int, list[str]]  # a line's number, and its cells

HEAD_LINES = 200
TRUTH_VALUES = {"true": "1", "false": "0"}
COMMA_NUMBER = r"[-+−]?\d+(,\d+)?([eE][-+]?\d+)?"
# Not every "#": spreadsheets write #N/A and ##### in place of a value. A Monitor log begins with "#{".
_REMARK = re.compile(r'#(\s|$)|"?(sep=|#\{)')


@contextmanager
def open_csv(path: Path, largest_bytes: int, other_formats: str) -> Iterator[tuple[TextIO, str]]:
    """The file's text, and its separator."""
    if path.stat().st_size > largest_bytes:
        raise InputError(f"a CSV file may have {largest_bytes // 10**6} MB. Save it as {other_formats}.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            separator = _separator([line[:2000] for line in islice(file, HEAD_LINES)])
            file.seek(0)
            yield file, separator
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as CSV with the encoding UTF-8.") from None


def _separator(head: list[str]) -> str:
    if declared := re.match(r'"?sep=([^\w"\n])', "".join(head[:1])):
        return declared[1]
    lines = [re.sub('"[^"]*"', "0", line).strip(" \n") for line in head if not _REMARK.match(line)]
    lines = [line for line in lines if re.search(r"\d", line)]
    # Commas come late, as they may be decimal. They are, in a line such as "1 0,5".
    signs = {"\t": "\t", ";": ";", "|": r"\|", ",": rf"^(?!{COMMA_NUMBER}( +{COMMA_NUMBER})+$).*,", " ": r"\S +[-\d]"}
    return next((s for s in signs if 2 * sum(bool(re.search(signs[s], line)) for line in lines) > len(lines)), ",")


def rows_of(lines: Iterable[str], separator: str, above: int = 0) -> Iterator[Row]:
    """The rows that are neither blank nor comments. A lone "" is no blank row: it is pandas' missing value."""
    without_remarks = ("" if _REMARK.match(line) or line.isspace() else line for line in lines)
    reader = csv.reader(without_remarks, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            if any(cells := list(map(str.strip, raw))) or len(cells) == 1:
                yield above + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {above + reader.line_num} is not valid CSV ({error}). Check the quotes.") from None


def number_in(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def filled_width(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty, and at least 1."""
    return max((at + 1 for at, cell in enumerate(cells) if cell), default=1)


def counts_up(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(cells == [str(count) for count in range(first, first + len(cells))] for first in (0, 1))
