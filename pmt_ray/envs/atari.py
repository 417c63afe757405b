"""An Atari game as the zoo's agents see it: SB3's AtariWrapper and a stack of four frames, in one fast step.

Innermost first: sticky actions, 1 to 30 no-ops, four frames a step, an episode for each life, and FIRE after each life.
Rewards are raw here. The private methods follow those layers, corner cases included, so that every byte is the same.
"""

import math
from typing import Any, cast

import gymnasium as gym
import numpy as np
from ale_py import Action
from numpy.typing import NDArray

from pmt_ray.envs.atari_frames import Frames, single_frame
from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, stacked_frames
from pmt_ray.envs.scoring import WHOLE_RETURN

_MOST_NO_OPS = 30


class ZooAtari(gym.Wrapper):
    def __init__(self, env: gym.Env, sticky: float):
        """`env` is any id of the game, with ALE's own stickiness off. Its frame skip is bypassed."""
        super().__init__(env.unwrapped)
        self._game = cast(Any, self.env)
        self._ale, self._sticky = self._game.ale, sticky
        self.observation_space = stacked_frames()
        meanings = self._game.get_action_meanings()
        self._actions = [Action.__members__[meaning] for meaning in meanings]
        self._fires = "FIRE" in meanings
        self._frames, self._stack = Frames(self._ale), np.zeros_like(stacked_frames().low)
        # Gymnasium loads the ROM again for each seed, which takes as long as 1,000 steps.
        self._just_loaded = self._ale.cloneState(include_rng=True)
        self._is_game_over, self._lives, self._held_action, self._score = True, 0, 0, 0.0
        self._closed_scores: list[float] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray, dict[str, Any]]:
        """The next life or, after the last one or with a seed, a new game."""
        if seed is not None:
            self._game.seed_game(seed)
            self._ale.restoreState(self._just_loaded)
            self._frames.clear()
            self._is_game_over = True
        self._closed_scores.clear()
        frame = self._next_life()
        for action in (1, 2) if self._fires else ():
            _, has_ended = self._step_of_life(action)
            frame = self._frames.frame().copy()
            if has_ended:
                self._next_life()
        self._stack = np.zeros_like(self._stack)
        self._stack[-1] = frame
        return self._stack, {WHOLE_RETURN: next(iter(self._closed_scores), math.nan)}

    def step(self, action: Any) -> tuple[NDArray, float, bool, bool, dict[str, Any]]:
        reward, has_ended = self._step_of_life(int(action))
        self._stack = np.concatenate((self._stack[1:], self._frames.frame()[None]))
        is_cut_off = has_ended and self._ale.game_truncated()
        return self._stack, reward, has_ended and not is_cut_off, is_cut_off, {}

    def _next_life(self) -> NDArray[np.uint8]:
        if not self._is_game_over:
            self._skip(0)
        frame = self._new_game() if self._is_game_over or self._ale.game_over() else self._frames.frame().copy()
        self._lives = self._ale.lives()
        return frame

    def _step_of_life(self, action: int) -> tuple[float, bool]:
        reward = self._skip(action)
        self._is_game_over, before, self._lives = self._ale.game_over(), self._lives, self._ale.lives()
        return reward, self._is_game_over or 0 < self._lives < before

    def _skip(self, action: int) -> float:
        reward = 0.0
        for frame in range(FRAMES_IN_A_STEP):
            reward += self._act(action)
            if frame >= FRAMES_IN_A_STEP - 2:
                self._frames.capture(frame - (FRAMES_IN_A_STEP - 2))
            if self._ale.game_over():
                break
        return reward

    def _new_game(self) -> NDArray[np.uint8]:
        self._restart()
        for _ in range(self._game.np_random.integers(1, _MOST_NO_OPS + 1)):
            self._act(0)
            if self._ale.game_over():
                self._restart()
        return single_frame(self._ale)

    def _restart(self) -> None:
        self._closed_scores.append(self._score)
        self._ale.reset_game()
        self._held_action, self._score = 0, 0.0

    def _act(self, action: int) -> float:
        if not self._sticky or self._game.np_random.random() >= self._sticky:
            self._held_action = action
        reward = self._ale.act(self._actions[self._held_action], 1.0)
        self._score += reward
        return reward
