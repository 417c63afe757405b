"""Opening a file of rewards by its extension."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.user_files.npy_file import npy_rewards
from pmt_ray.user_files.on_disk import RewardsOnDisk


@contextmanager
def open_rewards(path: Path, column: str | None) -> Iterator[tuple[RewardsOnDisk, list[str]]]:
    """One or more rewards, and sentences that say how the file was read."""
    extension = path.suffix.lower()
    notes: list[str] = []
    try:
        _check_file(path, extension)
        file = path.open("rb") if extension == ".npy" else TemporaryFile()  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    with file:
        try:
            if extension == ".npy":
                rewards = npy_rewards(path, file, column)
            else:
                # Tables can only be read in order, and the estimator goes back and forth, so the column is copied out.
                for chunk in _table_chunks(path, column, notes):
                    file.write(chunk.data)
                rewards = RewardsOnDisk(file, np.dtype(np.float64), offset=0, steps=file.tell() // 8)
            if not len(rewards):
                raise InputError("it holds no rewards. Save one reward for each step.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        yield rewards, notes


def _check_file(path: Path, extension: str) -> None:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name one .npy, .csv or .parquet file.")
    with path.open("rb") as file:
        if extension not in (".npy", ".csv", ".parquet"):
            raise InputError(f"{path}: the name must end in .npy, .csv or .parquet. Save the rewards as one of those.")
        if not file.read(1):
            raise InputError(f"{path}: the file is empty. Save one reward for each step.")


def _table_chunks(path: Path, column: str | None, notes: list[str]) -> Iterator[np.ndarray]:
    # Both import pyarrow, which is slow and which a .npy file does not need.
    if path.suffix.lower() == ".csv":
        from pmt_ray.user_files.csv_file import csv_chunks

        return csv_chunks(path, column, notes)
    from pmt_ray.user_files.parquet_file import parquet_chunks

    return parquet_chunks(path, column, notes)
