"""Shrinking a grey Atari screen to 84×84 only where it has changed, with the bytes of OpenCV's `INTER_AREA`.

A *word* is eight pixels of a row. `changes` has a number for each row, with a bit set for each word that has changed.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.atari_ids import SIZE

WIDTH = 160  # of every game's screen
WORDS = WIDTH // 8
_SCREENS_TRIED = 16  # Each has dozens of pixels that fall halfway between two greys, where the order of a sum shows.


def shrunk_by_opencv(grey: NDArray) -> NDArray:
    return cv2.resize(grey, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def shrink_changes(grey: NDArray[np.uint8], changes: NDArray[np.uint32], frame: NDArray[np.uint8]) -> None:
    """Bring `frame` up to date with `grey`, in the places that `changes` marks."""
    if rounds_as_opencv(len(grey)):
        _shrink(grey, changes, frame, *_shares(len(grey)), *_shares(WIDTH))
    else:
        frame[:] = shrunk_by_opencv(grey)


@cache
def rounds_as_opencv(height: int) -> bool:
    """Whether `_shrink` gives the installed OpenCV's bytes, for screens of this height.

    Another release or build of OpenCV may sum in another order, and an agent should see what SB3 would show it.
    """
    screens = np.random.default_rng(0).integers(256, size=(_SCREENS_TRIED, height, WIDTH), dtype=np.uint8)
    everywhere, frame = np.full(height, 2**WORDS - 1, np.uint32), np.empty((SIZE, SIZE), np.uint8)
    for grey in screens:
        _shrink(grey, everywhere, frame, *_shares(height), *_shares(WIDTH))
        if not np.array_equal(frame, shrunk_by_opencv(grey)):
            return False
    return True


@cache
def _shares(length: int) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """For each place along a side of the frame, the screen's pixels under it, and their shares of it. Some are 0."""
    starts = length * np.arange(SIZE)[:, None]  # in 84ths of a pixel of the screen
    pixels = starts // SIZE + np.arange(((starts + length - 1) // SIZE - starts // SIZE).max() + 1)
    overlaps = np.minimum(starts + length, SIZE * (pixels + 1)) - np.maximum(starts, SIZE * pixels)
    return pixels.clip(max=length - 1).astype(np.uint64), (overlaps.clip(0) / length).astype(np.float32)


@compiled
def _shrink(
    grey: NDArray, changes: NDArray, frame: NDArray, rows: NDArray, heights: NDArray, columns: NDArray, widths: NDArray
) -> None:
    """Shrink the marked places, summing in OpenCV's order and precision: across each row, and then down."""
    for y in range(SIZE):
        changed = 0
        for part in range(rows.shape[1]):
            changed |= changes[rows[y, part]]
        if not changed:
            continue
        for x in range(SIZE):
            left, middle, right = columns[x, 0], columns[x, 1], columns[x, 2]
            if (changed >> (int(left) >> 3) | changed >> (int(right) >> 3)) & 1:
                total = np.float32(0)
                for part in range(rows.shape[1]):
                    row = rows[y, part]
                    across = grey[row, left] * widths[x, 0] + grey[row, middle] * widths[x, 1]
                    total += (across + grey[row, right] * widths[x, 2]) * heights[y, part]
                frame[y, x] = np.rint(total)
