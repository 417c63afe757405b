"""An Atari game under the zoo's preprocessing, which is that of SB3's AtariWrapper, done in one fast step.

Its layers are, innermost first: sticky actions, 1 to 30 no-ops, four frames a step, an episode for each life, and FIRE
after each life. The private methods follow those layers, corner cases included. A subclass decides what an agent sees.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import gymnasium as gym
from ale_py import Action
from numpy.typing import NDArray

from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP
from pmt_ray.envs.scoring import WHOLE_RETURN

_MOST_NO_OPS = 30


class AtariGame(gym.Wrapper, ABC):
    def __init__(self, env: gym.Env, sticky: float, clip: bool, scale: float):
        """`env` is any id of the game, with ALE's own stickiness off. Its frame skip is bypassed.

        A step pays its score, or the sign of that if `clip`, times `scale`.
        """
        super().__init__(env.unwrapped)
        self._game = cast(Any, self.env)
        self._ale, self._sticky, self._clip, self._scale = self._game.ale, sticky, clip, scale
        meanings = self._game.get_action_meanings()
        self._actions = [Action.__members__[meaning].value for meaning in meanings]
        self._fires = "FIRE" in meanings
        # Gymnasium loads the ROM again for each seed, which takes as long as 1,000 steps.
        self._just_loaded = self._ale.cloneState(include_rng=True)
        self._is_game_over, self._lives, self._held_action, self._score = True, 0, 0, 0.0
        self._closed_scores: list[float] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray, dict[str, Any]]:
        """The first observation of the next life or, after the last life or with a seed, of a new game."""
        if seed is not None:
            self._game.seed_game(seed)
            self._ale.restoreState(self._just_loaded)
            self._is_game_over = True
        self._closed_scores.clear()
        self._look(is_new_game=self._next_life())
        for action in (1, 2) if self._fires else ():
            _, has_ended = self._step_of_life(action)
            self._look(is_new_game=False)
            if has_ended:
                self._next_life()
        return self._first_observation(), {WHOLE_RETURN: next(iter(self._closed_scores), math.nan)}

    def step(self, action: Any) -> tuple[NDArray, float, bool, bool, dict[str, Any]]:
        score, has_ended = self._step_of_life(int(action))
        is_cut_off = has_ended and self._ale.game_truncated()
        return self._next_observation(), self._reward_for(score), has_ended and not is_cut_off, is_cut_off, {}

    @staticmethod
    @abstractmethod
    def batched(games: Sequence[Any]) -> Any:
        """A `Lockstep` of games of this class."""

    @abstractmethod
    def _first_observation(self) -> NDArray: ...

    @abstractmethod
    def _next_observation(self) -> NDArray: ...

    def _look(self, is_new_game: bool) -> None:
        """Called wherever SB3's reset takes the frame that it may return."""

    def _after_frame(self, frame: int) -> None:
        """Called after each of a step's frames, counted from 0."""

    def _reward_for(self, score: float) -> float:
        return self._scale * (float((score > 0) - (score < 0)) if self._clip else score)

    def _next_life(self) -> bool:
        """Whether a new game had to be started to begin the next life."""
        if not self._is_game_over:
            self._skip(0)
        if is_new_game := self._is_game_over or self._ale.game_over():
            self._new_game()
        self._lives = self._ale.lives()
        return is_new_game

    def _step_of_life(self, action: int) -> tuple[float, bool]:
        """A step's score, and whether the step ended a life or the game."""
        reward = self._skip(action)
        self._is_game_over, before, self._lives = self._ale.game_over(), self._lives, self._ale.lives()
        return reward, self._is_game_over or 0 < self._lives < before

    def _skip(self, action: int) -> float:
        """The score of repeating `action` for a step's frames."""
        reward = 0.0
        for frame in range(FRAMES_IN_A_STEP):
            reward += self._act(action)
            self._after_frame(frame)
            if self._ale.game_over():
                break
        return reward

    def _new_game(self) -> None:
        self._restart()
        for _ in range(self._game.np_random.integers(1, _MOST_NO_OPS + 1)):
            self._act(0)
            if self._ale.game_over():
                self._restart()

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


class WithAleInfo(gym.Wrapper):
    """Adds ALE's own `info`, for wrappers and signals to read. An `AtariGame` leaves it out to save time."""

    def step(self, action: Any) -> Any:
        *outcome, _ = self.env.step(action)
        ale = cast(Any, self.unwrapped).ale
        frames = {"episode_frame_number": ale.getEpisodeFrameNumber(), "frame_number": ale.getFrameNumber()}
        return *outcome, {"lives": ale.lives(), **frames}
