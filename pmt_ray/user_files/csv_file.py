"""A CSV file as a table of rewards. What could be read in two ways is refused, with its line."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from pmt_ray.errors import InputError
from pmt_ray.user_files.csv_header import CsvLayout, find_layout, reward_position
from pmt_ray.user_files.csv_rows import TRUTH_VALUES, number_in, open_csv, rows_of
from pmt_ray.user_files.table import Block, as_floats

LARGEST_CSV_BYTES = 250_000_000
BLOCK_CHARACTERS = 1 << 18
_SUMMARY_LABEL = re.compile(r"(?i:(grand |sub)?totals?( .*)?|sum|mean|average|avg):?")
_MAY_BE_THOUSANDS = r"^[-+−]?[1-9]\p{Nd}{0,2}[.,]\p{Nd}{3}$"
_ADVICE = "Give each row a number such as 0 or -1234.5, with no units or thousands separators, and delete other lines."


@contextmanager
def open_csv_table(path: Path, column: str | None, notes: list[str]) -> Iterator["CsvTable"]:
    with open_csv(path, LARGEST_CSV_BYTES, ".npy or .parquet") as (file, separator):
        yield CsvTable(file, find_layout(file, separator, column), column, notes)


class CsvTable:
    place = "line {}"

    def __init__(self, file: TextIO, layout: CsvLayout, column: str | None, notes: list[str]):
        self._file, self._layout, self._column, self._notes = file, layout, column, notes
        self.names = layout.header or [str(at + 1) for at in range(layout.width)]
        self.thousands = "." if layout.separator == ";" else ","

    def choose_rewards(self) -> int:
        return reward_position(self._layout, self._column, self._notes)

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        file, layout = self._file, self._layout
        file.seek(0)
        above, gap = len(list(islice(file, layout.header_line))), 0
        while text := file.readlines(BLOCK_CHARACTERS):
            block = _plain_block(text, above, layout, positions) or _untidy_block(text, file, above, layout, positions)
            if len(lines := block[0]):
                expected = max(above + 1, layout.head[0][0]) + np.arange(len(lines))
                above, gap = int(lines[-1]), gap or next(iter(expected[lines > expected]), 0)
                yield block
        if gap:  # A spreadsheet saves an empty cell of an only column as a blank line.
            self._notes.append(
                f"Lines with no reward, from line {gap} on, were skipped. If they are steps, fill them in."
            )

    def numbers(self, position: int, blocks: Iterable[Block]) -> Iterator[NDArray[np.float64]]:
        return _rewards(blocks, self._layout.separator)


def _plain_block(lines: list[str], above: int, layout: CsvLayout, positions: Sequence[int]) -> Block | None:
    """The block of these lines, read quickly by pyarrow, or None unless each line is one full row.

    pyarrow knows no comments or padding, and would forgive an open quote.
    """
    text, names = "".join(lines), list(map(str, range(layout.width)))
    unquoted = re.sub(rf'"(?<! ")[^"\n]*"(?=[\n{re.escape(layout.separator)}])', "", text)
    if '"' in unquoted or text[0] == "\N{BYTE ORDER MARK}" or (layout.separator == " " and "  " in text):
        return None
    read = csv.ReadOptions(column_names=names, use_threads=False)
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        parse = csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False)
        table = csv.read_csv(pa.py_buffer(text.encode()), read, parse, as_text)
    except ValueError:  # rows of other widths, or a separator outside ASCII
        return None
    labels, *columns = (pc.utf8_trim_whitespace(table[at].combine_chunks()) for at in (0, *positions))
    has_other_rows = len(_matching(labels, f"^(#|sep=|({_SUMMARY_LABEL.pattern})?$)"))
    return None if has_other_rows else (above + 1 + np.arange(len(labels)), columns)


def _untidy_block(lines: list[str], rest: TextIO, above: int, layout: CsvLayout, positions: Sequence[int]) -> Block:
    """The block of any lines, read a row at a time. The last row may run on into the `rest` of the file."""
    found = {}
    for line, cells in rows_of(chain(lines, rest), layout.separator, above):
        if _SUMMARY_LABEL.fullmatch(label := next(filter(None, cells), "")):
            raise InputError(f"line {line} is a {label!r} row, and not a step. Delete it.")
        if len(cells) < layout.width or any(cells[layout.width :]):
            row = layout.separator.join(cells)[:60]
            raise InputError(f"line {line}, {row!r}, has {len(cells)} cell(s) where {layout.width} belong. {_ADVICE}")
        found[line] = cells
        if line >= above + len(lines):
            break
    return np.fromiter(found, np.int64), [
        pa.array([row[at] for row in found.values()], pa.string()) for at in positions
    ]


def _rewards(blocks: Iterable[Block], separator: str) -> Iterator[NDArray[np.float64]]:
    """Each block's numbers. After the last, it refuses an unclear decimal mark, or a last row that is a total."""
    first_with: dict[str, str] = {}
    is_decimal, paying, last, total, largest = False, 0, 0.0, 0.0, 0.0
    for lines, (cells, *_) in blocks:
        for mark in ".,":
            if len(marked := _matching(cells, f"[{mark}]")):
                first_with.setdefault(mark, f"line {lines[marked[0]]} has {cells[marked[0]].as_py()[:40]!r}")
                is_decimal = is_decimal or len(marked) > len(_matching(cells, _MAY_BE_THOUSANDS))
        yield (numbers := _numbers(lines, cells))
        rest, last = np.append(last, numbers[:-1]), numbers[-1]
        largest, paying = max(largest, abs(rest).max()), paying + int(np.count_nonzero(rest))
        with np.errstate(all="ignore"):  # the estimator refuses rewards large enough to overflow
            total += rest.sum()
    if len(first_with) > 1:
        raise InputError(f"{' but '.join(first_with.values())}, so the decimal mark is not clear. {_ADVICE}")
    # A point is in doubt only among semicolons, which go with decimal commas.
    if not is_decimal and (doubtful := first_with.get(",") or (separator == ";" and first_with.get("."))):
        raise InputError(f"{doubtful}, which may hold decimals or thousands. Remove the mark, or add a 0 to decimals.")
    if paying >= 5 and abs(last) > 2 * largest and math.isclose(last, total, rel_tol=1e-3):
        raise InputError(f"line {lines[-1]} has {last:g}, the total of the lines above it, and not a step. Delete it.")


def _numbers(lines: NDArray[np.int64], cells: pa.StringArray) -> NDArray[np.float64]:
    try:
        numbers = as_floats(pc.replace_substring(cells, ",", "."))
    except pa.ArrowInvalid:
        numbers = np.array([number_in(TRUTH_VALUES.get(cell.lower(), cell)) for cell in cells.to_pylist()], float)
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        found = f"{cell[:40]!r}, which is not a finite number" if (cell := cells[bad[0]].as_py()) else "an empty cell"
        raise InputError(f"line {lines[bad[0]]} has {found}. {_ADVICE}")
    return numbers


def _matching(cells: pa.StringArray, pattern: str) -> NDArray:
    """The positions of the cells that match `pattern`."""
    return np.from_dlpack(pc.indices_nonzero(pc.match_substring_regex(cells, pattern)))  # to_numpy imports pandas
