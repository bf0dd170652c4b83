"""Remove what a scanner adds to a field: a black edge, and streaks from dust on its glass."""

from statistics import median_low

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import Levels, grey, rectangle

_EDGE_CONTRAST = 70
_STREAK_SHARE = 0.22


def inside_edges(page: Grey) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the page without the solid bands along its sides."""
    height, width = page.shape
    paper = median_low(
        page[height // 4 :: max(1, height // 4), :: max(1, width // 12)].ravel().tolist()
    )
    corners = page[0, 0], page[0, -1], page[-1, 0], page[-1, -1]
    if min(height, width) < 24 or all(abs(int(each) - paper) < _EDGE_CONTRAST for each in corners):
        return 0, 0, width, height
    solid = np.abs(page.astype(np.int16) - paper) >= _EDGE_CONTRAST
    rows, columns = (np.flatnonzero(solid.mean(axis=axis) < 0.9) for axis in (1, 0))
    if len(rows) < height / 2 or len(columns) < width / 2:
        return 0, 0, width, height
    # The band's own border is blurred.
    left, top = (int(inked[0]) + 2 * bool(inked[0]) for inked in (columns, rows))
    right, bottom = int(columns[-1]) + 1, int(rows[-1]) + 1
    return left, top, right - 2 * (right < width), bottom - 2 * (bottom < height)


def erase_streaks(dark: Grey, levels: Levels) -> Grey:
    """`dark` without the lines that run straight from top to foot; itself if it has none."""
    faintest = levels.threshold(_STREAK_SHARE)
    inked = dark[[0, -1]] > faintest
    if not (inked[0] & inked[1]).any():
        return dark
    streaks = np.sort(dark, axis=0)[[0, len(dark) // 5]]
    is_streak = cv2.dilate((streaks[:1] > faintest).view(np.uint8), rectangle(5, 1))[0] > 0
    # In a crop that is cut close, a 1 reaches both edges too, but so do its neighbours.
    if not is_streak.any() or is_streak.mean() > 0.25 or inked[:, ~is_streak].any(axis=1).all():
        return dark
    printed = cv2.convertScaleAbs(streaks[1:] * is_streak, alpha=1.25)
    clear = cv2.subtract(dark, np.repeat(printed, len(dark), axis=0))
    mended = cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(9, 3))
    return grey(np.where(is_streak, cv2.min(dark, mended), dark))
