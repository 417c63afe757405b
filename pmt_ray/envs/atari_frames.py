"""The zoo's frame: the brighter of two screens, in grey, at 84×84. OpenCV does the arithmetic, so bytes equal SB3's."""

import math

import cv2
import numba
import numpy as np
from ale_py import ALEInterface
from numpy.typing import NDArray

from pmt_ray.envs.atari_ids import SIZE

_COLOURS = 256


def single_frame(ale: ALEInterface) -> NDArray:
    """Of the screen as it is now."""
    return cv2.resize(cv2.cvtColor(ale.getScreenRGB(), cv2.COLOR_RGB2GRAY), (SIZE, SIZE), interpolation=cv2.INTER_AREA)


class Frames:
    """The frames of one emulator.

    Screens are read as palette indices, a third of the bytes, and a table gives the grey of each pair of them. A band
    of 5 rows shrinks to 2 on its own, so only the bands that changed are resized. Pixels are handled as words of
    eight, and most words repeat the one before.
    """

    def __init__(self, ale: ALEInterface):
        self._ale = ale
        height, width = ale.getScreenDims()
        bands = math.gcd(height, SIZE)
        self._screens = np.zeros((2, height, width), np.uint8)
        # ALE does not give out its palette, so each colour is noted when it first appears. Index 0 is black.
        self._palette, self._is_known = np.zeros((_COLOURS, 3), np.uint8), np.arange(_COLOURS) == 0
        self._greys: NDArray = np.zeros((_COLOURS, _COLOURS), np.uint8)
        self._changed = np.zeros((height, width), np.uint8)
        self._screen_words = self._screens.reshape(2, bands, -1).view(np.uint64)
        self._changed_words = self._changed.reshape(bands, -1).view(np.uint64)
        self._shown = np.zeros_like(self._screen_words)
        self._frame = np.zeros((bands, SIZE // bands, SIZE), np.uint8)

    def clear(self) -> None:
        self._screens[:] = 0

    def capture(self, slot: int) -> None:
        screen = self._screens[slot]
        self._ale.getScreen(screen)
        if _has_unknown(self._screen_words[slot], self._shown[slot], self._is_known):
            self._palette[screen], self._is_known[screen] = self._ale.getScreenRGB(), True
            self._greys = cv2.cvtColor(np.maximum(self._palette[:, None], self._palette), cv2.COLOR_RGB2GRAY)

    def frame(self) -> NDArray[np.uint8]:
        """Valid until the next call."""
        bands = len(self._frame)
        which = _grey_changed_bands(self._screen_words, self._shown, self._greys, self._changed_words)
        if count := len(which):
            grey = self._changed[: count * len(self._changed) // bands]
            small = cv2.resize(grey, (SIZE, count * SIZE // bands), interpolation=cv2.INTER_AREA)
            self._frame[which] = small.reshape(count, -1, SIZE)
        return self._frame.reshape(SIZE, SIZE)


@numba.njit(cache=True, inline="always")
def _differ(one: NDArray, other: NDArray) -> bool:
    bits = np.uint64(0)
    for at in range(len(one)):
        bits |= one[at] ^ other[at]
    return bool(bits)


@numba.njit(cache=True, inline="always")
def _pixel(word: np.uint64, place: int) -> np.uint8:
    return np.uint8(word >> np.uint64(8 * place))


@numba.njit(cache=True)
def _has_unknown(screen: NDArray, shown: NDArray, is_known: NDArray) -> bool:
    checked = np.uint64(0)
    for band in range(len(screen)):
        if _differ(screen[band], shown[band]):
            for word in screen[band]:
                if word != checked:
                    checked = word
                    for place in range(8):
                        if not is_known[_pixel(word, place)]:
                            return True
    return False


@numba.njit(cache=True)
def _grey_changed_bands(screens: NDArray, shown: NDArray, greys: NDArray, changed: NDArray) -> NDArray:
    """The bands that differ from `shown`, which is brought up to date. Their greys fill the top of `changed`."""
    which, count = np.empty(len(changed), np.int64), 0
    first = second = grey = np.uint64(0)
    for band in range(len(changed)):
        if _differ(screens[0, band], shown[0, band]) or _differ(screens[1, band], shown[1, band]):
            for at in range(changed.shape[1]):
                if screens[0, band, at] != first or screens[1, band, at] != second:
                    first, second, grey = screens[0, band, at], screens[1, band, at], np.uint64(0)
                    for place in range(8):
                        grey |= np.uint64(greys[_pixel(first, place), _pixel(second, place)]) << np.uint64(8 * place)
                shown[0, band, at], shown[1, band, at], changed[count, at] = first, second, grey
            which[count] = band
            count += 1
    return which[:count]
