"""An Atari game as the zoo's agents see it: a stack of its last four frames.

A frame is the brighter of two screens, in grey, at 84×84. The arithmetic is OpenCV's, so bytes equal SB3's.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from ale_py import ALEInterface
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.atari import AtariGame
from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP, SIZE, stacked_frames
from pmt_ray.envs.atari_shrink import WIDTH, WORDS, shrink_changes, shrunk_by_opencv

_COLOURS = 256


class PixelAtari(AtariGame):
    def __init__(self, env: gym.Env, sticky: float, clip: bool, scale: float):
        super().__init__(env, sticky, clip, scale)
        self.observation_space = stacked_frames()
        self._frames, self._stack = Frames(self._ale), np.zeros_like(stacked_frames().low)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray, dict[str, Any]]:
        if seed is not None:
            self._frames.clear()
        return super().reset(seed=seed, options=options)

    @staticmethod
    def batched(games: Sequence[Any]) -> "PixelGames":
        return PixelGames(games)

    def _first_observation(self) -> NDArray:
        return self._stack

    def _next_observation(self) -> NDArray:
        return self._stack_into(np.empty_like(self._stack))

    def _stack_into(self, stack: NDArray) -> NDArray:
        stack[:-1], stack[-1] = self._stack[1:], self._frames.frame()
        self._stack = stack
        return stack

    def _look(self, is_new_game: bool) -> None:
        self._stack = np.zeros_like(self._stack)
        self._stack[-1] = _single_frame(self._ale) if is_new_game else self._frames.frame()

    def _after_frame(self, frame: int) -> None:
        if frame >= FRAMES_IN_A_STEP - 2:
            self._frames.capture(frame - (FRAMES_IN_A_STEP - 2))


class PixelGames:
    """Games that are stepped as a batch, so that each stack is written where the network reads it."""

    def __init__(self, games: Sequence[Any]):
        self._games: Sequence[PixelAtari] = games

    def step(self, actions: Any) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.bool_]]:
        """Observations, rewards, and which episodes ended. Resets are the games' own."""
        stacks = np.empty((len(self._games), *self._games[0]._stack.shape), np.uint8)
        rewards, ended = np.zeros(len(self._games)), np.zeros(len(self._games), np.bool_)
        for row, (game, action) in enumerate(zip(self._games, actions, strict=True)):
            score, ended[row] = game._step_of_life(int(action))
            rewards[row] = game._reward_for(score)
            game._stack_into(stacks[row])
        return stacks, rewards, ended


def _single_frame(ale: ALEInterface) -> NDArray:
    """The frame of the screen as it is now, with no second screen."""
    return shrunk_by_opencv(cv2.cvtColor(ale.getScreenRGB(), cv2.COLOR_RGB2GRAY))


class Frames:
    """The frames of one emulator.

    Screens are read as palette indices, a third of the bytes, and a table gives the grey of each pair of them. Pixels
    are handled as words of eight, and only the words that changed are greyed and shrunk again.
    """

    def __init__(self, ale: ALEInterface):
        self._ale = ale
        height, _ = ale.getScreenDims()
        # ALE does not give out its palette, so each colour is noted when it first appears. Index 0 is black.
        self._palette, self._is_known = np.zeros((_COLOURS, 3), np.uint8), np.arange(_COLOURS) == 0
        self._greys = np.zeros((_COLOURS, _COLOURS), np.uint8)
        self._screens, self._changes = np.zeros((2, height, WORDS), np.uint64), np.zeros(height, np.uint32)
        self._grey, self._frame = np.zeros((height, WIDTH), np.uint8), np.zeros((SIZE, SIZE), np.uint8)

    def clear(self) -> None:
        for array in (self._screens, self._grey, self._frame):
            array.fill(0)

    def capture(self, slot: int) -> None:
        """Read the screen into `slot`, which is 0 or 1."""
        screen = self._ale.getScreen()
        while (at := _keep_changes(screen, self._screens[slot], self._changes, self._is_known)) >= 0:
            index, colour = screen.flat[at], self._ale.getScreenRGB().reshape(-1, 3)[at]
            self._palette[index], self._is_known[index] = colour, True
            brighter = np.maximum(self._palette, colour)[None]
            self._greys[index] = self._greys[:, index] = cv2.cvtColor(brighter, cv2.COLOR_RGB2GRAY)[0]

    def frame(self) -> NDArray[np.uint8]:
        """The frame of the two captured screens. The next call overwrites it."""
        _grey_changes(self._screens, self._changes, self._greys, self._grey)
        shrink_changes(self._grey, self._changes, self._frame)
        self._changes.fill(0)
        return self._frame


@compiled(inline="always")
def _pixel(word: np.uint64, place: int) -> np.uint8:
    return np.uint8(word >> np.uint64(8 * place))


@compiled(inline="always")
def _differ(one: NDArray, other: NDArray, row: int) -> bool:
    bits = np.uint64(0)
    for at in range(WORDS):
        bits |= one[row, at] ^ other[row, at]
    return bool(bits)


@compiled
def _keep_changes(screen: NDArray, kept: NDArray, changes: NDArray, is_known: NDArray) -> int:
    """The place of the first pixel of an unknown colour, or -1. Up to there, changed words are copied and marked."""
    words, checked = screen.view(np.uint64), np.uint64(0)
    for row in range(len(kept)):
        if not _differ(words, kept, row):
            continue
        for at in range(WORDS):
            word = words[row, at]
            if word == kept[row, at]:
                continue
            if word != checked:  # Most words repeat the one before.
                checked = word
                for place in range(8):
                    if not is_known[_pixel(word, place)]:
                        return row * WIDTH + 8 * at + place
            kept[row, at] = word
            changes[row] |= 1 << at
    return -1


@compiled
def _grey_changes(screens: NDArray, changes: NDArray, greys: NDArray, grey: NDArray) -> None:
    """Grey the marked words. One whose grey is as before, as when the two screens have swapped, loses its mark."""
    words = grey.view(np.uint64)
    first = second = word = np.uint64(0)
    for row in range(len(changes)):
        marked, changed = int(changes[row]), 0
        if marked == 0:
            continue
        for at in range(WORDS):
            if marked >> at & 1:
                if screens[0, row, at] != first or screens[1, row, at] != second:
                    first, second = screens[0, row, at], screens[1, row, at]
                    word = _grey_word(first, second, greys)
                if word != words[row, at]:
                    words[row, at] = word
                    changed |= 1 << at
        changes[row] = changed


@compiled(inline="always")
def _grey_word(first: np.uint64, second: np.uint64, greys: NDArray) -> np.uint64:
    grey = np.uint64(0)
    for place in range(8):
        grey |= np.uint64(greys[_pixel(first, place), _pixel(second, place)]) << np.uint64(8 * place)
    return grey
