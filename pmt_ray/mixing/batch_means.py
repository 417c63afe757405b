"""The long-run variance σ² of a reward stream, from overlapping batch means, in fixed memory.

Let V(b) be b times the variance of the means of b steps in a row. It tends to σ², but only once b is well past the
stream's memory, which may be thousands of steps. So b doubles until no longer batch changes V by more than chance
would. What bias is left falls like 1/b, and 2V(2b) − V(b) takes it away.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.rewards import CHUNK_STEPS, Rewards, chunks, read, sums_of

MOST_SUMS = 1 << 18
_FEWEST_BATCHES = 6
# In standard errors: a change of V that chance cannot explain, and one that is doubtful if it directly follows.
_CLEAR_CHANGE, _DOUBTFUL_CHANGE = 4.5, 2.5
_SMALL_CHANGE = 0.15
_MOST_CAUTION, _LONG_BATCHES = 1.5, 16


@dataclass(frozen=True)
class LongRunVariance:
    """An estimate of σ², as `value`, with what an interval needs to know of its error."""

    value: float
    # The estimate scatters about σ² as a chi-square variable does about its mean.
    degrees_of_freedom: float
    stretches: float  # about how many independent parts the stream holds
    skewness: float  # of the stream's mean
    # For an interval. A correction downwards may be chance, and a rise at long batches may be a faint, slow change.
    cautious: float
    batch: int = 1  # the steps from which V has settled
    shortfall: float = 0.0  # from there on, V(b) is σ² less this over b
    has_fallen: bool = False  # whether V was far higher in shorter batches, as where rewards are periodic


def long_run_variance(rewards: Rewards) -> LongRunVariance:
    """The σ² of `rewards`, for one step. It is exactly 0 for constant rewards."""
    stride = math.ceil(len(rewards) / MOST_SUMS)
    path = _centred_path(rewards, stride)
    count, scale = len(path) - 1, float(np.abs(path).max())
    if scale == 0:
        return LongRunVariance(0.0, float(count), float(count), 0.0, 0.0)
    path /= scale  # so that squares neither overflow nor vanish
    lengths = 2 ** np.arange(max(1, (count // _FEWEST_BATCHES).bit_length()))
    ladder = np.array([_batch_variance(path, length) for length in [*lengths, 2 * lengths[-1]]])
    shorter, longer, batches = ladder[:-1], ladder[1:], count / lengths

    rung = _first_settled(shorter, longer, batches)
    # Where rewards cancel, as in a cycle, the correction alone could go below zero.
    corrected = float(max(2 * longer[rung] - shorter[rung], shorter[rung] / 4))
    # A few rare, large rewards tell less than their many batches suggest.
    squares = (path[lengths[rung] :] - path[: -lengths[rung]]) ** 2
    usual = float(squares.mean())
    for_each_batch = 1 / max(8 / 3, (_mean_square(squares) / usual / usual - 1) / 2) if usual else 0
    freedom = max(1.0, float(for_each_batch * batches[rung]))
    # Skew shows best in the shortest batches that hold most of σ². Longer ones are fewer, and average it away.
    half = int(np.argmax(shorter >= min(corrected / 2, shorter.max())))
    stretches = max(1.0, float(batches[half] * shorter[half] / corrected)) if corrected else float(count)
    skewness = _skewness(path[lengths[half] :] - path[: -lengths[half]]) / math.sqrt(stretches)
    longest = shorter[rung + 1 :][batches[rung + 1 :] >= _LONG_BATCHES][-1:]
    cautious = float(max(corrected, min(shorter[rung], _MOST_CAUTION * corrected), *longest))
    for_a_step = scale * scale / stride
    batch = int(lengths[rung]) * stride
    return LongRunVariance(
        value=corrected * for_a_step,
        degrees_of_freedom=freedom,
        stretches=stretches,
        skewness=skewness,
        cautious=cautious * for_a_step,
        batch=batch,
        shortfall=2 * batch * float(longer[rung] - shorter[rung]) * for_a_step,
        has_fallen=bool(shorter[rung] < shorter[: rung + 1].max() / 2),
    )


def _skewness(deviations: NDArray[np.float64]) -> float:
    scale = _mean_square(deviations) ** 1.5
    return float(np.einsum("i,i,i", deviations, deviations, deviations)) / len(deviations) / scale if scale else 0.0


def _first_settled(shorter: NDArray[np.float64], longer: NDArray[np.float64], batches: NDArray[np.float64]) -> int:
    """The first rung of the ladder of batch lengths from which V has settled, or else the last."""
    # Were batches independent, V(2b)/V(b) would be 1, with a variance of 2/3 over their number.
    change = np.abs(longer - shorter) / np.maximum(shorter, np.finfo(np.float64).tiny ** 0.5)
    error = np.sqrt(2 / 3 / batches)
    # A small change that about halves from rung to rung is the 1/b bias, which longer batches would swap for noise.
    correctable = (change < _SMALL_CHANGE) & (change < 0.7 * np.append(0, change[:-1]))
    settled = correctable | (change <= _DOUBTFUL_CHANGE * error)
    last_clear = max(np.flatnonzero(change > _CLEAR_CHANGE * error), default=0)
    return next((rung for rung in range(last_clear, len(batches)) if settled[rung]), len(batches) - 1)


def _centred_path(rewards: Rewards, stride: int) -> NDArray[np.float64]:
    """The prefix sums of the rewards less their mean, at every `stride` steps and at the end."""
    # Taking the first reward away is exact for constant rewards, and keeps a large offset out of the sums.
    first = read(rewards, 0, 1)[0]
    sums = [sums_of(chunk - first, stride) for _, chunk in chunks(rewards, stride * math.ceil(CHUNK_STEPS / stride))]
    path = np.concatenate([[0.0], *sums]).cumsum()
    steps = np.minimum(np.arange(0, len(path) * stride, stride, dtype=float), len(rewards))
    return path - steps * (path[-1] / len(rewards))


def _batch_variance(path: NDArray[np.float64], length: int) -> float:
    """V(`length`), from every overlapping batch. `path` has the prefix sums of the centred rewards."""
    count = len(path) - 1
    if length >= count:
        return 0.0
    # The last factor makes up for measuring from the trace's own mean.
    return _mean_square(path[length:] - path[:-length]) / length * count / (count - length)


def _mean_square(values: NDArray[np.float64]) -> float:
    # Not through BLAS, whose rounding depends on its threads.
    return float(np.einsum("i,i", values, values)) / len(values)
