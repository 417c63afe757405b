"""The spaces that an SB3 agent was trained on, and how a task's own are related to them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.policies.inert_pickle import inert_load
from pmt_ray.policies.sb3_files import SavedModel, reading


class Stack(NamedTuple):
    """What SB3's VecFrameStack does: it joins the latest observations into one."""

    frames: int  # 1 if nothing is stacked
    axes: dict[str | None, int]  # for each part of the observation, the axis that its frames lie along


def saved_space(model: SavedModel, key: str) -> Space:
    with reading(model.path):
        return _space(inert_load(model.pickles()[key]))


def _space(saved: Any) -> Space:
    """The space that an inert one stands for, told by the attributes that `gym`, Gymnasium and subclasses share."""
    state = saved.state
    if "spaces" in state:
        return spaces.Dict([(key, _space(part)) for key, part in state["spaces"].items()])  # A list keeps its order.
    if "low" in state:
        return spaces.Box(state["low"], state["high"], dtype=state["dtype"])
    if "nvec" in state:
        return spaces.MultiDiscrete(state["nvec"], start=state.get("start"))
    if state.get("_shape", state.get("shape")):
        return spaces.MultiBinary(state["n"])
    return spaces.Discrete(state["n"], start=state.get("start", 0))


def parts(whole: Any) -> Mapping[str | None, Any]:
    """The parts of a Dict space or observation, by key. Any other is one part, with the key None."""
    return whole if isinstance(whole, Mapping) else {None: whole}


def same_actions(saved: Space, given: Space) -> bool:
    """Whether two action spaces are the same but for their precision."""
    if isinstance(saved, spaces.Box) and isinstance(given, spaces.Box):
        return saved.shape == given.shape and np.allclose([saved.low, saved.high], [given.low, given.high])
    return _layout(saved) == _layout(given)


def find_stack(saved: Space, given: Space) -> Stack | None:
    """The VecFrameStack, perhaps of one frame, that turns the `given` observations into the `saved` ones."""
    wanted, counts, axes = parts(saved), set(), {}
    if wanted.keys() != parts(given).keys():
        return None
    for key, part in parts(given).items():
        if not (isinstance(part, spaces.Box) and isinstance(wanted[key], spaces.Box)):
            counts.add(int(_layout(part) == _layout(wanted[key])))
            continue
        counts.add(count := wanted[key].low.size // part.low.size)
        shapes = {axis: _repeated(part.low, count, axis).shape for axis in (-1, 0)}
        fitting = [axis for axis, shape in shapes.items() if shape == wanted[key].shape]
        if wanted[key].dtype == np.uint8 and len(part.shape) == 3:  # SB3 moves an image's channels to the front.
            fitting += [axis for axis, shape in shapes.items() if (shape[2], *shape[:2]) == wanted[key].shape]
        if not fitting:
            return None
        axes[key] = fitting[0]
    return Stack(counts.pop(), axes) if len(counts) == 1 and 0 not in counts else None


def bounds_show_a_stack(saved: Space, given: Space, stack: Stack) -> bool | None:
    """Whether the saved bounds are those that VecFrameStack would give, or None if uniform bounds cannot tell.

    VecFrameStack repeats each bound in its place, where other stacks repeat the whole array.
    """
    (count, axes), answers = stack, set()
    for key, axis in axes.items():
        wanted, part = parts(saved)[key], parts(given)[key]
        for theirs, ours in ((wanted.low, part.low), (wanted.high, part.high)):
            repeated = _repeated(ours, count, axis)
            if repeated.shape == theirs.shape and ours.ndim < 3:  # Not an image, whose bounds VecNormalize replaces.
                is_telling = not np.array_equal(repeated, np.concatenate([ours] * count, axis))
                answers.add(np.allclose(repeated, theirs) and (is_telling or None))
    return False not in answers and (True in answers or None)


def _repeated(values: np.ndarray, count: int, axis: int) -> np.ndarray:
    return values if count == 1 else np.repeat(values, count, axis)


def _layout(space: Space) -> tuple[Any, ...]:
    sizes = [np.ravel(getattr(space, name, [])).tolist() for name in ("n", "nvec", "start")]
    return isinstance(space, spaces.Box), space.shape, sizes
