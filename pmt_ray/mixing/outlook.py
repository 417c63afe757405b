"""A switching rule's *outlook*: which tasks it is expected to bring after a visit. `expected_return` uses it.

A start knows its task. Where the order is fixed, it also knows its place in the round, and so all that follows. A *gap*
is a step's expected reward less ρ.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dtbsv

from pmt_ray.envs.schedules import draw_schedule, round_length, task_shares, transition_matrix
from pmt_ray.mixing.problem import Problem

Vector = NDArray[np.float64]
Integers = NDArray[np.int64]
_FORGOTTEN = 1e-10
# A matrix is followed for twice this many visits one by one, and then for this many at each longer stride.
_VISITS_AT_A_STRIDE = 128
_USUAL_MEMORY = 64  # Most matrices have forgotten their start after this many visits.


@dataclass(frozen=True)
class Path:
    """The expected sum of the gaps from ρ, at some steps (columns) of some visits (rows)."""

    visits: Integers  # the number of each row's visit
    sums: Vector
    repeating: int  # this many last rows repeat for ever


class Outlook(Protocol):
    tasks: Integers  # of each visit that a start can be in
    weights: Vector  # the long-run share of each of those
    rows: int  # about how many the paths have in all

    def paths(self, sums: Vector, totals: Vector, allowed: float) -> Iterator[tuple[Path, int]]:
        """Paths, each with how many of its first rows hold starts. In order, those rows are `tasks`.

        `sums` has each task's gaps, summed up to each of some steps, and `totals` to the end of its visit. The error
        allowed grows by `allowed` with each visit.
        """

    def later(self, values: Vector, log_discount: float) -> Vector:
        """For each of `tasks`, Σ βʲ·E[value of the task j + 1 visits later], with β = exp(`log_discount`)."""


def outlook_of(problem: Problem) -> Outlook:
    rule, size = problem.switching, problem.num_tasks
    if rule == "walk" or not isinstance(rule, str):
        return _Markov(transition_matrix(rule, size))
    if rule == "curricular":
        return _Fixed(draw_schedule(rule, size, round_length(rule, size), np.random.default_rng(0)).astype(np.int64))
    if rule == "cycle" or size == 1 or (rule, size) == ("no_repeat", 2):
        return _Fixed(np.arange(size))
    if rule == "random":
        return _Even(size, np.empty(0))
    if rule == "no_repeat":
        return _Even(size, np.full(math.ceil(-math.log(_FORGOTTEN, size - 1)), -1 / (size - 1)).cumprod())
    if rule == "shuffle":  # j visits later, the round is still the same at odds of (|Z| − j)/|Z|.
        return _Even(size, -np.arange(size - 1, 0, -1) / (size * (size - 1)))
    raise NotImplementedError(rule)


def discounted_tails(values: Vector, discount: float) -> Vector:
    """Σₖ discountᵏ·values[i + k] for each i. A banded solve does it, because scipy.signal is slow to import."""
    return dtbsv(1, np.full((2, len(values)), -discount, order="F"), values, diag=1)


class _Fixed:
    """One round, again and again. All starts lie on one path."""

    def __init__(self, order: Integers):
        self.tasks, self.weights, self.rows = order, np.full(len(order), 1 / len(order)), len(order)

    def paths(self, sums: Vector, totals: Vector, allowed: float) -> Iterator[tuple[Path, int]]:
        before = totals[self.tasks].cumsum() - totals[self.tasks]
        yield Path(np.arange(self.rows), before[:, None] + sums[self.tasks], self.rows), self.rows

    def later(self, values: Vector, log_discount: float) -> Vector:
        tails = discounted_tails(values[self.tasks], math.exp(log_discount))
        from_a_round = tails[0] / -math.expm1(self.rows * log_discount)
        return np.append(tails[1:], 0) + np.exp(np.arange(self.rows)[::-1] * log_discount) * from_a_round


class _Even:
    """A rule that treats all tasks alike.

    j visits later it expects this task with the weight `echoes[j − 1]`, and an even mix of all tasks with the rest.
    """

    def __init__(self, size: int, echoes: Vector):
        self.tasks, self.weights, self.rows = np.arange(size), np.full(size, 1 / size), size * (len(echoes) + 2)
        self._echoes = np.array([1, *echoes, 0])

    def paths(self, sums: Vector, totals: Vector, allowed: float) -> Iterator[tuple[Path, int]]:
        echoes, mean = self._echoes[:, None], sums.mean(axis=0)
        before = echoes.cumsum(axis=0) - echoes
        for own, total in zip(sums, totals, strict=True):
            yield Path(np.arange(len(echoes)), before * total + mean + echoes * (own - mean), 1), 1

    def later(self, values: Vector, log_discount: float) -> Vector:
        echo = discounted_tails(self._echoes[1:], math.exp(log_discount))[0]
        return values.mean() / -math.expm1(log_discount) + echo * (values - values.mean())


class _Markov:
    """A rule that draws the next task from this task's row of a matrix."""

    def __init__(self, matrix: Vector):
        self._matrix = matrix / matrix.sum(axis=1, keepdims=True)  # Rows may be a millionth off.
        self.tasks, self.rows = np.arange(len(matrix)), len(matrix) * _USUAL_MEMORY
        self.weights = task_shares(tuple(map(tuple, self._matrix)), len(matrix))

    def paths(self, sums: Vector, totals: Vector, allowed: float) -> Iterator[tuple[Path, int]]:
        # With b the bias of the totals, j visits are expected to bring b − Pʲb. Only differences along a path count.
        bias = np.linalg.solve(self._less(1), totals)
        visits, rows = [0], [sums - bias[:, None]]
        span = np.ptp(rows[0])
        for stride, power in self._strides():
            visits.append(visits[-1] + stride)
            rows.append(power @ rows[-1])
            if (visits[-1] - 1) * allowed > span or np.ptp(rows[-1], axis=0).max() <= _FORGOTTEN * span:
                break
        for task in self.tasks:
            yield Path(np.array(visits), np.array([row[task] for row in rows]), 1), 1

    def later(self, values: Vector, log_discount: float) -> Vector:
        mean = self.weights @ values
        rest = np.linalg.solve(self._less(math.exp(log_discount)), self._matrix @ values - mean)
        return mean / -math.expm1(log_discount) + rest

    def _less(self, discount: float) -> Vector:
        """I − discount·P, made invertible at 1 in a way that leaves values with a mean of 0 as they are."""
        return np.eye(len(self._matrix)) - discount * self._matrix + self.weights

    def _strides(self) -> Iterator[tuple[int, Vector]]:
        """Strides with their powers of the matrix. They grow, so that a slow chain costs its logarithm.

        Each is one of two Fibonacci numbers, at random, so that they keep no step with a periodic chain.
        """
        rng, pair = np.random.default_rng(0), [(1, self._matrix)] * 2
        yield from itertools.repeat(pair[0], _VISITS_AT_A_STRIDE)
        while pair[1][0] < 1e15:
            yield from (pair[pick] for pick in rng.integers(2, size=_VISITS_AT_A_STRIDE))
            power = pair[0][1] @ pair[1][1]
            pair = [pair[1], (pair[0][0] + pair[1][0], power / power.sum(axis=1, keepdims=True))]
