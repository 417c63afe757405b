"""Opening a file of rewards by its extension. They are then read from the disk, a slice at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.mixing.row_evidence import file_name_doubts
from pmt_ray.user_files.shapes import trace_rows

TEXT_EXTENSIONS = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class RewardsOnDisk:
    """A trace in a file. Each slice is read afresh, as a memory map would keep every page that it touched resident."""

    file: IO[bytes]
    dtype: np.dtype
    offset: int
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, steps: slice, /) -> NDArray:
        start, stop, _ = steps.indices(self.steps)
        rewards = np.empty(stop - start, self.dtype)
        self.file.seek(self.offset + start * self.dtype.itemsize)
        self.file.readinto(rewards.view(np.uint8))  # type: ignore[attr-defined]
        return rewards


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Begin the message of any `InputError` in the block with `source`, which it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@contextmanager
def open_rewards(path: Path, column: str | None) -> Iterator[tuple[RewardsOnDisk, list[str]]]:
    """One trace of one or more rewards, and sentences that say how the file was read."""
    with ExitStack() as files:
        (rewards,), notes = step_traces(path, column, files, several=False)
        yield rewards, notes


def step_traces(
    path: Path, column: str | None, files: ExitStack, several: bool
) -> tuple[list[RewardsOnDisk], list[str]]:
    """The traces in a file with a reward for each step, and notes on how it was read.

    They can be read until `files` is closed. With `several`, a .npy file may have a column for each environment.
    """
    notes = file_name_doubts(path.stem)
    check_file(path)
    with naming(path):
        if path.suffix.lower() == ".npy":
            traces = _npy_traces(path, _npy_array(path, column, several), files, notes)
        else:
            # Tables can only be read in order, and the estimator goes back and forth, so the column is copied out.
            file = files.enter_context(TemporaryFile())  # noqa: SIM115
            for chunk in _table_chunks(path, column, notes):
                file.write(chunk.data)
            traces = [RewardsOnDisk(file, np.dtype(np.float64), offset=0, steps=file.tell() // 8)]
        if not len(traces[0]):
            raise InputError("it holds no rewards. Save one reward for each step.")
    return traces, notes


def _npy_array(path: Path, column: str | None, several: bool) -> np.memmap:
    if column is not None:
        raise InputError("a .npy file has no named columns. Leave out --column.")
    try:
        # Mapping checks the header and the file's length, and never unpickles. No page of the map is read.
        array = open_memmap(path, mode="r")
    except (ValueError, OverflowError, TokenError):
        raise InputError(
            "this is not a whole .npy array of numbers: it is cut short, is in another format, or holds pickled "
            "objects, which are never loaded. Save it with numpy.save(path, numpy.asarray(rewards, float))."
        ) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"it holds values of type {array.dtype}. Save one real number for each step: its reward.")
    if not several and array.shape not in ((array.size,), (array.size, 1), (1, array.size)):
        raise InputError(
            f"its shape is {array.shape}, but one reward for each step has the shape (n,). "
            "Save the one row or column that holds one environment's rewards in order. "
            "Flattening or averaging several environments would give a wrong t_ret."
        )
    return array


def _npy_traces(path: Path, array: np.memmap, files: ExitStack, notes: list[str]) -> list[RewardsOnDisk]:
    rows = trace_rows(array, notes)
    (count, steps), size = rows.shape, array.itemsize
    file: IO[bytes] = files.enter_context(path.open("rb"))
    offset = array.offset
    if not rows.flags.c_contiguous:
        # The environments take turns in the file. They are sorted out once, or each would read it all at every pass.
        turns, offset = RewardsOnDisk(file, array.dtype, offset, array.size), 0
        file, block = files.enter_context(TemporaryFile()), max(1, 4 * CHUNK_STEPS // count)  # noqa: SIM115
        for start in range(0, steps, block):
            for at, part in enumerate(turns[start * count : (start + block) * count].reshape(-1, count).T):
                file.seek((at * steps + start) * size)
                file.write(part.tobytes())
    return [RewardsOnDisk(file, array.dtype, offset + at * steps * size, steps) for at in range(count)]


def check_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name one .npy, .csv or .parquet file.")
    try:
        with path.open("rb") as file:
            is_empty = not file.read(1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if path.suffix.lower() not in (".npy", ".parquet", *TEXT_EXTENSIONS):
        raise InputError(f"{path}: the name must end in .npy, .csv or .parquet. Save each step's reward in one.")
    if is_empty:
        raise InputError(f"{path}: the file is empty. Save one reward for each step.")


def _table_chunks(path: Path, column: str | None, notes: list[str]) -> Iterator[np.ndarray]:
    # It imports pyarrow, which is slow and which a .npy file does not need.
    from pmt_ray.user_files.table import open_table, step_rewards

    with open_table(path, column, notes) as table:
        yield from step_rewards(table, notes)
