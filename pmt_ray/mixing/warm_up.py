"""Where a trace's warm-up ends, or that it never settles.

The trace is seen as the mean reward of equal stretches of time. Its start is cut, again and again, for as long as
what is left clearly changes. If that takes over half of it, it never settles. The evidence is mostly in ranks, because
one large reward near the start of a steady trace must not pass for a warm-up.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.binned import means_of_parts
from pmt_ray.mixing.quantiles import student_quantile

POINTS = 256
FEWEST_SAMPLES = 8
_GROUPS, _FEWEST_GROUPS = 16, 6
_MARGIN = 1.25
_FEWEST_TO_DISAGREE = 4
# Traces agree on a change that is this many times its 95% margin, or if this share of their movement goes one way.
_CLEAR_AGREEMENT, _ONE_WAY = 1.4, 0.9
# An odd episode or two may come first by chance.
_SHORTEST_START = 2.5
# In standard errors. Together they fire on about one steady trace in fifty, if it holds 50 visits.
_CLEAR_START, _CLEAR_TREND, _CLEAR_WANDER = 4.5, 3.7, 2.9
# How many times further from the rest than any part of it a start must lie, for its size alone to tell.
_FAR_OUT = 2.5


def warm_up_of(traces: NDArray[np.float64], samples: int) -> int | None:
    """How many columns to leave out, or None if the rows never settle. Each comes from `samples` steps or episodes."""
    rewards = traces[0] if len(traces) == 1 else traces.mean(axis=0)
    edges, means = means_of_parts(rewards, POINTS)
    cut = 0
    while change := _end_of_change(means[cut:], samples * (1 - cut / len(means))):
        start = edges[cut]
        if _is_only_a_beat(rewards[start:]) or _is_only_luck(traces[:, start:], edges[cut + change] - start):
            break
        cut += change
        if 2 * cut > len(means):
            return None
    # A warm-up that fades goes on after it has sunk into the noise.
    return int(edges[min(round(_MARGIN * cut), len(means) // 2)])


def _is_only_a_beat(rewards: NDArray[np.float64]) -> bool:
    """Whether a seeming change is only the slow beat of equal stretches against a cycle of tasks.

    Under a beat, the rewards' sum strays little further over the whole trace than over a short part of it.
    """
    swings = [np.ptp(np.cumsum(part - part.mean())) for part in np.array_split(rewards, min(_GROUPS, len(rewards)))]
    return bool(np.ptp(np.cumsum(rewards - rewards.mean())) <= 2 * np.median(swings))


def _is_only_luck(traces: NDArray[np.float64], end: int) -> bool:
    """Whether the traces go their own ways, as those of a few long visits do, so that their mean changes by chance."""
    if len(traces) < _FEWEST_TO_DISAGREE:
        return False
    paths = (traces - traces.mean(axis=1, keepdims=True)).cumsum(axis=1)
    # How far each has strayed where their mean has strayed most, and where the change ends.
    places = [int(np.abs(paths.sum(axis=0)).argmax())]
    if end < paths.shape[1]:
        places.append(end - 1)
    for strays in paths.T[places]:
        error = strays.std(ddof=1) / math.sqrt(len(strays))
        by_chance = _CLEAR_AGREEMENT * student_quantile(len(strays) - 1) * error
        # Seeds of a learner may differ widely, but they do not go opposite ways.
        if abs(strays.mean()) > min(by_chance, _ONE_WAY * np.abs(strays).mean()):
            return False
    return True


def _end_of_change(means: NDArray[np.float64], samples: float) -> int:
    """How many of `means` come before the end of a clear change, or 0 if there is none."""
    least = _SHORTEST_START * len(means) / max(1, samples)
    samples = min(samples, len(means))
    ordered = np.sort(means)
    if samples < FEWEST_SAMPLES or ordered[0] == ordered[-1]:
        return 0
    groups = min(_GROUPS, max(_FEWEST_GROUPS, int(samples // 2)))
    ranks = (np.searchsorted(ordered, means) + np.searchsorted(ordered, means, side="right")) / (2 * len(means))
    # Logistic scores, of variance 1, give the highest and lowest ranks more weight.
    scores = np.log(ranks / (1 - ranks)) * math.sqrt(3) / math.pi
    scaled = (means - ordered[len(means) // 2]) / (ordered[-1] - ordered[0])  # about the median
    return (
        _odd_start(scaled, scores, least)
        or _trend(ranks, groups)
        or (len(means) if _odd_start(scaled[::-1], scores[::-1], least) else 0)
    )


def _odd_start(means: NDArray[np.float64], scores: NDArray[np.float64], least: float) -> int:
    """The cut that leaves the surest mean (White's MSER), if what it cuts is clearly unlike the rest."""
    left = np.arange(len(means), 0, -1)
    sums, squares = means[::-1].cumsum()[::-1], (means * means)[::-1].cumsum()[::-1]
    # The small constant settles a tie, as between stretches of equal rewards, for the earliest cut.
    errors = (squares - sums * sums / left + 1e-12) / left**2
    if (cut := int(errors[: len(means) // 2 + 2].argmin())) < least:
        return 0
    rest = len(means) - cut
    first = max(1, min(cut // 4, rest // 16))
    level = scores[cut:].sum() / rest
    gap = scores[:cut].sum() / cut - level
    # A warm-up is at its worst when it begins. A burst that comes later is a rare event.
    if (scores[:first].sum() / first - level) * gap < gap * gap / 2:
        return 0
    if abs(means[:first].sum() / first) > _FAR_OUT * np.abs(_running_means(means[cut:], first)).max():
        return cut

    width = max(1, min(cut, rest // 6))
    centred = scores[cut:] - level
    windows, spread = _running_means(centred, width), centred @ centred / rest
    memory = max(1, width * (windows @ windows) / len(windows) / spread) if spread > 1e-12 else 1
    return cut if abs(gap) > _CLEAR_START * math.sqrt(memory * (1 / cut + 1 / rest)) else 0


def _trend(ranks: NDArray[np.float64], groups: int) -> int:
    """Where the best-fitting jump or ramp ends. The groups' scatter about it is the yardstick, as they are long."""
    edges, levels = means_of_parts(ranks, groups)
    # A burst or two among equal rewards may lie at an end by chance.
    if np.count_nonzero(np.abs(levels - np.sort(levels)[groups // 2]) > 1e-9) <= groups // 4:
        return 0
    levels -= levels.mean()
    size = math.sqrt(levels @ levels)
    shapes, ends = _shapes(groups)
    fits = np.abs(shapes @ levels) / size
    if fits.max() > math.tanh(_CLEAR_TREND / math.sqrt(groups - 3)):  # Fisher's transformation of a correlation
        return int(edges[ends[fits.argmax()]])
    # A rise and a fall fit no shape, but leave neighbours alike (von Neumann's ratio).
    likeness = 1 - np.sum(np.diff(levels) ** 2) / size**2 / 2
    return len(ranks) if likeness > _CLEAR_WANDER / math.sqrt(groups) else 0


@cache
def _shapes(groups: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Jumps, and ramps that level off, each with the group from which it is level."""
    order = np.arange(groups)
    jumps, ramps = np.arange(2, groups - 1), np.arange(3, groups)
    shapes = np.vstack([order >= jumps[:, None], np.minimum(order, ramps[:, None])]).astype(float)
    shapes -= shapes.mean(axis=1, keepdims=True)
    return shapes / np.linalg.norm(shapes, axis=1, keepdims=True), np.append(jumps, ramps)


def _running_means(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    return np.convolve(values, np.full(width, 1 / width), mode="valid")
