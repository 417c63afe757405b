"""How far ahead the *expected* rewards must be followed before they show the long-run rate ρ.

A start is a task and a step within its visit, and each counts by its long-run share. `gaps` has the expected reward
less ρ, for each task (rows) and step of a visit (columns).

- t_expected is the mean over starts of the least h ≥ 1 from which the expected mean of h rewards stays within ε of ρ.
- discount_needed is the least γ at which the mean over starts of |(1 − γ)V_γ − ρ| is at most ε.

Both take every step of a visit where that is cheap, and otherwise a spread of them.
"""

import math

import numpy as np

from pmt_ray.mixing.outlook import Integers, Outlook, Vector, discounted_tails

_MOST_POINTS, _FEWEST_STEPS = 1 << 18, 16
_ROUNDING = 1e-9
_LONGEST_HORIZON = 1e15  # A longer one has a γ that rounds to 1.
_HALVINGS = 16


def t_expected(gaps: Vector, outlook: Outlook, epsilon: float) -> float:
    """The mean over starts of the steps after which the expected mean reward stays within `epsilon` of ρ."""
    tau, epsilon = gaps.shape[1], epsilon * (1 + _ROUNDING)  # A distance of exactly ε is within.
    starts = _start_steps(tau, outlook)
    steps = np.union1d(0, starts)
    columns = steps.searchsorted(starts)
    sums, totals, near = np.empty((len(gaps), len(steps))), np.empty(len(gaps)), np.empty((len(gaps), len(starts)))
    for task, own in enumerate(gaps):  # A start's own visit is followed step by step, since its time may be short.
        whole = np.append(0, own.cumsum())
        sums[task], totals[task] = whole[steps], whole[-1]
        near[task] = _settling(np.arange(tau + 1.0), whole, starts, epsilon)

    means: list[float] = []
    for path, rows in outlook.paths(sums, totals, epsilon * tau):
        times = (path.visits[:, None] * float(tau) + steps).ravel()
        places = (np.arange(rows)[:, None] * len(steps) + columns).ravel()
        repeats = (path.repeating * len(steps), path.repeating * tau)
        far = _settling(times, path.sums.ravel(), places, epsilon, repeats).reshape(rows, -1)
        tasks = outlook.tasks[len(means) : len(means) + rows]
        means.extend(np.where(far > tau - starts, far, near[tasks]).mean(axis=1))
    return 1 + float(outlook.weights @ (np.array(means) - 1))


def discount_needed(gaps: Vector, outlook: Outlook, epsilon: float) -> float:
    """The least γ at which the discounted mean reward, (1 − γ)V_γ, is on average within `epsilon` of ρ."""
    tau, starts = gaps.shape[1], _start_steps(gaps.shape[1], outlook)

    def excess(log_horizon: float) -> float:
        """The logarithm of the mean bias over ε, at 1/(1 − γ) = exp(`log_horizon`)."""
        weight = math.exp(-log_horizon)
        log_discount, columns = math.log1p(-weight), np.append(0, starts)
        own = np.array([discounted_tails(row, 1 - weight)[columns] for row in gaps])
        later = np.outer(outlook.later(own[:, 0], tau * log_discount), np.exp((tau - starts) * log_discount))
        bias = weight * outlook.weights @ abs(own[outlook.tasks, 1:] + later).mean(axis=1)
        return math.log(bias / epsilon) if bias else -math.inf

    low, high = _ROUNDING, math.log(_LONGEST_HORIZON)
    if (above := excess(low)) <= _ROUNDING:
        return 0.0
    if (below := excess(high)) > 0:
        return 1.0
    # A larger γ averages the bias at a smaller one, so its mean size only falls, and there is one crossing.
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if (found := excess(middle)) > 0:
            low, above = middle, found
        else:
            high, below = middle, found
    return -math.expm1(-(low + (high - low) * above / (above - below)))


def _start_steps(tau: int, outlook: Outlook) -> Integers:
    """One step from each of some equal parts of a visit. Its place in the part varies, in case rewards are periodic."""
    count = max(_FEWEST_STEPS, _MOST_POINTS // outlook.rows)
    if count >= tau:
        return np.arange(tau)
    parts = np.arange(count)
    places = (0.5 + (parts - parts.mean()) * (math.sqrt(5) - 1) / 2) % 1
    return ((parts + places) * tau / count).astype(np.int64)


def _settling(
    times: Vector, sums: Vector, starts: Integers, epsilon: float, repeats: tuple[int, int] | None = None
) -> Vector:
    """For each start, the steps after which the path's mean slope stays within ±ε. It is straight between its points.

    With `repeats`, that many last points come again every so many steps, for ever.
    """
    settled = times[starts] + 1
    for sign in (1, -1):
        # A start misses wherever this is higher than it was at the start.
        heights = sign * sums - epsilon * times
        levels, laps, points = heights[starts], np.zeros(len(starts)), times
        if repeats:
            count, period = repeats
            top, drop = heights[-count:].max(), epsilon * period
            laps = np.maximum(0, np.ceil((top - levels) / drop) - 1)
            levels = np.where(laps > 0, np.minimum(levels + laps * drop, np.nextafter(top, -math.inf)), levels)
            heights, points = np.append(heights, heights[-count] - drop), np.append(times, times[-count] + period)
            laps *= period
        misses = len(heights) - np.maximum.accumulate(heights[::-1]).searchsorted(levels, side="right")
        last = np.clip(misses - 1, 0, len(heights) - 2)
        fall = heights[last] - heights[last + 1]
        share = np.divide(heights[last] - levels, fall, out=np.ones(len(last)), where=fall > 0).clip(max=1)
        ends = laps + points[last] + np.maximum(1, np.ceil(share * (points[last + 1] - points[last])))
        settled = np.where(misses > 0, np.maximum(settled, ends), settled)
    return settled - times[starts]
