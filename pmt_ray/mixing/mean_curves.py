"""Each task's expected reward at each step of a visit, from visits that start from a reset.

The plain mean of n visits keeps 1/n of their noise, and a running average along it would take 1/n of t_ret to settle,
though the true curve may be flat. So a curve is split into Haar details: what the first half of a stretch pays over its
share, for stretches of 2, 4, 8 steps and so on. Visits are independent, so they give each detail a standard error,
however the steps within a visit depend on each other. What noise explains is taken out. Visits that agree keep every
detail.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from pmt_ray.mixing.rewards import CHUNK_STEPS, Rewards, read

Vector = NDArray[np.float64]
_FALSE_ALARMS = 0.01  # for each length of stretch
# Details pass from about two standard errors. Where that is over ε, only curves this far above their noise will do.
_CLEAR = 3


@dataclass(frozen=True)
class TaskCurve:
    rates: Vector  # the mean reward of each visit
    shape: Vector  # the expected reward of each step, less the task's rate

    @classmethod
    def of(cls, rewards: Rewards, tau: int) -> "TaskCurve":
        """The curve of one task, from the `rewards` of two or more visits, end to end."""
        shares = _first_shares(tau)
        first = _details(read(rewards, 0, tau)[None], shares)[0]
        rates, sums, squares = [], np.zeros(tau - 1), np.zeros(tau - 1)
        for visits in _by_visit(rewards, tau):
            rates.append(visits.mean(axis=1))
            gaps = _details(visits, shares) - first  # so that equal visits have no noise at all
            sums += gaps.sum(axis=0)
            squares += np.einsum("ij,ij->j", gaps, gaps)
        count, shape, end = len(rewards) // tau, np.zeros(1), tau - 1
        details, noise = first + sums / count, np.maximum(0, squares - sums**2 / count) / (count * (count - 1))
        for share in reversed(shares):
            level = slice(end - len(share), end)
            firsts = shape[: len(share)] * share + _without_noise(details[level], noise[level], count)
            halves = np.column_stack([firsts, shape[: len(share)] - firsts])
            shape, end = np.append(halves, shape[len(share) :]), level.start
        return cls(np.concatenate(rates), shape)


def visit_rates(rewards: Rewards, tau: int) -> Vector:
    """The mean reward of each visit."""
    return np.concatenate([np.empty(0), *(visits.mean(axis=1) for visits in _by_visit(rewards, tau))])


def expected_gaps(curves: Sequence[TaskCurve], shares: Vector, epsilon: float) -> Vector | None:
    """The expected reward less ρ, for each task (rows) and step. None if noise could hide gaps that matter."""
    rates = np.array([curve.rates.mean() for curve in curves])
    noise = np.array([curve.rates.var(ddof=1) / len(curve.rates) for curve in curves])
    # A task's own noise moves ρ too, and so does that of the others.
    noise_in_gaps = noise * (1 - 2 * shares) + shares**2 @ noise
    levels = _without_noise(rates - shares @ rates, noise_in_gaps, min(len(curve.rates) for curve in curves))
    gaps = np.array([curve.shape for curve in curves])
    gaps += (levels - shares @ levels)[:, None]
    swing = shares @ [np.ptp(np.append(0, row.cumsum())) / len(row) for row in gaps]
    return gaps if shares @ np.sqrt(noise) <= max(epsilon / 2, swing / _CLEAR) else None


def _without_noise(values: Vector, noise: Vector, visits: int) -> Vector:
    """Means over `visits`, with the squared standard errors `noise`, shrunk so that their squares are unbiased.

    One that stands out is kept. The rest are kept only if together they are more than noise, and otherwise are 0.
    """
    if noise.max() <= 0:
        return values
    squares, kept = values**2, np.zeros(len(values))
    # A few visits can agree by chance, so no value is taken to be less noisy than the average.
    limit = fdtri(1, visits - 1, 1 - _FALSE_ALARMS / len(values)) * np.maximum(noise, noise.mean())
    clear = squares > limit
    kept[clear] = np.sqrt(1 - noise[clear] / squares[clear])
    rest, its_noise = squares[~clear].sum(), noise[~clear]
    if its_noise.any():
        count = 1 / np.sum((its_noise / its_noise.sum()) ** 2)
        if rest > fdtri(count, count * (visits - 1), 1 - _FALSE_ALARMS) * its_noise.sum():
            kept[~clear] = math.sqrt(1 - its_noise.sum() / rest)
    else:
        kept[~clear] = 1
    return values * kept


def _by_visit(rewards: Rewards, tau: int) -> Iterator[Vector]:
    size = max(1, CHUNK_STEPS // tau) * tau
    return (read(rewards, start, start + size).reshape(-1, tau) for start in range(0, len(rewards), size))


def _first_shares(tau: int) -> list[Vector]:
    """For each round of joining stretches in pairs, the first's share of each pair's steps. An odd one waits."""
    shares, lengths = [], np.ones(tau)
    while len(lengths) > 1:
        shares.append(lengths[:-1:2] / (joined := _joined(lengths))[: len(lengths) // 2])
        lengths = joined
    return shares


def _joined(sums: Vector) -> Vector:
    joined = sums[..., ::2].copy()
    joined[..., : sums.shape[-1] // 2] += sums[..., 1::2]
    return joined


def _details(visits: Vector, shares: Sequence[Vector]) -> Vector:
    """The τ − 1 details of each visit, from the shortest stretches to the longest."""
    details, sums = [visits[:, :0]], visits
    for share in shares:
        details.append(sums[:, :-1:2] - (joined := _joined(sums))[:, : len(share)] * share)
        sums = joined
    return np.hstack(details)
