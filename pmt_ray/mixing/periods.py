"""The length of stretch at which periodic rewards join up, as those of a gait or of equal episodes do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from pmt_ray.mixing.batch_means import long_run_variance
from pmt_ray.mixing.rewards import Rewards, read

_ENOUGH_STEPS = 1 << 21


def seamless_length(streams: Sequence[Rewards], are_periodic: Sequence[bool], length: int) -> int:
    """A length from half of `length` up to it that holds whole periods, or `length` if nothing is periodic.

    Such stretches have the most equal totals. Tasks that take turns in rounds stay in step, so a period that is faint
    in each may add up, and their sum is tried too.
    """
    steps = min(*map(len, streams), max(3 * length, _ENOUGH_STEPS))
    if steps < 3 * length:
        return length
    lengths = np.arange(length // 2 + 1, length + 1)
    together, variances = np.zeros(steps), np.zeros(len(lengths))
    for stream, is_periodic in zip(streams, are_periodic, strict=True):
        together += (rewards := read(stream, 0, steps))
        if is_periodic:
            variances += _batch_variances(rewards, lengths)
    if len(streams) > 1 and long_run_variance(together).has_fallen:
        variances += _batch_variances(together, lengths)
    return int(lengths[variances.argmin()]) if variances.any() else length


def _batch_variances(rewards: NDArray[np.float64], lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each length, the variance of the total of that many steps in a row, over the length."""
    path = np.append(0, (rewards - rewards.mean()).cumsum())
    size, squares = next_fast_len(len(path) + int(lengths[-1]), real=True), np.append(0, (path**2).cumsum())
    products = irfft(np.abs(rfft(path, size)) ** 2, size)[lengths]
    return (squares[-1 - lengths] + squares[-1] - squares[lengths] - 2 * products) / (len(path) - lengths) / lengths
