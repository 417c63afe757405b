"""Holding actions to their space, as Stable-Baselines3 does, and stopping at NaN, which would pass for an action."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.policies.protocol import Player

_GAVE_NAN = "gave NaN in place of an action. Its training may have diverged, or the task's observations may hold NaN."
# The last layers of SB3's and RLlib's actors.
_HEADS = ("action_net", "q_net", "quantile_net", "mu", "pi", "af")


class BadAction(Exception):
    """A policy gave NaN. The message is the rest of a sentence that begins with the policy's name."""

    def __init__(self) -> None:
        super().__init__(_GAVE_NAN)


def fitted(actions: Any, space: Space | None, on_stray: Callable[[Any], object] = lambda action: None) -> Any:
    """A batch of actions, clipped wherever their space is a Box. It is `actions` itself if that changes nothing.

    A *stray* action lies outside the space and cannot be clipped. It is reported to `on_stray` and passed on as it is,
    because the space may be at fault.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        try:
            whole = [_fitted_parts(action, space, on_stray) for action in actions]
        except (TypeError, ValueError, LookupError):  # An action lacks the space's parts.
            on_stray(next((action for action in actions if not _has_parts(action, space)), actions[0]))
            raise
        return actions if all(new is old for new, old in zip(whole, actions, strict=True)) else whole
    if not (bounds := bounds_of(space)):
        return actions
    low, high = map(np.ravel, bounds)
    try:
        values = np.array([_array(action).ravel() for action in actions], np.float64).reshape(-1, len(low))
    except (TypeError, ValueError):
        values = np.empty((0, len(low)))
    if len(values) != len(actions):
        on_stray(actions[0])
        return actions
    inside = (low <= values) & (values <= high)
    if not isinstance(space, spaces.Box):
        inside &= values == values.round()
    if inside.all():
        return actions
    if np.isnan(values).any():
        raise BadAction
    if not isinstance(space, spaces.Box):
        on_stray(actions[inside.all(axis=1).argmin()])
        return actions
    return [_like(action, row) for action, row in zip(actions, values.clip(low, high), strict=True)]


def plain_action(action: Any) -> Any:
    """The action with no torch tensor in it. A scalar is a Python number, which an environment may use as a key."""
    action = action.detach().cpu().numpy() if hasattr(action, "detach") else action
    return action.item() if isinstance(action, np.ndarray) and action.ndim == 0 else action


def bounds_of(space: Space | None) -> tuple[Any, Any] | None:
    """The least and the greatest value of each entry, or None for a space that is not an array of numbers."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, int(space.start) + int(space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, np.add(space.start, space.nvec) - 1
    return (np.zeros(space.shape), np.ones(space.shape)) if isinstance(space, spaces.MultiBinary) else None


def stray_actions(player: Player) -> list[str]:
    """The end of a sentence about the player's latest stray action. The list is empty if it has given none."""
    return [
        f"the action {action!r}, which does not fit {player.task.action_space}. It was passed on as it is: "
        "mend the policy, or the task's action space."
        for action in getattr(player.policy, "strays", ())
    ]


def can_be_clipped(space: Space) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(can_be_clipped, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(space, spaces.Box) and bool(np.isfinite([space.low, space.high]).any())


def stop_at_nan(network: Any) -> None:
    """Make a torch network raise `BadAction` if its outputs hold NaN, which choosing the largest would hide."""
    for name, layer in network.named_modules():
        if name.rpartition(".")[2] in _HEADS:
            layer.register_forward_hook(_check_output)


def _check_output(layer: Any, inputs: Any, output: Any) -> None:
    if hasattr(output, "isnan") and output.isnan().any():
        raise BadAction


def _fitted_parts(action: Any, space: spaces.Dict | spaces.Tuple, on_stray: Callable[[Any], object]) -> Any:
    if isinstance(space, spaces.Dict):
        parts = {key: fitted([action[key]], space.get(key), on_stray)[0] for key in action}
        return action if all(parts[key] is action[key] for key in parts) else parts
    listed = list(action)
    new = tuple(fitted([part], own, on_stray)[0] for part, own in zip(listed, space, strict=True))
    return action if all(ours is theirs for ours, theirs in zip(new, listed, strict=True)) else new


def _has_parts(action: Any, space: spaces.Dict | spaces.Tuple) -> bool:
    if isinstance(space, spaces.Dict):
        return isinstance(action, Mapping)
    return isinstance(action, tuple | list) and len(action) == len(space)


def _array(action: Any) -> np.ndarray:
    """The action as a NumPy array, even if it is a torch tensor on a GPU."""
    return np.asarray(action.detach().cpu() if hasattr(action, "detach") else action)


def _like(action: Any, values: np.ndarray) -> Any:
    """`values` in the action's shape and precision. One that needed no clipping stays as it is, whatever its batch."""
    given = _array(action)
    if np.array_equal(given.ravel(), values):
        return action
    return values.reshape(given.shape).astype(given.dtype if given.dtype.kind == "f" else np.float64)[()]
