"""The files of `pmt chain`: a transition matrix, and a reward for each state."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pmt_ray.chains.checks import transition_matrix
from pmt_ray.errors import InputError
from pmt_ray.user_files.matrix_csv import read_numbers
from pmt_ray.user_files.rewards import open_rewards


def read_matrix(path: Path) -> sparse.csr_array:
    extension = path.suffix.lower()
    try:
        if path.is_dir() or extension not in (".npy", ".npz", ".csv"):
            raise InputError("give one file whose name ends in .npy, .npz or .csv.")
        if extension != ".csv":
            return transition_matrix(_array(path))
        return transition_matrix(*read_numbers(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _array(path: Path) -> Any:
    try:
        # Mapped, so that a matrix past the limit is refused unread.
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            if "format" not in loaded and len(loaded) == 1:
                return loaded[loaded.files[0]]
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            "it is cut short, or is not one matrix of numbers. Save a dense matrix with numpy.save, "
            "and a sparse one with scipy.sparse.save_npz."
        ) from None


def read_state_rewards(path: Path, states: int) -> NDArray[np.float64]:
    """A column, as `pmt estimate` reads it, or one line of a CSV file."""
    try:
        with open_rewards(path, None) as (column, _):
            count, rewards = len(column), column[: states + 1]
    except InputError:
        if (line := _only_line(path)) is None:
            raise
        count, rewards = len(line), line
    if count != states:
        header = " If its first line is a header, make that line 'reward'." if count == states + 1 else ""
        raise InputError(
            f"{path} has {count:,} reward(s), and the matrix has {states:,} states. Give one each.{header}"
        )
    return np.asarray(rewards, np.float64)


def _only_line(path: Path) -> NDArray[np.float64] | None:
    try:
        values, _ = read_numbers(path)
    except (InputError, OSError):
        return None
    return values[0] if len(values) == 1 else None
