"""Drawing a *schedule*, which lists the task of each visit, and the long-run properties of each switching rule.

Switching is passive: the order of tasks does not depend on the agent, so it is drawn before any rollout.
"""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.values import whole

EVERY_EPISODE = 0  # as τ
RULES = ("random", "no_repeat", "cycle", "shuffle", "curricular", "walk")
VISIT_LENGTHS = ("fixed", "geometric")
# These give each task a fixed number of visits in every round.
IN_ROUNDS = ("cycle", "shuffle", "curricular")

# The name of a rule, or the rows of a transition matrix.
Switching = str | tuple[tuple[float, ...], ...]


def parse_tau(value: Any, most: int = 2**63 - 1) -> int:
    """τ as a whole number, with `EVERY_EPISODE` for the word episode."""
    try:
        return EVERY_EPISODE if str(value).lower() == "episode" else whole(1, most)(value)
    except ValueError as error:
        raise ValueError(f"{error} To switch after every episode, write episode.") from None


def switching_as_text(switching: Switching) -> str:
    return switching if isinstance(switching, str) else json.dumps({"matrix": switching})


def switching_from_text(text: str) -> Switching:
    return text if text in RULES else tuple(map(tuple, json.loads(text)["matrix"]))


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
    elif switching == "walk":
        # A walk round a ring of twice as many places, folded in half, stays put where it would step off an end.
        moves = np.append(rng.integers(2 * num_tasks), np.where(rng.random(visits - 1) < 0.5, -1, 1))
        places = moves.cumsum() % (2 * num_tasks)
        tasks = np.minimum(places, 2 * num_tasks - 1 - places)
    else:
        from pmt_ray.envs.switching_matrix import walk  # numba and SciPy would slow every aggregator's start.

        # The first task is drawn from the long-run shares, which stand as one more row.
        cumulative = np.vstack([switching, task_shares(switching, num_tasks)]).cumsum(axis=1)
        tasks = walk(cumulative / cumulative[:, -1:], rng.random(visits))
    return tasks.astype(np.int32)


def draw_lengths(tau: int, visits: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The length of each visit, geometric with mean τ: each step ends its visit with the chance 1/τ.

    A longer draw from the same generator begins with the shorter one.
    """
    waits = rng.standard_exponential(visits)
    return 1 + (waits / (-math.log1p(-1 / tau) if tau > 1 else math.inf)).astype(np.int64)


def transition_matrix(switching: Switching, num_tasks: int) -> NDArray[np.float64]:
    """The chance of going from each task to each other. `switching` must be `walk` or a matrix."""
    if switching != "walk":
        return np.array(switching)
    places, certain = np.arange(num_tasks), np.eye(num_tasks)
    return (certain[np.maximum(places - 1, 0)] + certain[np.minimum(places + 1, num_tasks - 1)]) / 2


def task_shares(switching: Switching, num_tasks: int) -> NDArray[np.float64]:
    """The long-run share of visits that each task gets."""
    if switching == "curricular":
        counts = np.bincount(_curriculum(num_tasks))
        return counts / counts.sum()
    if isinstance(switching, str):
        return np.full(num_tasks, 1 / num_tasks)
    # μ(I − P + 11ᵀ) = 1ᵀ has one solution when P is irreducible.
    return np.linalg.solve((np.eye(num_tasks) - np.array(switching) + 1).T, np.ones(num_tasks))


def count_covariance(switching: Switching, num_tasks: int) -> NDArray[np.float64]:
    """The limit, as n grows, of 1/n times the covariance of the tasks' counts in a schedule of n visits."""
    if switching in IN_ROUNDS:
        return np.zeros((num_tasks, num_tasks))
    shares = task_shares(switching, num_tasks)
    independent = np.diag(shares) - np.outer(shares, shares)
    if switching == "random":
        return independent
    if switching == "no_repeat":
        return independent * (num_tasks - 2) / num_tasks
    # Row i of the fundamental matrix, less the shares, sums each task's excess visits after a start in i.
    fundamental = np.linalg.inv(np.eye(num_tasks) - transition_matrix(switching, num_tasks) + shares)
    from_each_lag = shares[:, None] * (fundamental - shares)
    return from_each_lag + from_each_lag.T - independent


def round_length(switching: Switching, num_tasks: int) -> int:
    """The visits in a *round*. A schedule looks the same, in distribution, from the start of every round."""
    if switching == "curricular":
        return num_tasks * (num_tasks + 1) // 2
    return num_tasks if switching in IN_ROUNDS else 1


def _curriculum(num_tasks: int) -> NDArray[np.int64]:
    """One round of `curricular`: 0, then 0 1, then 0 1 2, and so on."""
    return np.concatenate([np.arange(known) for known in range(1, num_tasks + 1)])
