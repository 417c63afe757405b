"""Rewards in a column of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.user_files.columns import choose_column, refuse_episodes

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)


def parquet_chunks(path: Path, column: str | None, notes: list[str]) -> Iterator[NDArray[np.float64]]:
    try:
        # With a buffer and no reading ahead, even one huge row group is read a page at a time.
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            name = _reward_column(file.schema_arrow, column)
            notes.append(f"The rewards are column {name!r}.")
            rows = 0
            for batch in file.iter_batches(CHUNK_STEPS, columns=[name], use_threads=False):
                values = batch.column(name).cast(pa.float64(), safe=False)
                # Only to_numpy turns nulls into NaN, but it imports pandas, which is slow.
                chunk = values.to_numpy(zero_copy_only=False) if values.null_count else np.from_dlpack(values)
                if len(bad := np.flatnonzero(~np.isfinite(chunk))):
                    found = "empty (null or NaN)" if np.isnan(chunk[bad[0]]) else chunk[bad[0]]
                    raise InputError(
                        f"row {rows + bad[0]} (from 0) of column {name!r} is {found}. Give every step a finite reward."
                    )
                rows += len(chunk)
                yield chunk.astype(np.float64, copy=False)
    except (pa.ArrowException, OSError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"this cannot be read as Parquet ({reason}). Save it again.") from None


def _reward_column(schema: pa.Schema, column: str | None) -> str:
    refuse_episodes(schema.names)
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    field = schema.field(choose_column(schema.names, column, index_names))
    if not any(is_kind(field.type) for is_kind in _NUMERIC):
        raise InputError(f"column {field.name!r} holds {field.type}. Save the rewards as one number in each row.")
    return field.name
