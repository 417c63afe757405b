"""Which axis of an array is time, in memory or in a .npy file."""

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError

_USUAL_ENVIRONMENTS = 64  # and more are as likely to be episodes
_FEWEST_TO_COUNT, _HEAD = 10, 100


def trace_rows(array: NDArray, notes: list[str]) -> NDArray:
    """A view with a row for each trace."""
    if array.ndim not in (1, 2):
        raise InputError(
            f"its shape is {array.shape}. Give the shape (steps,), or (steps, environments) for several. "
            "Flattening or averaging several environments would give a wrong t_ret."
        )
    if array.ndim == 1 or min(array.shape) <= 1:
        return array.reshape(1, array.size)
    if array.shape[0] == array.shape[1]:
        raise InputError(
            f"its shape is {array.shape}, so it is not clear which axis is time. Give each environment a file of its "
            "own, or in Python an item of a list: list(array.T) if the environments are columns."
        )
    rows = array.T if array.shape[0] > array.shape[1] else array
    count, length = rows.shape
    notes.append(f"The shape {array.shape} was read as {count:,} traces of {length:,} values: the longer axis is time.")
    if count > _USUAL_ENVIRONMENTS:
        notes.append(
            f"Mind that {count:,} environments are unusually many. If time is the shorter axis, or the rows are "
            "episodes, join the rewards of each environment into one trace."
        )
    elif length >= _FEWEST_TO_COUNT:
        _refuse_counter(np.asarray(rows[:, :_HEAD], float))
    return rows


def _refuse_counter(heads: NDArray[np.float64]) -> None:
    """Refuse traces of which only some count up evenly. They are a table's columns, which have lost their names."""
    with np.errstate(all="ignore"):  # infinities are refused later
        rises = np.diff(heads)
    counts = (rises == rises[:, :1]).all(axis=1) & (rises[:, 0] >= 1)
    if counts.any() and not counts.all():
        raise InputError(
            f"trace {counts.argmax()} (from 0) counts up evenly, so this is a table with a step counter, and not a "
            "trace for each environment. Give only the rewards."
        )
