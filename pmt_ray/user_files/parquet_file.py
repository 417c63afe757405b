"""A Parquet file or a DataFrame as a table of rewards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.user_files.columns import choose_column
from pmt_ray.user_files.table import Block, as_floats

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)

Batches = Callable[[list[str]], Iterable[pa.RecordBatch]]  # of the columns with these names


@contextmanager
def open_parquet(path: Path, column: str | None, notes: list[str]) -> Iterator["ArrowTable"]:
    try:
        # With a buffer and no reading ahead, even one huge row group is read a page at a time.
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            batches = partial(file.iter_batches, CHUNK_STEPS, None, use_threads=False)
            yield ArrowTable(file.schema_arrow, batches, column, notes)
    except (pa.ArrowException, OSError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"this cannot be read as Parquet ({reason}). Save it again.") from None


def frame_table(frame: Any, column: str | None, notes: list[str]) -> "ArrowTable":
    """The table of a pandas DataFrame, or of any other that pyarrow takes."""
    try:
        if hasattr(frame, "iloc"):
            # pyarrow refuses a column of mixed objects, even one that is never read.
            frame = frame.infer_objects()
            frame = frame.astype({name: "string" for name, dtype in frame.dtypes.items() if dtype in (object, complex)})
            frame = frame.set_axis(list(map(str, frame.columns)), axis="columns")
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"this table cannot be read ({error}). Give the rewards' column alone.") from None
    return ArrowTable(table.schema, lambda names: table.select(names).to_batches(CHUNK_STEPS), column, notes)


class ArrowTable:
    place, thousands = "row {} (from 0)", ","

    def __init__(self, schema: pa.Schema, batches: Batches, column: str | None, notes: list[str]):
        self._schema, self._batches, self._column, self._notes = schema, batches, column, notes
        self._index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        # pandas saves an evenly spaced index as a description, and not as a column.
        self._ranges = [index for index in self._index if isinstance(index, dict)]
        self.names = self._schema.names + [str(index["name"] or "") for index in self._ranges]

    def choose_rewards(self) -> int:
        position = choose_column(self._schema.names, self._column, self._index)
        self._check_type(position)
        self._notes.append(f"The rewards are column {self.names[position]!r}.")
        return position

    def _check_type(self, position: int) -> None:
        kind = self._schema.types[position] if position < len(self._schema) else pa.int64()
        if not any(is_kind(kind) for is_kind in _NUMERIC):
            raise InputError(
                f"column {self.names[position]!r} holds {kind}. Give it one number in each row, of one environment."
            )

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        stored, above = len(self._schema), 0
        names = [self.names[at] for at in positions if at < stored]
        for batch in filter(len, self._batches(names)):
            rows, above = above + np.arange(len(batch)), above + len(batch)
            columns = [batch.column(batch.schema.names.index(name)) for name in names]
            for index in (self._ranges[at - stored] for at in positions if at >= stored):
                values = pa.py_buffer(index["start"] + index["step"] * rows)
                columns.append(pa.Array.from_buffers(pa.int64(), len(rows), [None, values]))  # pa.array imports pandas
            yield rows, columns

    def numbers(self, position: int, blocks: Iterable[Block]) -> Iterator[NDArray[np.float64]]:
        self._check_type(position)
        for rows, (cells, *_) in blocks:
            if len(bad := np.flatnonzero(~np.isfinite(chunk := as_floats(cells)))):
                found = "empty (null or NaN)" if np.isnan(chunk[bad[0]]) else chunk[bad[0]]
                where = f"{self.place.format(rows[bad[0]])} of column {self.names[position]!r}"
                raise InputError(f"{where} is {found}. Give every row a finite number.")
            yield chunk
