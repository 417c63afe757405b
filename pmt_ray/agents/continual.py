"""The measures of a learner whose task changes, and when to take them. `reinforce` and `learner` studies share these.

A *score* is a frozen policy's reward rate on one task or, where that cannot tell policies apart, its mean return.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


def checkpoint_steps(
    tasks: NDArray[np.int32], ends: Sequence[int] | NDArray[np.int64], steps: int, count: int
) -> list[int]:
    """Up to `count` rising steps at which to measure a learner, of which the last is `steps`.

    `tasks` has the task of each visit, and `ends` the steps before `steps` at which visits are known to end.

    If there are enough visits, the checkpoints are at their ends, and are shared out among the tasks, because even
    spacing could meet only one task of a cycle. Otherwise they are nearly even, and every end of a visit is among them.
    """
    even = np.linspace(0, steps, count + 1).round().astype(int)
    visits = len(ends) + 1
    if visits == 1 or visits < count:
        place = count
        for visit in reversed(range(len(ends))):
            # The ends of short visits may round alike. Each takes a place, and leaves one for every end before it.
            place = max(visit + 1, min(round(int(ends[visit]) * count / steps), place - 1))
            even[place] = ends[visit]
        return sorted(set(even.tolist()) - {0})
    had, marks = Counter([tasks[visits - 1]]), []
    for first, beyond in pairwise(np.linspace(0, visits, count + 1).round().astype(int)[:-1].tolist()):
        latest = range(beyond - 1, max(first, beyond - 1000) - 1, -1)
        had[tasks[chosen := min(latest, key=lambda visit: had[tasks[visit]])]] += 1
        marks.append(int(ends[chosen]))
    return [*marks, steps]


def myopic_gap(scores: Mapping[int, NDArray[np.float64]], current: Sequence[int]) -> float:
    """The mean over tasks of: a task's mean score at the checkpoints in its own visits, less its mean at all of them.

    `scores[task]` has an entry for each checkpoint but the untrained one, and `current` has the task of each. NaN if
    all fall in one task, where the gap would be 0 however myopic the learner is.
    """
    tasks = np.array(current)
    gaps = [scores[task][tasks == task].mean() - scores[task].mean() for task in sorted(set(current))]
    return float(np.mean(gaps)) if len(gaps) > 1 else math.nan


def forgetting(after_last_visit: Mapping[int, float], final: Mapping[int, float] | NDArray[np.float64]) -> float:
    """The mean fall in a task's score from the end of its last visit to the end of training.

    `after_last_visit` has each task that was visited, but for the one in which training ended.
    """
    return _mean_excess(after_last_visit, final)


def forward_transfer(
    before_first_visit: Mapping[int, float], untrained: Mapping[int, float] | NDArray[np.float64]
) -> float:
    """The mean rise in a task's score from the start of training to the start of its first visit.

    `before_first_visit` has each task that was visited, but for the one in which training began.
    """
    return _mean_excess(before_first_visit, untrained)


def _mean_excess(scores: Mapping[int, float], others: Mapping[int, float] | NDArray[np.float64]) -> float:
    return float(np.mean([score - others[task] for task, score in scores.items()])) if scores else math.nan
