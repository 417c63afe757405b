"""Finding the output of an exported graph that gives the action, from the values of a trial run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.policies.onnx_actor import Reading
from pmt_ray.policies.onnx_graph import Port

_ACTION_NAMES = ("action", "actions")
_SCORE_NAMES = ("logits", "probabilities", "probs", "q_values")


def match_output(outputs: Mapping[str, Any], space: Space, is_sampled: bool) -> tuple[str, Reading]:
    """The name of the output, and how to read it."""
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise InputError(f"one output cannot be an action in {space}. Load it through python:MODULE:FACTORY.")
    arrays = {name: it for name, it in outputs.items() if isinstance(it, np.ndarray) and it.dtype.kind in "fiub"}
    # A name overrules a shape: if the action has the wrong one, a value that happens to fit must not take its place.
    named = {name: array for name, array in arrays.items() if _plain(name) in (*_ACTION_NAMES, *_SCORE_NAMES)}
    eligible = named or arrays
    actions = [name for name, array in eligible.items() if _is_an_action(name, array, space)]
    scores = [name for name, array in eligible.items() if _are_scores(array, space)]
    if not actions and not scores:
        raise InputError(
            f"it gives {_listed(eligible) or 'no numbers'}, and the task takes {_wanted(space)}. "
            "Run it on the task that it was trained on, or export it with that output."
        )
    if is_sampled and not scores:
        fix = ", or export its logits" if isinstance(space, spaces.Discrete) else ""
        raise InputError(
            f"its output {actions[0]!r} is the action itself, so it cannot be sampled. Remove actions{fix}."
        )
    fitting = scores if is_sampled else (actions or scores) if named else actions + scores
    # Among other outputs, one float may as well be the value of a policy for another task.
    is_doubtful = not named and len(arrays) > 1 and isinstance(space, spaces.Box) and not _long_axes(space.shape)
    if len(fitting) > 1 or is_doubtful:
        names = "action, or logits" if scores else "action"
        raise InputError(
            f"it is not clear which of its outputs {_listed(eligible)} gives {_wanted(space)}. Export it with just "
            f"one of them named {names}. In torch, output_names=['action'] names the first."
        )
    (name,) = fitting
    if name in actions:
        _check_whole(name, arrays[name], space)
        return name, "action"
    if not is_sampled:
        return name, "largest"
    return name, "probabilities" if _are_probabilities(name, arrays[name]) else "logits"


def _is_an_action(name: str, array: NDArray, space: Space) -> bool:
    if _plain(name) in _SCORE_NAMES or _long_axes(array.shape) != _long_axes(space.shape or ()):
        return False
    # A lone float could as well be a state's value as a discrete action.
    return _plain(name) in _ACTION_NAMES or (array.dtype.kind == "f") == (np.dtype(space.dtype).kind == "f")


def _are_scores(array: NDArray, space: Space) -> bool:
    return isinstance(space, spaces.Discrete) and array.dtype.kind == "f" and _long_axes(array.shape) == [space.n]


def _are_probabilities(name: str, scores: NDArray) -> bool:
    if _plain(name) in _SCORE_NAMES:
        return _plain(name).startswith("prob")
    return bool(scores.min() >= 0 and abs(scores.sum(dtype=np.float64) - 1) < 16 * np.finfo(scores.dtype).eps)


def _check_whole(name: str, action: NDArray, space: Space) -> None:
    if np.dtype(space.dtype).kind != "f" and (action.astype(np.float64) % 1 > 0).any():
        raise InputError(
            f"its output {name!r} gave {action.ravel().tolist()}, and the task takes whole numbers, in {space}. "
            "Run it on the task that it was trained on."
        )


def _wanted(space: Space) -> str:
    if isinstance(space, spaces.Discrete):
        return f"one of {space.n} actions, as one integer or as {space.n} logits, probabilities or Q-values"
    return f"{space.dtype} actions of shape {list(space.shape or ())}"


def _listed(arrays: Mapping[str, NDArray]) -> str:
    return ", ".join(str(Port(name, array.shape, array.dtype)) for name, array in arrays.items())


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def _plain(name: str) -> str:
    return name.lower().removesuffix(":0")
