"""Statistics of t_ret over starts, exact even when the starts do not fit in memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from pmt_ray.mixing.return_times import Batch, is_censored

# A trace shorter than this many times its own estimate holds too few excursions, and cuts off the slow ones.
SHORT_HORIZON_RATIO = 50


@dataclass(frozen=True)
class Summary:
    t_ret: float
    t_ret_median: float
    t_ret_p90: float
    t_ret_max: float
    censored: float
    short_horizon: bool


def summarise(batches: Callable[[], Iterable[Batch]], steps: int) -> Summary:
    """The statistics of t_ret over the starts of a trace of `steps` steps.

    `batches` is called twice, and must give the same each time. The first pass counts values in about √steps bins. The
    second counts single values in the bins that hold a quantile.
    """
    width = math.isqrt(steps) + 1
    coarse = np.zeros(width + 1, np.int64)
    total = largest = censored = 0
    for starts, times in batches():
        coarse += np.bincount(times // width, minlength=len(coarse))
        total += int(times.sum())
        largest = max(largest, int(times.max()))
        censored += int(is_censored(starts, times, steps).sum())
    count = int(coarse.sum())

    positions = np.array([0.5, 0.9]) * (count - 1)
    ranks = np.unique([np.floor(positions), np.ceil(positions)]).astype(np.int64)
    bins = np.searchsorted(coarse.cumsum(), ranks, side="right").tolist()
    fine = {index: np.zeros(width, np.int64) for index in bins}
    for _, times in batches():
        coarse_index, remainder = np.divmod(times, width)
        for index, counts in fine.items():
            counts += np.bincount(remainder[coarse_index == index], minlength=width)
    values = [
        index * width + np.searchsorted(fine[index].cumsum(), rank - coarse[:index].sum(), side="right")
        for rank, index in zip(ranks, bins, strict=True)
    ]
    median, p90 = np.interp(positions, ranks, values).tolist()
    mean = total / count
    return Summary(mean, median, p90, float(largest), censored / count, steps < SHORT_HORIZON_RATIO * mean)
