"""An Atari game as the bundled agents see it: the console's RAM, and how it changed in the last step."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.atari import AtariGame
from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, LARGEST_CHANGE, RAM_BYTES, ram_and_changes


class RamAtari(AtariGame):
    def __init__(self, env: gym.Env, sticky: float, clip: bool, scale: float):
        super().__init__(env, sticky, clip, scale)
        self.observation_space = ram_and_changes()
        self._memory = np.zeros((2, RAM_BYTES), np.uint8)  # now, and a step ago

    @staticmethod
    def batched(games: Sequence[Any]) -> "RamGames":
        return RamGames(games)

    def _first_observation(self) -> NDArray:
        self._ale.getRAM(self._memory[1])
        return self._next_observation()

    def _next_observation(self) -> NDArray:
        self._ale.getRAM(self._memory[0])
        return _observe(self._memory[None])[0]

    def _skip(self, action: int) -> float:
        if self._sticky:
            return super()._skip(action)
        # No screen is read between the frames, and ALE ignores those that come after the game is over.
        act, code, score = self._ale.act, self._actions[action], 0.0
        for _ in range(FRAMES_IN_A_STEP):
            score += act(code, 1.0)
        self._score += score
        return score


class RamGames:
    """Games that are stepped as a batch, so that their observations take one call. Resets are the games' own."""

    def __init__(self, games: Sequence[Any]):
        self._games: Sequence[RamAtari] = games
        self._memories = np.array([game._memory for game in games])
        for game, memory in zip(games, self._memories, strict=True):
            game._memory = memory
        self._rams = list(self._memories[:, 0])

    def step(self, actions: Any) -> tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_]]:
        """Observations, rewards, and which episodes ended."""
        rewards, ended = np.zeros(len(self._games)), np.zeros(len(self._games), np.bool_)
        for row, (game, action) in enumerate(zip(self._games, np.asarray(actions).tolist(), strict=True)):
            score, has_ended = game._step_of_life(action)
            game._ale.getRAM(self._rams[row])
            if score or has_ended:
                rewards[row], ended[row] = game._reward_for(score), has_ended
        return _observe(self._memories), rewards, ended


@compiled
def _observe(memories: NDArray) -> NDArray:
    """Each game's observation. Its RAM is then kept as that of a step ago.

    A change is a signed byte, so a counter that wraps from 255 to 0 has risen by 1.
    """
    seen = np.empty((len(memories), 2 * RAM_BYTES), np.float32)
    for row in range(len(memories)):
        now, before = memories[row, 0], memories[row, 1]
        for at in range(RAM_BYTES):
            change = int(np.int8(now[at] - before[at]))
            seen[row, at], seen[row, RAM_BYTES + at] = now[at], min(max(change, -LARGEST_CHANGE), LARGEST_CHANGE)
            before[at] = now[at]
    return seen
