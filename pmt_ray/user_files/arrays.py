"""Traces from what is in memory: arrays or lists of rewards, or of returns with their episodes' lengths."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.rewards import Rewards, index_doubts
from pmt_ray.user_files.rewards import RewardsOnDisk, naming
from pmt_ray.user_files.shapes import trace_rows

_LONGEST_EPISODE = 10**10
_FEWEST_TO_RISE, _FEWEST_EPISODES = 8, 17
_SCALAR = (float, int, np.generic, str, type(None))
_JOIN = "join them with numpy.concatenate"


def step_arrays(rewards: Any, notes: list[str]) -> list[Rewards]:
    """The traces in an array or a list that has a reward for each step."""
    with naming("rewards"):
        traces = _split(rewards, notes, of_steps=True)
        for series in (one for one in (rewards if is_list(rewards) else [rewards]) if hasattr(one, "iloc")):
            notes += index_doubts(series)
            if series.name == "r":
                notes.append(
                    "Mind that a Monitor log calls an episode's return 'r'. Each value was read as the reward of "
                    "one step. If they are returns, give --lengths too."
                )
    return traces


def episode_arrays(returns: Any, lengths: Any, notes: list[str]) -> list[Episodes]:
    """The traces in an array or a list of returns. `lengths` has the same form, or is one number for all episodes."""
    with naming("rewards"):
        paid = _split(returns, notes, of_steps=False)
    with naming("episode_lengths"):
        if isinstance(lengths, Real):
            lengths = [np.full(len(one), lengths) for one in paid]
        sizes = _split(lengths, [], of_steps=False)
        if len(sizes) != len(paid):
            raise InputError(f"there are {len(sizes):,} trace(s) of lengths and {len(paid):,} of returns. Match them.")
    traces = []
    for at, (totals, steps) in enumerate(zip(paid, sizes, strict=True)):
        with naming("episode_lengths" if len(paid) == 1 else f"trace {at} (from 0)"):
            traces.append(checked_episodes(np.asarray(totals[:], float), np.asarray(steps[:], float), notes))
    return traces


def checked_episodes(
    returns: NDArray, lengths: NDArray, notes: list[str], place: str = "episode {} (from 0)", places: Any = None
) -> Episodes:
    """The episodes, if each has a finite return and a whole length.

    A refusal says where the episode is as the user sees it: `place`, filled in with its entry of `places` or its index.
    """
    if len(returns) != len(lengths):
        raise InputError(f"there are {len(returns):,} returns and {len(lengths):,} lengths. Give each return one.")
    is_whole = (lengths >= 1) & (lengths <= _LONGEST_EPISODE) & (lengths == np.rint(lengths))
    for name, values, is_sound, fix in (
        ("return", returns, np.isfinite(returns), "a finite return"),
        ("length", lengths, is_whole, f"its whole number of steps, from 1 to {_LONGEST_EPISODE:,}"),
    ):
        if not is_sound[at := int(is_sound.argmin())]:
            where = place.format(at if places is None else places[at])
            raise InputError(f"{where} has the {name} {values[at]:.15g}. Give every episode {fix}.")
    if len(lengths) >= _FEWEST_TO_RISE and (np.diff(lengths) > 0).all():
        notes.append(
            "Mind that each length is above the one before, as a running total of steps would be. "
            "Each was read as the length of one episode."
        )
    return Episodes(returns, lengths.astype(np.int64))


def is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)


def _split(values: Any, notes: list[str], of_steps: bool) -> list[Rewards]:
    """The traces in `values`. `of_steps` says that each value belongs to a step, and not to an episode."""
    if getattr(values, "dtype", None) == np.dtype(object) and values.ndim and not np.ma.is_masked(values):
        values = values.tolist()
    if _is_stream(values):
        traces = [values]
    elif is_list(values) and not all(issubclass(kind, _SCALAR) for kind in set(map(type, values))):
        traces = _split_list(values, notes, of_steps)
    else:
        traces = list(trace_rows(_numbers(values), notes))
    for at, trace in enumerate(traces):
        if not len(trace):
            raise InputError(f"item {at} (from 0) is empty. Leave it out." if traces[1:] else "it is empty. Give some.")
    return traces


def _split_list(values: Sequence[Any], notes: list[str], of_steps: bool) -> list[Rewards]:
    if len(values) == 1:
        return _split(values[0] if hasattr(values[0], "__len__") else [float(_numbers(values[0]))], notes, of_steps)
    # There may be an item for every step, and plain ones need no care.
    items = [one if _is_plain(one) else _item(at, one) for at, one in enumerate(values)]
    sizes = set(map(len, items))
    # A vector environment gives an array at each step.
    if sizes == {1} or (of_steps and len(sizes) == 1 and 0 < max(sizes) < len(items)):
        return list(trace_rows(np.array(items, float), notes))
    if any(isinstance(value, Real) for value in values):
        raise InputError("the list holds both numbers and arrays. Give a list of numbers, or an array for each trace.")
    notes.append(f"Each of the list's {len(items):,} items was read as a trace.")
    if of_steps and sizes == {len(items)}:
        notes.append("Mind that there are as many items as values in each. If an item is one step, transpose them.")
    elif of_steps and len(items) >= _FEWEST_EPISODES and len(sizes) > 1:
        notes.append(f"Mind that the items differ in length. If they are one environment's episodes, {_JOIN}.")
    return items


def _is_plain(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "f"


def _item(at: int, value: Any) -> Rewards:
    if _is_stream(value):
        return value
    try:
        array = _numbers(value)
    except InputError as error:
        raise InputError(f"item {at} (from 0): {error}") from None
    if array.ndim > 1 and array.size not in (0, max(array.shape)):
        raise InputError(
            f"item {at} (from 0) has the shape {array.shape}. Give a 1-D array for each trace or, "
            f"if the items are successive rollouts of shape (steps, environments), {_JOIN}."
        )
    return array.reshape(-1)


def _is_stream(value: Any) -> bool:
    """Whether `value` is a trace that must never be read whole. A stored run's has a shape, but no dtype."""
    is_stored = not hasattr(value, "dtype") and len(getattr(value, "shape", ())) == 1
    return is_stored or isinstance(value, RewardsOnDisk | Episodes)


def _numbers(values: Any) -> NDArray:
    if np.ma.is_masked(values):
        raise InputError("some values are masked. Give a list with the values of each trace, and no gaps.")
    if not (is_list(values) or isinstance(values, Real) or hasattr(values, "__array__")):
        raise InputError(
            f"a value of type {type(values).__name__} cannot be read. Give an array, a list of numbers or of arrays, "
            "a DataFrame or a path."
        )
    try:
        array = np.asarray(values.detach() if hasattr(values, "detach") else values)
        if array.dtype == object:
            array = np.array(array.tolist())
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"NumPy cannot make an array of it ({error}). Give real numbers, on the CPU.") from None
    if array.dtype.kind not in "biuf":
        odd = next((f", such as {one!r:.40}" for one in array.ravel().tolist() if not isinstance(one, Real)), "")
        raise InputError(f"it holds values of type {array.dtype}{odd}. Give real numbers only.")
    return array if isinstance(values, np.memmap) else array.astype(np.float64, copy=False)
