"""Reading the transition matrix of `pmt chain`, from a NumPy, Matrix Market or text file."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from pmt_ray.chains.checks import check_size, numbered_row, transition_matrix
from pmt_ray.chains.labels import Labels, state_names
from pmt_ray.errors import InputError
from pmt_ray.user_files.matrix_csv import read_number_table
from pmt_ray.user_files.rewards import TEXT_EXTENSIONS


def read_matrix(path: Path, notes: list[str], are_counts: bool = False) -> tuple[sparse.csr_array, Labels | None]:
    """The matrix, and its states' names if it has any."""
    extension = path.suffix.lower()
    try:
        if path.is_dir() or extension not in (".npy", ".npz", ".mtx", *TEXT_EXTENSIONS):
            raise InputError("give one file whose name ends in .npy, .npz, .mtx, .csv, .tsv or .txt.")
        if extension not in TEXT_EXTENSIONS:
            array = _matrix_market(path) if extension == ".mtx" else _array(path)
            return transition_matrix(array, numbered_row, notes, are_counts), None
        values, row_name, rows, columns = read_number_table(path, thousands=".," if are_counts else "")
        names = state_names(rows, columns)
        return transition_matrix(values, row_name, notes, are_counts), names
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _matrix_market(path: Path) -> Any:
    path.stat()  # SciPy takes a missing file for a damaged one.
    try:
        rows, columns, entries, *_ = io.mminfo(path)
        check_size(max(rows, columns), entries)
        return io.mmread(path)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"it is not a Matrix Market file ({error}) Save it with scipy.io.mmwrite.") from None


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
