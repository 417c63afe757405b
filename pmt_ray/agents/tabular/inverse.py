"""The inverse G of a matrix whose rows change one at a time.

The changes Δ to a few rows D are held back from the stored inverse B. By Woodbury's identity

    G = B − B[:, D] K Y,    where Y = Δ B and K = (I + Y[:, D])⁻¹,

so a change is a Sherman–Morrison update of the small K, and a row that changes again takes no more room. When D is
full, one matrix product folds it into B, at the processor's speed and not the memory's.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from pmt_ray.agents.tabular.walk import kernel
from pmt_ray.compiled import compiled

_MOST_HELD = 28

# `np.dot` cannot add to its output. A routine that is called by name, unlike a pointer, leaves numba's cache usable.
add_symbol("pmt_ray_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm"))
_dgemm: Any = types.ExternalFunction("pmt_ray_dgemm", types.void(*[types.voidptr] * 13))


class Inverse(NamedTuple):
    base: NDArray[np.float64]  # B
    held: NDArray[np.int64]  # one entry: the size of D
    rows: NDArray[np.int64]  # D
    columns: NDArray[np.float64]  # B[:, D], transposed
    changes: NDArray[np.float64]  # Y
    core: NDArray[np.float64]  # K
    scratch: NDArray[np.float64]


def new_inverse(size: int) -> Inverse:
    """An empty `Inverse`, for `restart` to fill."""
    most = min(size, _MOST_HELD)
    held, rows, wide = np.zeros(1, np.int64), np.zeros(most, np.int64), np.zeros((2, most, size))
    return Inverse(np.zeros((size, size)), held, rows, wide[0], wide[1], np.zeros((most, most)), np.zeros(most))


@compiled
def restart(inverse: Inverse, matrix: NDArray[np.float64]) -> None:
    """Invert `matrix` afresh, and drop the changes that were held back."""
    inverse.base[:] = np.linalg.inv(matrix)
    inverse.held[0] = 0


@compiled
def open_row(inverse: Inverse, row: int, column: NDArray[np.float64]) -> int:
    """The place of `row` in D, which it joins if it must, so that it is ready to change. G[:, row] goes in `column`."""
    place = 0
    while place < inverse.held[0] and inverse.rows[place] != row:
        place += 1
    if place == len(inverse.rows):
        _fold(inverse)
        place = 0
    if place == inverse.held[0]:
        _hold(inverse, row)
    held = inverse.held[0]
    for other in range(held):
        inverse.scratch[other] = inverse.core[other, place]
    np.dot(inverse.scratch[:held], inverse.columns[:held], column)
    return place


@kernel
def change_row(inverse: Inverse, place: int, change: NDArray[np.float64]) -> None:
    """Add δ to the open row at `place`, given `change` = δ B."""
    held, core, product, total = inverse.held[0], inverse.core, inverse.scratch, inverse.changes[place]
    for index in range(len(change)):
        total[index] += change[index]
    product[:] = 0
    for row in range(held):
        factor = change[inverse.rows[row]]
        for index in range(held):
            product[index] += factor * core[row, index]
    scale = 1 / (1 + product[place])
    for row in range(held):
        factor = core[row, place] * scale
        for index in range(held):
            core[row, index] -= factor * product[index]


@kernel
def _hold(inverse: Inverse, row: int) -> None:
    """Add `row` to D. Its row of Y is zero, so K only gains a border."""
    held, core = inverse.held[0], inverse.core
    for index in range(len(inverse.base)):
        inverse.columns[held, index] = inverse.base[index, row]
    for other in range(held):
        inverse.scratch[other] = inverse.changes[other, row]
    for other in range(held):
        border = 0.0
        for index in range(held):
            border -= core[other, index] * inverse.scratch[index]
        core[other, held], core[held, other] = border, 0.0
    core[held, held], inverse.rows[held] = 1.0, row
    inverse.changes[held] = 0
    inverse.held[0] += 1


@compiled
def _fold(inverse: Inverse) -> None:
    """Apply the held changes to B, and empty D."""
    _subtract_product(inverse.base, inverse.columns, inverse.core @ inverse.changes)
    inverse.held[0] = 0


@compiled
def _subtract_product(target: NDArray[np.float64], left: NDArray[np.float64], right: NDArray[np.float64]) -> None:
    """target −= leftᵀ right. BLAS sees every matrix transposed."""
    flags = np.array([ord("N"), ord("T")], np.uint8)
    sizes, factors = np.array([len(target), len(left)], np.int32), np.array([-1.0, 1.0])
    side, depth = sizes.ctypes, sizes[1:].ctypes
    _dgemm(
        flags.ctypes, flags[1:].ctypes, side, side, depth,
        factors.ctypes, right.ctypes, side, left.ctypes, side,
        factors[1:].ctypes, target.ctypes, side,
    )  # fmt: skip
