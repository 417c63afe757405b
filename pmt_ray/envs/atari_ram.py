"""An Atari game as the bundled agents see it: the console's RAM, and how it changed in the last step."""

import gymnasium as gym
import numba
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.atari import AtariGame
from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, LARGEST_CHANGE, RAM_BYTES, ram_and_changes


class RamAtari(AtariGame):
    def __init__(self, env: gym.Env, sticky: float, clip: bool, scale: float):
        super().__init__(env, sticky, clip, scale)
        self.observation_space = ram_and_changes()
        self._ram, self._before = np.zeros((2, RAM_BYTES), np.uint8)

    def _first_observation(self) -> NDArray:
        self._ale.getRAM(self._before)
        return self._next_observation()

    def _next_observation(self) -> NDArray:
        self._ale.getRAM(self._ram)
        return _observe(self._ram, self._before)

    def _skip(self, action: int) -> float:
        if self._sticky:
            return super()._skip(action)
        # No screen is read between the frames, and ALE ignores those that come after the game is over.
        act, code, reward = self._ale.act, self._actions[action], 0.0
        for _ in range(FRAMES_IN_A_STEP):
            reward += act(code, 1.0)
        self._score += reward
        return reward


@numba.njit(cache=True)
def _observe(ram: NDArray, before: NDArray) -> NDArray:
    """Brings `before` up to date. A change is a signed byte, so a counter that wraps from 255 to 0 has risen by 1."""
    seen = np.empty(2 * RAM_BYTES, np.int16)
    for at in range(RAM_BYTES):
        change = np.int8(ram[at] - before[at])
        seen[at], seen[RAM_BYTES + at] = ram[at], min(max(change, -LARGEST_CHANGE), LARGEST_CHANGE)
        before[at] = ram[at]
    return seen
