"""The `Table` that CSV files, Parquet files and DataFrames are read through, and reading a reward for each step.

A table's other columns are *evidence*: a step counter, say, shows whether each row is really one step.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.column_tally import LABEL_ROLES, ColumnTally
from pmt_ray.mixing.row_evidence import RowEvidence
from pmt_ray.user_files.columns import is_monitor
from pmt_ray.user_files.csv_rows import TRUTH_VALUES, number_in

Block = tuple[NDArray[np.int64], list[pa.Array]]  # where each row is in the file, and some columns


class Table(Protocol):
    names: list[str]
    place: str  # where a row is, as in "line {}"
    thousands: str  # the mark that a count may have between its thousands

    def choose_rewards(self) -> int:
        """The position of their column."""

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]: ...

    def numbers(self, position: int, blocks: Iterable[Block]) -> Iterator[NDArray[np.float64]]:
        """The first column of the blocks, which is at `position` in the table, as finite numbers."""


def open_table(path: Path, column: str | None, notes: list[str]) -> AbstractContextManager[Table]:
    if path.suffix.lower() == ".parquet":
        from pmt_ray.user_files.parquet_file import open_parquet

        return open_parquet(path, column, notes)
    from pmt_ray.user_files.csv_file import open_csv_table

    return open_csv_table(path, column, notes)


def step_rewards(table: Table, notes: list[str]) -> Iterator[NDArray[np.float64]]:
    """The rewards, a block at a time.

    If the evidence shows that the rows are not steps, that is said before any other fault, whose fix would be wasted.
    """
    if is_monitor(table.names):
        raise InputError("this is a Stable-Baselines3 monitor file, which holds episodes, not steps.")
    try:
        position = table.choose_rewards()
    except InputError:
        evidence = RowEvidence(table.names, None, table.place)
        list(islice(_weighed(table, [], evidence), 1))
        evidence.verdict()
        raise
    evidence = RowEvidence(table.names, position, table.place)
    try:
        yield from table.numbers(position, _weighed(table, [position], evidence))
    except InputError:
        evidence.verdict()
        raise
    notes += evidence.verdict()


def _weighed(table: Table, wanted: list[int], evidence: RowEvidence) -> Iterator[Block]:
    """The table's blocks, with the `wanted` columns first. Each is added to `evidence` on the way."""
    for places, columns in table.blocks([*wanted, *evidence.columns]):
        others = zip(columns[len(wanted) :], evidence.columns.values(), strict=True)
        evidence.add(places, (_numbers(cells, tally, table.thousands) for cells, tally in others))
        yield places, columns


def loose_column(table: Table, position: int) -> NDArray[np.float64]:
    """A whole column as numbers, with NaN for a cell that is none. It is only evidence, so no cell is refused."""
    tally = ColumnTally(table.names[position], table.place)
    return np.concatenate([_numbers(cells, tally, table.thousands) for _, (cells,) in table.blocks([position])])


def as_floats(cells: pa.Array) -> NDArray[np.float64]:
    """The cells as floats, with NaN for a null. It avoids `to_numpy` where it can, as that imports pandas."""
    values = cells.cast(pa.float64(), safe=False)
    numbers = values.to_numpy(zero_copy_only=False) if values.null_count else np.from_dlpack(values)
    return numbers.astype(np.float64, copy=False)


def _numbers(cells: pa.Array, tally: ColumnTally, thousands: str) -> NDArray[np.float64]:
    """A column of evidence as numbers, with a hash for a label and NaN for a cell that says nothing.

    A cast that fails is slow, so each is first tried on a few cells.
    """
    if not (is_label := tally.role in LABEL_ROLES) and not tally.is_whole:
        return np.empty(0)  # It counts nothing.
    with suppress(pa.ArrowException):
        cells[:8].cast(kind := pa.bool_() if tally.role == "end" else pa.int64())
        return as_floats(cells.cast(kind))
    try:
        cells = cells.cast(pa.string())
    except pa.ArrowException:  # lists and the like
        return np.full(len(cells), np.nan)
    is_grouped = pc.match_substring_regex(cells, rf"^[1-9]\d?\d?([\pZ'{thousands}]\d{{3}})+$")
    digits = pc.replace_substring_regex(cells.filter(is_grouped), r"\D", "")
    cells = pc.replace_with_mask(pc.replace_substring(cells, ",", "."), is_grouped, digits)
    with suppress(pa.ArrowException):
        as_floats(cells[:8])
        return as_floats(cells)

    def number(cell: str) -> float | None:
        found = number_in(TRUTH_VALUES.get(cell.lower(), cell))
        return hash(cell) % 2**48 + 0.5 if found is None and is_label and cell else found

    distinct = pc.dictionary_encode(cells, null_encoding="encode")
    numbers = np.array([number(cell or "") for cell in distinct.dictionary.to_pylist()], float)
    return numbers[np.from_dlpack(distinct.indices).astype(np.intp)]
