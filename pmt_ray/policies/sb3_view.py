"""An SB3 agent's *view*, which makes a task's observations look as they did in its training.

It has the agent's wrappers, its frozen VecNormalize statistics, its stack of frames, and masks of its actions.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pmt_ray.policies.sb3_files import Statistics
from pmt_ray.policies.sb3_spaces import Stack, parts

Wrappers = list[tuple[Any, dict[str, Any]]]


def wrapped(env: gym.Env, wrappers: Wrappers) -> gym.Env:
    for wrapper, kwargs in wrappers:
        env = wrapper(env, **kwargs)
    return env


@dataclass(frozen=True, eq=False)
class View:
    wrappers: Wrappers
    statistics: Mapping[str | None, Statistics]
    stack: Stack
    has_masks: bool

    @property
    def is_plain(self) -> bool:
        """Whether it adds nothing to its wrappers."""
        return not (self.statistics or self.stack.frames > 1 or self.has_masks)

    def __call__(self, env: gym.Env) -> gym.Env:
        return _Viewed(wrapped(env, self.wrappers), self)


class _Viewed(gym.Wrapper):
    """An environment seen through a view. With masks, an observation is a pair: what the network sees, and the mask."""

    def __init__(self, env: gym.Env, view: View):
        super().__init__(env)
        self._view, self._frames = view, dict[str | None, list[np.ndarray]]()
        seen = _whole({key: self._space_of(key, part) for key, part in parts(env.observation_space).items()})
        seen = spaces.Dict(seen) if isinstance(seen, dict) else seen
        masks = spaces.Sequence(spaces.Discrete(2), stack=True)
        self.observation_space = spaces.Tuple((seen, masks)) if view.has_masks else seen

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._frames.clear()
        return self._seen(observation, has_ended=False), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._seen(observation, terminated or truncated), reward, terminated, truncated, info

    def _seen(self, observation: Any, has_ended: bool) -> Any:
        given = parts(observation)
        seen = _whole({key: self._part(key, given[key]) for key in parts(self.env.observation_space)})
        if not self._view.has_masks:
            return seen
        # SB3 never asks for the mask of an episode's last state.
        return seen, np.array([] if has_ended else self.env.get_wrapper_attr("action_masks")(), bool).ravel()

    def _part(self, key: str | None, values: Any) -> Any:
        count, axes = self._view.stack
        if count == 1:
            return self._normalised(key, values)
        # The shape of the statistics tells whether VecNormalize lay under the stack or over it.
        is_under = key in self._view.statistics and self._view.statistics[key][0].shape == np.shape(values)
        frame = (
            self._normalised(key, values)
            if is_under
            else np.array(values, parts(self.env.observation_space)[key].dtype)
        )
        self._frames[key] = [*self._frames.get(key, [np.zeros_like(frame)] * count)[1:], frame]
        stacked = np.concatenate(self._frames[key], axes[key])
        return stacked if is_under else self._normalised(key, stacked)

    def _normalised(self, key: str | None, values: Any) -> Any:
        if key not in self._view.statistics:
            return values
        mean, std, clip = self._view.statistics[key]
        return np.clip((values - mean) / std, -clip, clip).astype(np.float32)

    def _space_of(self, key: str | None, space: Any) -> Any:
        count, axes = self._view.stack
        if count > 1:
            low, high = (np.concatenate([bound] * count, axes[key]) for bound in (space.low, space.high))
            space = spaces.Box(np.minimum(low, 0), np.maximum(high, 0), dtype=space.dtype)
        return spaces.Box(-np.inf, np.inf, space.shape) if key in self._view.statistics else space


def _whole(by_key: dict[str | None, Any]) -> Any:
    """The space or observation that has these `parts`."""
    return by_key.get(None, by_key)
