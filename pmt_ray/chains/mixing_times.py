"""How long an irreducible chain takes to come within ε of μ in total variation, from its worst start."""

import itertools

import numpy as np

from pmt_ray.chains.chain import Vector
from pmt_ray.chains.limits import MOST_DENSE_STATES, Skipped, skip_above
from pmt_ray.chains.long_run import LongRun
from pmt_ray.chains.powers import MOST_STEPS, ROUNDING, Powers


def mixing_time(powers: Powers, stationary: Vector, epsilon: float) -> int:
    """t_mix of an aperiodic chain: min{t ≥ 0: maxₛ ‖Pᵗ(s, ·) − μ‖ ≤ ε}.

    No start's distance ever rises. So t is found a binary digit at a time, and a start that has mixed is dropped.
    """

    def unmixed(rows: Vector) -> Vector:
        return rows[_half_norm(rows - stationary) > epsilon * (1 + ROUNDING)]

    if 1 - stationary.min() <= epsilon * (1 + ROUNDING):
        return 0
    _skip_if_lost_in_rounding(epsilon)
    top = next(level for level in itertools.count() if not len(unmixed(powers[level])))
    if top == 0:
        return 1
    rows, steps = unmixed(powers[top - 1]), 2 ** (top - 1)
    for level in reversed(range(top - 1)):
        if len(later := unmixed(rows @ powers[level])):
            rows, steps = later, steps + 2**level
    return steps + 1


def cesaro_time(powers: Powers, long_run: LongRun, epsilon: float) -> int:
    """min{t ≥ 1: maxₛ ‖(P + … + Pᵗ)(s, ·)/t − μ‖ ≤ ε}, which is finite for a periodic chain too.

    This distance can rise again. So one start at a time is followed to the next t at which it is within ε, in strides
    that cannot pass over such a t, and only there are the others looked at.
    """
    skip_above(MOST_DENSE_STATES, len(long_run.chain))
    _skip_if_lost_in_rounding(epsilon)
    stationary, identity = long_run.stationary, np.eye(len(long_run.chain))
    # The sum of Pᵗ − μ over every t from 1, so that the first t terms are total − Pᵗ·total.
    total = long_run.bias(identity) - identity + stationary
    if not (size := _half_norm(total).max()) < MOST_STEPS / 100:
        raise Skipped(f"the chain takes over {MOST_STEPS / 100:.0e} steps to mix, which is the limit")

    def excess(starts: int | slice, rows: Vector, steps: int) -> Vector:
        return _half_norm(total[starts] - rows @ total) - epsilon * steps * (1 + ROUNDING) - size * ROUNDING / 10

    rows, steps = powers[0], 1
    while (excesses := excess(slice(None), rows, steps)).max() > 0:
        start = int(np.argmax(excesses + (_half_norm(total) if steps == 1 else 0) * (excesses > 0)))
        row, later = rows[start], steps
        while (over := excess(start, row, later)) > 0:
            # A step adds ε to the allowance, and takes at most the row's own distance from the sum.
            level = max(0, int(over / (epsilon + _half_norm(row - stationary))).bit_length() - 1)
            row, later = row @ powers[level], later + 2**level
        later = max(later, steps + 1)
        rows, steps = powers.advance(rows, later - steps), later
    return steps


def _half_norm(rows: Vector) -> Vector:
    return abs(rows).sum(axis=-1) / 2


def _skip_if_lost_in_rounding(epsilon: float) -> None:
    if epsilon < 1e-10:
        raise Skipped("rounding would decide it. The least epsilon is 1e-10")
