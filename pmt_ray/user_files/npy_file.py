"""Rewards saved by numpy.save."""

from pathlib import Path
from tokenize import TokenError
from typing import IO

from numpy.lib.format import open_memmap

from pmt_ray.errors import InputError
from pmt_ray.user_files.on_disk import RewardsOnDisk


def npy_rewards(path: Path, file: IO[bytes], column: str | None) -> RewardsOnDisk:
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
        raise InputError(f"it holds values of type {array.dtype}. Save the rewards alone, as real numbers.")
    if array.shape not in ((array.size,), (array.size, 1), (1, array.size)):
        raise InputError(
            f"its shape is {array.shape}, but one reward for each step has the shape (n,). "
            "Save one environment's rewards in order, such as array[:, 0], or array.ravel() if rows follow each other."
        )
    return RewardsOnDisk(file, array.dtype, array.offset, array.size)
