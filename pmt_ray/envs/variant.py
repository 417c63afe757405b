"""A *variant* is what a task's `physics`, `wrappers`, `reset_options` and `signal` make of its environment."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from pmt_ray.envs.physics import ChangedPhysics
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.envs.signals import REWARD, PaysSignal
from pmt_ray.errors import InputError


@dataclass(frozen=True)
class Wrapping:
    """One of a task's `wrappers`, with the class or function that its name means."""

    name: str
    make: Callable[..., Any]
    kwargs: dict[str, Any]

    def around(self, env: gym.Env) -> gym.Env:
        try:
            wrapped = self.make(env, **copy.deepcopy(self.kwargs))  # Instances must share no state.
        except Exception as error:  # The user's wrapper may raise anything.
            raise InputError(
                f"wrappers: {self.name} could not be made: {type(error).__name__}: {error}. It is called with the "
                "environment and its kwargs."
            ) from error
        if not isinstance(wrapped, gym.Env):
            raise InputError(
                f"wrappers: {self.name} gives an object of type {type(wrapped).__name__}, which is not a "
                "gymnasium.Env. Name a subclass of gymnasium.Wrapper, or a function that returns the wrapped one."
            )
        return wrapped


@dataclass(frozen=True)
class Variant:
    physics: dict[str, float] = field(default_factory=dict)  # without the factors that are 1
    wrappers: tuple[Wrapping, ...] = ()
    reset_options: dict[str, Any] = field(default_factory=dict)
    signal: str = REWARD

    @property
    def has_layers(self) -> bool:
        """Whether it must see each step or reset, so that no fast path may be taken."""
        return bool(self.wrappers or self.reset_options or self.signal != REWARD)

    def of(self, env: gym.Env) -> gym.Env:
        """`env` with this variant's changes."""
        env = ChangedPhysics(env, self.physics) if self.physics else env
        if self.wrappers:
            # Here too, for a wrapper that resets by itself or does not hand its options on.
            env = _WithOptions(env, self.reset_options) if self.reset_options else env
            env = Wrapped(env, self.wrappers)
        env = _WithOptions(env, self.reset_options) if self.reset_options else env
        return env if self.signal == REWARD else PaysSignal(env, self.signal)


class Wrapped(gym.Wrapper):
    """`env` under a task's wrappers. As a layer, it keeps even an environment changed in place off the fast paths."""

    def __init__(self, env: gym.Env, wrappings: Iterable[Wrapping]):
        # A wrapper may drop a reset's info, and an Atari game's lives would then pass for whole games.
        self._noted: dict[str, float] = {}
        env = _NotesReturn(env, self._noted) if hasattr(env.unwrapped, "ale") else env
        for wrapping in wrappings:
            env = wrapping.around(env)
        super().__init__(env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._noted.clear()
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, (info or {}) | self._noted


class _NotesReturn(gym.Wrapper):
    """Copies a reset's whole return into `noted`, where no wrapper above it can drop it."""

    def __init__(self, env: gym.Env, noted: dict[str, float]):
        super().__init__(env)
        self._noted = noted

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if WHOLE_RETURN in info:
            self._noted.setdefault(WHOLE_RETURN, info[WHOLE_RETURN])
        return observation, info


class _WithOptions(gym.Wrapper):
    def __init__(self, env: gym.Env, options: dict[str, Any]):
        super().__init__(env)
        self._options = options

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=copy.deepcopy(self._options) if options is None else options)
