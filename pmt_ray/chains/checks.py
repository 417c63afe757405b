"""Checking a user's arrays. A faulty row is named."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pmt_ray.chains.limits import MOST_STATES, MOST_TRANSITIONS
from pmt_ray.errors import InputError

# Wide enough for single precision, and for six decimals.
_SUM_TOLERANCE = 1e-5

RowName = Callable[[int], str]


def numbered_row(row: int) -> str:
    return f"row {row} (counting from 0)"


def real_array(values: Any, what: str) -> Any:
    """A NumPy array of real numbers, or a sparse one."""
    try:
        array = values if sparse.issparse(values) else np.asarray(values)
    except ValueError:
        odd = next((at for at, row in enumerate(values) if np.size(row) != np.size(values[0])), 0)
        raise InputError(f"{what}: {numbered_row(odd)} has another length than the first. Make them equal.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {array.dtype.name}.")
    return array


def finite_array(values: Any, shapes: list[tuple[int, ...]], what: str) -> NDArray[np.float64]:
    array = real_array(values.toarray() if sparse.issparse(values) else values, what)
    if array.shape not in shapes:
        raise InputError(
            f"{what} has the shape {array.shape}. Give {' or '.join(map(str, shapes))}: a row for a state."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{what}: {numbered_row(np.argwhere(~np.isfinite(array))[0, 0])} is not finite.")
    return array.astype(np.float64)


def check_size(states: int, transitions: int) -> None:
    for count, limit, what in ((states, MOST_STATES, "states"), (transitions, MOST_TRANSITIONS, "transitions")):
        if count > limit:
            raise InputError(f"the model has {count:,} {what}, and the limit is {limit:,}. Give a smaller one.")


def transition_matrix(values: Any, name: RowName = numbered_row) -> sparse.csr_array:
    array = real_array(values, "the matrix")
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"the matrix has the shape {array.shape}. Give a square one, with a row for each state.")
    rows, columns = array.shape
    if rows != columns:
        raise InputError(
            f"the matrix is not square: it has {rows:,} row(s), but {name(0)} has {columns:,} column(s). "
            "Give each state a row and a column."
        )
    return stochastic_rows(array, name)


def stochastic_rows(array: Any, name: RowName) -> sparse.csr_array:
    """Rows of probabilities, rescaled to sum to exactly 1."""
    check_size(array.shape[1], array.nnz if sparse.issparse(array) else array.size)
    matrix = sparse.csr_array(array.astype(np.float64))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(faults := np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))):
        row, value = int(np.searchsorted(matrix.indptr, faults[0], "right")) - 1, matrix.data[faults[0]]
        raise InputError(
            f"{name(row)} has {value:g} in column {matrix.indices[faults[0]]}, which is "
            f"{'negative' if value < 0 else 'not finite'}. Every entry must be a probability, from 0 to 1."
        )
    sums = matrix.sum(axis=1)
    if len(faults := np.flatnonzero(abs(sums - 1) > _SUM_TOLERANCE)):
        others = f" {len(faults) - 1:,} more row(s) have that fault." if len(faults) > 1 else ""
        raise InputError(
            f"{name(faults[0])} sums to {sums[faults[0]]:.9g}, not 1.{others} {_advice(matrix, faults[0])}"
        )
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix


def _advice(matrix: sparse.csr_array, row: int) -> str:
    total = matrix[[row]].sum()
    if np.allclose(matrix.sum(axis=0), 1, rtol=0, atol=_SUM_TOLERANCE):
        return "The columns sum to 1: transpose it, so that a row is where a step starts."
    if total == 0:
        return "Give a state that is never left a 1 in its own column."
    return "Give more decimals." if abs(total - 1) < 0.011 else "Divide each row by its sum."
