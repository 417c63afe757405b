"""Measuring a task's own rewards and returns under a policy's wrappers, which may clip rewards or split episodes."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from pmt_ray.envs.interface import as_number, copied

# In the info of a reset: the raw return of the episode that it closed, or NaN if only a part, such as a life, ended.
WHOLE_RETURN = "whole_return"

Wrap = Callable[[gym.Env], gym.Env]


class Scored(gym.Wrapper):
    """`wrap(env)`, paying what `env` itself paid during each step: its sign if `clip`, times `scale`."""

    def __init__(self, env: gym.Env, wrap: Wrap | None, clip: bool, scale: float):
        self._meter, self._wrap, self._clip, self._scale = _Meter(env), wrap or (lambda bare: bare), clip, scale
        super().__init__(self._wrap(self._meter))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # A wrapper may keep state past a reset, or skip the reset as SB3's EpisodicLifeEnv does.
            self.env = self._wrap(self._meter)
        self._meter.closed_returns.clear()
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {WHOLE_RETURN: next(iter(self._meter.closed_returns), math.nan)} | info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._meter.reward = 0.0
        observation, _, terminated, truncated, info = self.env.step(action)
        reward = float(np.sign(self._meter.reward)) if self._clip else self._meter.reward
        return observation, self._scale * reward, terminated, truncated, info


class _Meter(gym.Wrapper):
    """Adds up what the environment pays. It hands on copies of observations, as a wrapper above may keep them."""

    def __init__(self, env: gym.Env):
        super().__init__(env)
        self.reward = self._return = 0.0
        self.closed_returns: list[float] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.closed_returns.append(self._return)
        self._return = 0.0
        observation, info = self.env.reset(seed=seed, options=options)
        return copied(observation), info

    def step(self, action: Any) -> Any:
        observation, paid, terminated, truncated, info = self.env.step(action)
        reward = as_number(paid)
        self.reward += reward
        self._return += reward
        return copied(observation), reward, terminated, truncated, info
