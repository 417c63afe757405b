"""The *signal* is what a step pays: the environment's reward or, with `signal: info:KEY`, that entry of its `info`."""

import math
import numbers
import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from pmt_ray.envs.interface import BadInterface, name_of
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.errors import suggest

REWARD = "reward"
_INFO = "info:"
# A tuple, with the usual types first, because it is tried at each step.
_NUMBERS = (float, int, np.bool_, numbers.Real)


def parse_signal(value: Any) -> str:
    """The signal in its usual spelling, "reward" or "info:KEY"."""
    if isinstance(value, Mapping) and list(value) == ["info"] and isinstance(value["info"], str):
        value = _INFO + value["info"]  # YAML makes a mapping of it, if there is a space after the colon.
    text = value.strip() if isinstance(value, str) else ""
    if text.lower() == REWARD:
        return REWARD
    if found := re.fullmatch(r"info\s*:\s*(.+)", text, re.IGNORECASE):
        return _INFO + found[1]
    example = text if text.isidentifier() and text != "info" else "success"
    raise ValueError(f"{reprlib.repr(value)} is not a signal. Write reward, or info:KEY, such as info:{example}.")


class PaysSignal(gym.Wrapper):
    """Pays an entry of `info` in place of the reward. It refuses a step without it, as no value is safe to assume."""

    def __init__(self, env: gym.Env, signal: str):
        super().__init__(env)
        self._key, self._has_been_given, self._return = signal.removeprefix(_INFO), False, 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        score = (info or {}).get(WHOLE_RETURN)
        if score is None:
            self._return = 0.0
        elif not math.isnan(score):  # A game has ended, and not only one of its lives.
            info, self._return = info | {WHOLE_RETURN: self._return}, 0.0
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        if not info or self._key not in info:
            raise BadInterface(self._why_missing(info or {}))
        paid, self._has_been_given = self._as_number(info[self._key]), True
        self._return += paid
        return observation, paid, terminated, truncated, info

    def _as_number(self, value: Any) -> float:
        if isinstance(value, _NUMBERS):
            return float(value)
        with suppress(TypeError, ValueError):
            if (array := np.asarray(value)).size == 1 and array.dtype.kind in "biuf":
                return float(array.item())
        raise BadInterface(
            f"signal: info[{self._key!r}] of {name_of(self)} is {reprlib.repr(value)}, which is not one number. Choose "
            "another entry, or give the task a wrapper that makes a number of this one."
        )

    def _why_missing(self, info: Mapping[Any, Any]) -> str:
        fill = f"give the task a wrapper that fills it in at the others, as with info.setdefault({self._key!r}, 0)"
        if self._has_been_given:
            return f"signal: the info of {name_of(self)} has {self._key!r} at only some steps. To measure it, {fill}."
        keys = [key for key in info if isinstance(key, str)]
        hint = suggest(self._key, keys)
        present = f"It has {', '.join(map(repr, keys))}." if keys else "It is empty."
        return (
            f"signal: the info of {name_of(self)} has no {self._key!r} after a step. {present} "
            f"{hint + ' ' if hint.endswith('?') else ''}"
            f"If the entry comes at only some steps, such as an episode's last, {fill}."
        )
