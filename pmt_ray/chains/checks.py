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
_MOST_LOST_TO_ROUNDING = 0.05
# What 1 − a − b may leave in place of 0.
_NEGATIVE_NOISE = 1e-12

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
        advice = " Make a column of names its index." if hasattr(values, "columns") else ""
        raise InputError(f"{what} must hold real numbers, not {array.dtype.name}.{advice}")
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


def transition_matrix(values: Any, name: RowName, notes: list[str], are_counts: bool = False) -> sparse.csr_array:
    """A user's square matrix, checked, as sparse rows that sum to 1. `name` words a row for a message."""
    array = real_array(values, "the matrix")
    if array.ndim != 2 or 0 in array.shape:
        advice = " An MDP goes in pmt_ray.FiniteMDP." if array.ndim == 3 else ""
        raise InputError(
            f"the matrix has the shape {array.shape}. Give a square one, with a row for each state.{advice}"
        )
    rows, columns = array.shape
    if rows != columns:
        raise InputError(
            f"the matrix is not square: it has {rows:,} row(s), but {name(0)} has {columns:,} column(s). "
            "Give each state a row and a column."
        )
    return stochastic_rows(array, name, notes, are_counts)


def stochastic_rows(
    array: Any, name: RowName, notes: list[str] | None = None, are_counts: bool = False
) -> sparse.csr_array:
    """Rows of probabilities, rescaled to sum to exactly 1. Rounded rows pass only where `notes` can say so."""
    check_size(array.shape[1], array.nnz if sparse.issparse(array) else array.size)
    matrix = sparse.csr_array(array.astype(np.float64))
    matrix.sum_duplicates()
    matrix.data[(matrix.data > -_NEGATIVE_NOISE) & (matrix.data < 0)] = 0
    matrix.eliminate_zeros()
    if len(faults := np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))):
        row, value = int(np.searchsorted(matrix.indptr, faults[0], "right")) - 1, matrix.data[faults[0]]
        raise InputError(
            f"{name(row)} has {value:g} in column {matrix.indices[faults[0]]}, which is "
            f"{'negative' if value < 0 else 'not finite'}. Every entry must be a probability, from 0 to 1."
        )
    sums = matrix.sum(axis=1)
    if are_counts:
        _check_counts(matrix, name)
    elif len(off := np.flatnonzero(abs(sums - 1) > _SUM_TOLERANCE)):
        allowed = _SUM_TOLERANCE + (0 if notes is None else _lost_to_rounding(matrix))
        if len(faults := np.flatnonzero(abs(sums - 1) > allowed)):
            others = f" {len(faults) - 1:,} more row(s) have that fault." if len(faults) > 1 else ""
            raise InputError(
                f"{name(faults[0])} sums to {sums[faults[0]]:.9g}, not 1.{others} {_advice(matrix, faults[0])}"
            )
        assert notes is not None
        worst = int(np.argmax(abs(sums - 1)))
        notes.append(
            f"{len(off):,} row(s) were taken to be rounded, and divided by their sums: {name(worst)} sums to "
            f"{sums[worst]:.9g}. Long times depend on small chances, which rounding changes most."
        )
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix


def _lost_to_rounding(matrix: sparse.csr_array) -> Any:
    """How far rounding may have moved each row's sum.

    It is half of the last decimal place for each entry, and for two more that may have become 0.
    """
    # The large entries show the place even if small ones kept as many significant digits.
    large = matrix.data[matrix.data >= min(0.1, matrix.data.max(initial=0) / 2)]
    decimals = next((count for count in range(2, 6) if np.allclose(large.round(count), large, 0, 1e-7)), 6)
    entries = np.minimum(np.diff(matrix.indptr) + 2, matrix.shape[1])
    return np.minimum(entries * 0.5 * 10.0**-decimals, _MOST_LOST_TO_ROUNDING)


def _check_counts(matrix: sparse.csr_array, name: RowName) -> None:
    of_rows, of_columns = matrix.sum(axis=1), matrix.sum(axis=0)
    if not of_rows.all():
        raise InputError(
            f"{name(int(np.argmin(of_rows)))} has no counts, so where that state leads is unknown. "
            "Record more steps, or delete its row and its column."
        )
    last_row, last_column = matrix[[-1]].toarray()[0], matrix[:, [-1]].toarray()[:, 0]
    if len(of_rows) > 2 and np.allclose(2 * last_row, of_columns) and np.allclose(2 * last_column, of_rows):
        raise InputError("its last row and its last column are the totals of the others. Delete them.")


def _advice(matrix: sparse.csr_array, row: int) -> str:
    total = matrix[[row]].sum()
    if (abs(matrix.sum(axis=0) - 1) <= _SUM_TOLERANCE + _lost_to_rounding(matrix.T.tocsr())).all():
        return "The columns sum to 1: transpose it, so that a row is where a step starts."
    if total == 0:
        return "Give a state that is never left a 1 in its own column."
    if abs(total - 1) < 0.011:
        return "Give more decimals."
    return "Mend it or, if it holds counts, divide each row by its sum, as pmt chain --counts does."
