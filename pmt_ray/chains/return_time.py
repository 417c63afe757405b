"""Kearns and Singh's t_ret(ε): the least h ≥ 1 from which every start's expected average stays within ε of ρ.

With b the bias, the h-step total less hρ is b − Pʰb. So h misses when ‖b − Pʰb‖∞ > εh, and t_ret follows the last miss.
"""

import math

import numpy as np

from pmt_ray.chains.chain import Chain, Vector
from pmt_ray.chains.limits import MOST_DENSE_STATES, MOST_STEPPING_WORK, Skipped
from pmt_ray.chains.powers import MOST_STEPS, ROUNDING, Powers

_MOST_INTERVALS = 10_000


def expected_return_time(chain: Chain, powers: Powers, bias: Vector, gain: float, epsilon: float) -> int:
    """t_ret(ε): one more than the last h at which ‖b − Pʰb‖∞ > εh, where b is `bias`."""
    epsilon *= 1 + ROUNDING
    if abs(chain.rewards - gain).max() <= epsilon:
        return 1
    if not (horizon := np.ptp(bias) / epsilon) < MOST_STEPS:
        raise Skipped(f"it may be over {MOST_STEPS:.0e} steps, which is the limit")
    is_small, most_steps = len(chain) <= MOST_DENSE_STATES, MOST_STEPPING_WORK // chain.work_per_step
    if (not is_small or horizon < most_steps) and (found := _by_stepping(chain, bias, epsilon, most_steps)):
        return found
    if not is_small:
        raise Skipped(f"it needs over {most_steps:,} steps, which is the limit for a chain of this size")
    return _by_halving(powers, bias, chain.rewards - gain, epsilon, int(horizon).bit_length())


def _by_stepping(chain: Chain, bias: Vector, epsilon: float, most_steps: int) -> int | None:
    """t_ret from applying P one step at a time, or None if `most_steps` do not settle it."""
    highest, lowest, later, last_miss = bias.max(), bias.min(), bias, 0
    for steps in range(1, most_steps + 1):
        later = chain.apply(later)
        if abs(bias - later).max() > epsilon * steps:
            last_miss = steps
        # Every further Pʰb lies between these, which may settle the matter.
        top, bottom = later.max(), later.min()
        most, least = max(highest - bottom, top - lowest) / epsilon, max(highest - top, bottom - lowest) / epsilon
        if most <= steps + 1:
            return last_miss + 1
        if math.ceil(least) == math.ceil(most):
            return math.ceil(most)
    return None


def _by_halving(powers: Powers, bias: Vector, centred_rewards: Vector, epsilon: float, levels: int) -> int:
    """t_ret from a search of intervals of 2^level steps, latest first, that skips those with no room for a miss."""
    intervals = [(0, levels, np.column_stack([bias, centred_rewards]))]
    for _ in range(_MOST_INTERVALS):
        first, level, ahead = intervals.pop()
        later, slope = ahead[:, 0], abs(ahead[:, 1]).max()
        error = abs(bias - later).max()
        if level == 0 and (error > epsilon * first or first == 0):
            return first + 1
        most = min(error + slope * (2**level - 1), max(bias.max() - later.min(), later.max() - bias.min()))
        if level and (most > epsilon * first or first == 0):
            intervals += [(first, level - 1, ahead), (first + 2 ** (level - 1), level - 1, powers[level - 1] @ ahead)]
    raise Skipped(f"the rewards swing for too long. The limit is {_MOST_INTERVALS:,} intervals searched")
