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
    of 5 rows shrinks to 2 on its own, so only the bands that changed are resized.
    """

    def __init__(self, ale: ALEInterface):
        self._ale = ale
        height, width = ale.getScreenDims()
        bands = math.gcd(height, SIZE)
        self._screens = np.zeros((2, height, width), np.uint8)
        # ALE does not give out its palette, so each colour is noted when it first appears. Index 0 is black.
        self._palette, self._is_known = np.zeros((_COLOURS, 3), np.uint8), np.arange(_COLOURS) == 0
        self._greys: NDArray = np.zeros((_COLOURS, _COLOURS), np.uint8)
        self._shown = np.zeros((2, bands, height // bands * width), np.uint8)
        self._changed = np.zeros((height, width), np.uint8)
        self._frame = np.zeros((bands, SIZE // bands, SIZE), np.uint8)

    def clear(self) -> None:
        self._screens[:] = 0

    def capture(self, slot: int) -> None:
        screen = self._screens[slot]
        self._ale.getScreen(screen)
        if _has_unknown(screen.reshape(self._shown[slot].shape), self._shown[slot], self._is_known):
            self._palette[screen], self._is_known[screen] = self._ale.getScreenRGB(), True
            self._greys = cv2.cvtColor(np.maximum(self._palette[:, None], self._palette), cv2.COLOR_RGB2GRAY)

    def frame(self) -> NDArray[np.uint8]:
        """Valid until the next call."""
        bands = len(self._frame)
        screens, changed = self._screens.reshape(self._shown.shape), self._changed.reshape(bands, -1)
        if count := len(which := _grey_changed_bands(screens, self._shown, self._greys, changed)):
            grey = self._changed[: count * len(self._changed) // bands]
            small = cv2.resize(grey, (SIZE, count * SIZE // bands), interpolation=cv2.INTER_AREA)
            self._frame[which] = small.reshape(count, -1, SIZE)
        return self._frame.reshape(SIZE, SIZE)


@numba.njit(cache=True, inline="always")
def _differ(one: NDArray, other: NDArray) -> bool:
    bits = np.uint8(0)
    for pixel in range(len(one)):
        bits |= one[pixel] ^ other[pixel]
    return bool(bits)


@numba.njit(cache=True)
def _has_unknown(screen: NDArray, shown: NDArray, is_known: NDArray) -> bool:
    for band in range(len(screen)):
        if _differ(screen[band], shown[band]):
            for colour in screen[band]:
                if not is_known[colour]:
                    return True
    return False


@numba.njit(cache=True)
def _grey_changed_bands(screens: NDArray, shown: NDArray, greys: NDArray, changed: NDArray) -> NDArray:
    """The bands that differ from `shown`, which is brought up to date. Their greys fill the top of `changed`."""
    which, count = np.empty(len(changed), np.int64), 0
    for band in range(len(changed)):
        first, second = screens[0, band], screens[1, band]
        if _differ(first, shown[0, band]) or _differ(second, shown[1, band]):
            for pixel in range(len(first)):
                shown[0, band, pixel], shown[1, band, pixel] = first[pixel], second[pixel]
                changed[count, pixel] = greys[first[pixel], second[pixel]]
            which[count] = band
            count += 1
    return which[:count]
