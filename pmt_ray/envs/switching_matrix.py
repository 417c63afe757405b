"""A transition matrix between tasks: checking one, and walking along it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from pmt_ray.compiled import compiled


def check_matrix(rows: Sequence[Sequence[float]]) -> None:
    """Raise ValueError unless `rows` is an irreducible transition matrix."""
    if not rows:
        raise ValueError("the matrix is empty. Give a row for each task.")
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows):
            raise ValueError(f"row {number} has {len(row)} entries, but a matrix of {len(rows)} rows must be square.")
        if min(row) < 0:
            raise ValueError(f"row {number} has the entry {min(row)}. Probabilities cannot be negative.")
        if abs(sum(row) - 1) > 1e-6:
            raise ValueError(f"row {number} sums to {sum(row):.7g}. Each row must sum to 1, within 0.000001.")
    _, component = connected_components(np.array(rows) > 0, connection="strong")
    if (apart := np.flatnonzero(component != component[0])).size:
        raise ValueError(
            f"tasks 1 and {apart[0] + 1} cannot both be reached from each other. "
            "Give every task a route to every other, or leave it out of the study."
        )


@compiled
def walk(cumulative: NDArray, draws: NDArray) -> NDArray:
    """The task of each visit, from a uniform draw for each.

    `cumulative` has the running sums of the matrix's rows, and then one more row from which the first task is drawn.
    """
    tasks = np.empty(len(draws), np.int64)
    task = len(cumulative) - 1
    for visit, draw in enumerate(draws):
        task = tasks[visit] = np.searchsorted(cumulative[task], draw, side="right")
    return tasks
