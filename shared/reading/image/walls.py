"""Erase the walls of boxes whose places are known, and leave the strokes that cross them."""

from collections.abc import Sequence

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, rectangle

_REACH = 5
"""Pixels on either side of where a wall should be, in which it is looked for."""


def erase_walls(dark: Grey, middles: Sequence[float], width: float, height: float) -> Grey:
    """`dark` is level, and its boxes stand at `middles` on its middle row."""
    printed, spread = np.zeros_like(dark), grey(cv2.dilate(dark, rectangle(3, 3)))
    top, bottom = (round(len(dark) / 2 + way * height / 2) for way in (-1, 1))
    for middle in middles:
        left, right = round(middle - width / 2), round(middle + width / 2)
        _measure_walls(spread, printed, top, bottom, left, right)
        _measure_walls(spread.T, printed.T, left, right, top, bottom)
    clear = cv2.subtract(dark, cv2.convertScaleAbs(printed, alpha=1.3))
    mended = cv2.max(
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(1, 9)),
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(9, 1)),
    )
    return grey(cv2.min(dark, mended))


def _measure_walls(dark: Grey, printed: Grey, top: int, bottom: int, left: int, right: int) -> None:
    """A level wall is as dark as its row is for three quarters of the box's width."""
    reach = _REACH + (bottom - top) // 10
    for rows in slice(max(0, top - reach), top + _REACH), slice(bottom - _REACH, bottom + reach):
        wall = np.sort(dark[rows, left:right], axis=1)[:, (right - left) // 4, None]
        window = printed[rows, max(0, left - reach) : right + reach]
        np.maximum(window, wall, out=window)
