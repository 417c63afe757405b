"""Passive switching: the order of tasks does not depend on the agent, so it is drawn before any rollout."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

RULES = ("random", "no_repeat", "cycle", "shuffle", "curricular")

# The name of a rule, or the rows of a transition matrix.
Switching = str | tuple[tuple[float, ...], ...]


def draw_schedule(switching: Switching, num_tasks: int, visits: int, rng: np.random.Generator) -> NDArray[np.int32]:
    """The task of each visit. A longer schedule from the same generator begins with the shorter one."""
    if switching == "random":
        tasks = rng.integers(num_tasks, size=visits)
    elif switching == "no_repeat":
        tasks = np.cumsum(np.append(rng.integers(num_tasks), rng.integers(1, num_tasks, size=visits - 1))) % num_tasks
    elif switching == "cycle":
        tasks = np.arange(visits) % num_tasks
    elif switching == "shuffle":
        tasks = rng.random((-(-visits // num_tasks), num_tasks)).argsort(axis=1).ravel()[:visits]
    elif switching == "curricular":
        tasks = np.resize(_curriculum(num_tasks), visits)
    else:
        tasks = _walk(np.array(switching), task_shares(switching, num_tasks), rng.random(visits))
    return tasks.astype(np.int32)


def task_shares(switching: Switching, num_tasks: int) -> NDArray[np.float64]:
    """The long-run share of visits that each task gets."""
    if switching == "curricular":
        counts = np.bincount(_curriculum(num_tasks))
        return counts / counts.sum()
    if isinstance(switching, str):
        return np.full(num_tasks, 1 / num_tasks)
    # μ(I − P + 11ᵀ) = 1ᵀ has one solution when P is irreducible.
    return np.linalg.solve((np.eye(num_tasks) - np.array(switching) + 1).T, np.ones(num_tasks))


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


def _curriculum(num_tasks: int) -> NDArray[np.int64]:
    return np.concatenate([np.arange(known) for known in range(1, num_tasks + 1)])


def _walk(matrix: NDArray[np.float64], shares: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[np.int64]:
    # The first task is drawn from the long-run shares, which stand as one more row.
    cumulative = np.vstack([matrix, shares]).cumsum(axis=1)
    cumulative /= cumulative[:, -1:]
    tasks = np.empty(len(draws), np.int64)
    task = len(matrix)
    for visit, draw in enumerate(draws):
        task = tasks[visit] = cumulative[task].searchsorted(draw, side="right")
    return tasks
