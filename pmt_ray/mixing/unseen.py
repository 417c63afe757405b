"""How much larger the variance within tasks may be than a pool shows.

A bootstrap draws only what the pool holds, so a pool that lacks its share of large rewards reads low and looks sure.
But such a pool is lopsided. If its farthest value lies R times as far from the mean as the farthest on the other side,
its n values look like a power-law tail of index ξ = log R / log(n/3). The 3 allows for a farthest value that is as
common as 3 in n. A value K times rarer would lie K^ξ times as far out, and room is left for a share of one such value.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from pmt_ray.mixing.rewards import CHUNK_STEPS
from pmt_ray.mixing.visit_pool import USUAL_POOL, VisitPool

# These were set by simulation, so that a pool of 16 allows for a tail as long as a lognormal's with σ = 1.5.
_RARER, _SHARE_OF_ONE = 1000, 0.1
# That value lies at most this many times farther out, over log(n/3): the more values, the more of their tail they show.
_FARTHEST = 100
_SAME = 1 - 1e-6


def unlucky_variance(pool: VisitPool, shares: NDArray[np.float64]) -> float:
    """How much the within-task part of σ² may read low by chance, even if visits' totals are normal."""
    parts = shares * pool.noise_variances
    if not (within := parts.sum()):
        return 0.0
    # Satterthwaite's. The limit is one-sided, because such a pool hardly ever reads too high for the bootstrap.
    degrees_of_freedom = 1 / ((parts / within) ** 2 / (pool.counts - 1)).sum()
    return float(within * (degrees_of_freedom / chdtri(degrees_of_freedom, 0.95) - 1))


def tail_variances(pool: VisitPool) -> NDArray[np.float64]:
    """What a long tail may add to each task's variance. Steps show a tail that a few visits' totals hide."""
    growths = []
    for members in np.split(pool.members, pool.firsts[1:]):
        totals = pool.sums[members, -1]
        mean, visits = totals.mean(), len(totals)
        of_visits = _growth(totals, totals, mean, ((totals - mean) ** 2).sum(), visits)
        lowest, highest, squares = _steps_of(pool, members, rate := mean / pool.row_steps)
        growths.append(max(of_visits, _growth(lowest, highest, rate, squares, visits * pool.row_steps)))
    return pool.noise_variances * growths


def unpaid_variances(pool: VisitPool) -> NDArray[np.float64]:
    """The variance that each task which has paid nothing may yet have, and 0 for the others.

    It may pay in 3 of its n visits, by as much as the farthest visit to any other task is off its mean.
    """
    has_paid = pool.task_means(np.asarray(pool.sums.any(axis=1), float)[pool.members]) > 0
    return np.where(has_paid, 0, 3 / pool.counts * np.max(pool.deviations**2) / pool.total_steps)


def _steps_of(pool: VisitPool, members: NDArray[np.int64], rate: float) -> tuple[NDArray, NDArray, float]:
    """The lowest and the highest reward of each visit, and the sum of all rewards' squared distances from the rate."""
    lowest, highest, squares = [], [], 0.0
    at_a_time = max(1, CHUNK_STEPS // pool.row_steps)
    for first in range(0, len(members), at_a_time):
        rewards = np.diff(pool.sums[members[first : first + at_a_time]])
        lowest.append(rewards.min(axis=1))
        highest.append(rewards.max(axis=1))
        rewards -= rate
        squares += np.einsum("ij,ij", rewards, rewards)
    return np.concatenate(lowest), np.concatenate(highest), squares


def _growth(lowest: NDArray, highest: NDArray, mean: float, squares: float, count: int) -> float:
    """The share by which the variance of `count` values may grow, from each visit's lowest and highest of them."""
    short, long = sorted((mean - lowest, highest - mean), key=np.max)
    farthest = long.max()
    if short.max() <= 0 or not squares:
        return 0.0
    # In a smaller pool than usual, chance alone would pass for a long tail.
    depth = math.log(max(count, USUAL_POOL) / 3)
    index = math.log(farthest / short.max()) / depth
    # A farthest value that several visits reach is a ceiling, as with clipped rewards.
    index /= np.count_nonzero(long >= _SAME * farthest)
    unseen = farthest * min(_FARTHEST / depth, _RARER**index)
    # A walker that falls cannot lose more than all of its reward, nor can a task of costs save more than all of them.
    towards_zero = mean - lowest.min() == farthest if mean > 0 else highest.max() - mean == farthest
    if towards_zero and farthest <= abs(mean):
        unseen = min(unseen, abs(mean))
    return _SHARE_OF_ONE * (unseen**2 - farthest**2) / squares
