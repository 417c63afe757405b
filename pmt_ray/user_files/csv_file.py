"""Rewards in a column of a CSV file. What could be read in two ways is refused, with its line."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.user_files.csv_layout import Layout, Row, find_layout, rows_of

LARGEST_CSV_BYTES = 250_000_000
_HEAD_LINES = 200
_LONGEST_LINE = 1_000_000
_SUMMARY_LABEL = re.compile(r"((grand |sub)?totals?( .*)?|sum|mean|average|avg):?", re.I)
_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def csv_chunks(path: Path, column: str | None, notes: list[str]) -> Iterator[NDArray[np.float64]]:
    if path.stat().st_size > LARGEST_CSV_BYTES:
        raise InputError(f"a CSV file may have {LARGEST_CSV_BYTES // 10**6} MB. Save the rewards as .npy or .parquet.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = list(islice(file, _HEAD_LINES))
            if any(len(line) > _LONGEST_LINE for line in head):
                raise InputError(f"a line has over {_LONGEST_LINE:,} characters. Save one reward on each line.")
            layout = find_layout(head, column)
            notes += layout.notes
            cells = _reward_cells(rows_of(chain(head, file), layout.separator), layout, notes)
            rewards = _without_total(_numbers(cells, layout.separator))
            while len(chunk := np.fromiter(islice(rewards, CHUNK_STEPS), np.float64)):
                yield chunk
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as CSV with the encoding UTF-8.") from None


def _reward_cells(rows: Iterable[Row], layout: Layout, notes: list[str]) -> Iterator[tuple[int, str]]:
    expected, first_gap = layout.first_line, 0
    for line, cells in rows:
        if line < layout.first_line:
            continue
        if _SUMMARY_LABEL.fullmatch(label := next(filter(None, cells), "")):
            raise InputError(f"line {line} is a {label!r} row, and not a step. Delete it.")
        if len(cells) < layout.width or any(cells[layout.width :]):
            raise InputError(
                f"line {line}, {layout.separator.join(cells)[:60]!r}, has {len(cells)} cell(s) where {layout.width} "
                "should be. Give each row the same columns, and write numbers as in 1234.5."
            )
        if line > expected:
            first_gap = first_gap or expected
        expected = line + 1
        yield line, cells[layout.position]
    # A spreadsheet saves an empty cell of an only column as a blank line.
    if first_gap:
        notes.append(f"Lines with no reward, from line {first_gap} on, were skipped. If they are steps, fill them in.")


def _numbers(cells: Iterable[tuple[int, str]], separator: str) -> Iterator[tuple[int, float]]:
    """Numbers with either decimal mark, so long as the column keeps to one and shows that it is not for thousands."""
    first_with: dict[str, str] = {}
    is_decimal = False
    for line, cell in cells:
        if mark := "," if "," in cell else "." if "." in cell else "":
            is_decimal = is_decimal or not _MAY_BE_THOUSANDS.fullmatch(cell)
            if mark not in first_with:
                first_with[mark] = f"line {line} has {cell[:40]!r}"
        yield line, _number(line, cell)
    advice = "Write numbers as in 1234.5, with no thousands separators."
    if len(first_with) > 1:
        raise InputError(f"{' but '.join(first_with.values())}, so the decimal mark is not clear. {advice}")
    # A point is in doubt only among semicolons, which go with decimal commas.
    doubtful = first_with.get(",") or (first_with.get(".") if separator == ";" else None)
    if doubtful and not is_decimal:
        raise InputError(
            f"{doubtful}, which may hold decimals or thousands. "
            "Remove the thousands separators, or add a 0 to the end of that number's decimals."
        )


def _number(line: int, cell: str) -> float:
    try:
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = _TRUTH_VALUES.get(cell.lower(), math.nan)
    if math.isfinite(number):
        return number
    if not cell:
        raise InputError(f"line {line} has an empty cell for its reward. Fill it in, with 0 if the step paid nothing.")
    raise InputError(
        f"line {line} has {cell[:40]!r}, which is not a finite number. "
        "Write each reward as in -1234.5, with no units or thousands separators, and delete lines that are not steps."
    )


def _without_total(numbers: Iterable[tuple[int, float]]) -> Iterator[float]:
    """Refuse a last row that is the sum of the rest and larger than any of them, whatever its label."""
    line, paying, last, total, largest = 0, 0, 0.0, 0.0, 0.0
    for line, number in numbers:  # noqa: B007
        total, largest, paying, last = total + last, max(largest, abs(last)), paying + (last != 0), number
        yield number
    if paying >= 5 and abs(last) > 2 * largest and math.isclose(last, total, rel_tol=1e-3):
        raise InputError(f"line {line} has {last:g}, the total of the lines above it, and not a step. Delete it.")
