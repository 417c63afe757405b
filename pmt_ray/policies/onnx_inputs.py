"""Matching an exported graph's inputs to a task's observations."""

from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.errors import InputError
from pmt_ray.policies.actions import bounds_of
from pmt_ray.policies.onnx_actor import Inputs, ObservationInput, StateInput
from pmt_ray.policies.onnx_graph import Port

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_CHANNELS_FIRST, _CHANNELS_LAST = (2, 0, 1), (1, 2, 0)
_STATE_RULE = "For recurrent state, name the input NAME_in and its output NAME_out."


def match_inputs(ports: Sequence[Port], outputs: Collection[str], space: Space) -> Inputs:
    """What to feed each of the graph's inputs: the observation, one of its entries, or a recurrent state."""
    states, others = [], []
    for port in ports:
        if port.name.endswith("_in") and (output := f"{port.name.removesuffix('_in')}_out") in outputs:
            states.append(StateInput(port.name, output, tuple(length or 1 for length in port.shape), port.dtype))
        else:
            others.append(port)
    if not others:
        raise InputError("it has no input for the observation. An input NAME_in with an output NAME_out is its state.")
    if isinstance(space, spaces.Dict):
        return Inputs(tuple(_entry_input(port, space) for port in others), tuple(states))
    if len(others) > 1:
        raise InputError(
            f"it has the inputs {', '.join(map(str, others))}, and the task gives one observation, "
            f"{_described(space)}. Export it with that input alone. {_STATE_RULE}"
        )
    return Inputs((_observation_input(others[0], None, space),), tuple(states))


def _entry_input(port: Port, space: spaces.Dict) -> ObservationInput:
    key = port.name if port.name in space.spaces else port.name.removesuffix(":0")  # TensorFlow adds that.
    if key not in space.spaces:
        entries = ", ".join(f"{name!r} ({_described(part)})" for name, part in space.items())
        raise InputError(
            f"its input {port} is not among the entries of the task's observation, which are {entries}. "
            f"Name each input after its entry. {_STATE_RULE}"
        )
    return _observation_input(port, key, space[key])


def _observation_input(port: Port, key: str | None, space: Space) -> ObservationInput:
    misfit = f"its input is {port}, and the task gives {_described(space)}."
    if not isinstance(space, _ARRAYS):
        raise InputError(f"{misfit} Only arrays, numbers and a Dict of those can be fed. Flatten it with a wrapper.")
    seen = space.shape or ()
    if isinstance(space, spaces.Discrete) and port.shape[-1:] == (space.n,) and int(space.n) > 1:
        states = range(int(space.start), int(space.start) + int(space.n))
        if shape := _batched(port, (len(states),)):
            return ObservationInput(port.name, key, shape, port.dtype, one_hot_of=states)
    layouts: list[tuple[int, ...] | None] = [None, *([_CHANNELS_FIRST, _CHANNELS_LAST] if len(seen) == 3 else [])]
    for axes in layouts:
        if (shape := _batched(port, tuple(seen[axis] for axis in axes) if axes else seen)) is not None:
            if not _can_hold(port.dtype, space):
                raise InputError(f"{misfit} {port.dtype} cannot hold those values. Export it with a float32 input.")
            return ObservationInput(port.name, key, shape, port.dtype, axes)
    if len(port.shape) == len(seen) + 1 and port.shape[1:] == seen:
        raise InputError(f"{misfit} Export it with a batch of one observation, and not of {port.shape[0]}.")
    raise InputError(f"{misfit} Run it on the task that it was trained on, with the same kwargs and wrappers.")


def _batched(port: Port, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """`shape` after as many axes of length one as the input needs, or None if the input cannot take it."""
    whole = (1,) * (len(port.shape) - len(shape)) + shape
    if len(whole) == len(port.shape) and all(it in (None, ours) for it, ours in zip(port.shape, whole, strict=True)):
        return whole
    return None


def _can_hold(dtype: np.dtype, space: Space) -> bool:
    if dtype.kind not in "iub" or np.dtype(space.dtype).kind == "f":
        return dtype.kind == "f"
    low, high = cast(tuple[Any, Any], bounds_of(space))
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least <= int(np.min(low)) and int(np.max(high)) <= most


def _described(space: Space) -> str:
    return f"{space.dtype} of shape {list(space.shape)}" if isinstance(space, spaces.Box) else str(space)
