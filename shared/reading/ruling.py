"""Remove what was printed for the writer: boxes and underlines."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.ink import Levels, grey, mask_above, rectangle


def erase_ruling(dark: Grey, levels: Levels) -> Grey:
    """`dark`, which must be level, without its boxes and long lines. Itself if it has none."""
    faint = mask_above(dark, levels.threshold(0.13))
    _, _, width, height = cv2.boundingRect(faint)
    across = cv2.reduce(faint, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).max()
    if across < 0.35 * width:
        return dark
    return _erase_lines(_erase_boxes(dark, faint), width, height)


def _erase_lines(dark: Grey, ink_width: int, ink_height: int) -> Grey:
    page_height, page_width = dark.shape
    length = max(0.45 * ink_width, 1.6 * ink_height)
    if page_width > 1.25 * page_height:
        length = min(length, 0.85 * page_width)
    if length > ink_width:
        return dark
    # Lines are never quite straight or level.
    thickened = grey(cv2.dilate(dark, rectangle(1, 3)))
    lines = _runs(thickened, rectangle(min(length, 301), 1))
    return _lift_off(dark, lines, rectangle(1, 7))


def _erase_boxes(dark: Grey, faint: Grey) -> Grey:
    """Boxes are two level rows of edges, joined by walls that meet both at square corners."""
    _, _, width, height = cv2.boundingRect(faint)
    play = max(3, height // 16)
    thickened = grey(cv2.dilate(faint, rectangle(1, play)))
    edges = np.flatnonzero(thickened.sum(axis=1, dtype=np.int32) >= 0.6 * width)
    if len(edges) == 0 or edges[-1] - edges[0] < 14:
        return dark
    top, bottom = edges[0] + play // 2, edges[-1] - play // 2 + 1
    side = int(bottom - top)
    widened = grey(cv2.dilate(faint[top:bottom], rectangle(play, 1)))
    walls = widened.sum(axis=0, dtype=np.int32) >= 0.95 * side
    columns = np.flatnonzero(walls)
    if len(columns) == 0 or columns[-1] - columns[0] < 0.85 * width:
        return dark
    left, right = columns[0] + play // 2, columns[-1] - play // 2 + 1
    inside, corner = faint[top:bottom, left:right], max(2, side // 16)
    ends = (slice(None, corner), slice(-corner, None))
    square_corners = sum(inside[rows, cells].any() for rows in ends for cells in ends)
    hollow = np.count_nonzero((edges > top + side // 5) & (edges < bottom - side // 5)) < side // 4
    if square_corners < 3 or not hollow:
        return dark

    spread = grey(cv2.dilate(dark, rectangle(play, play)))
    upright = _runs(spread, rectangle(1, 0.85 * side))
    upright[:, cv2.dilate(walls[None].view(np.uint8), rectangle(play + 2, 1))[0] == 0] = 0
    level = _runs(spread, rectangle(0.4 * side, 1))
    rim = np.count_nonzero(edges < top + side // 5)
    level[edges[0] + rim + 1 : edges[-1] - rim] = 0
    # A printed line is darker in places than its palest stretch, which is what a run measures.
    upright, level = (grey(cv2.convertScaleAbs(lines, alpha=1.4)) for lines in (upright, level))
    bridge = rim + play + 2
    clear = cv2.subtract(dark, cv2.max(upright, level))
    mended = cv2.max(
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(1, bridge)),
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(bridge // 2 + 1, 1)),
    )
    return grey(cv2.min(dark, mended))


def _runs(dark: Grey, element: Grey) -> Grey:
    """The darkness that lasts for the whole length of `element`."""
    shrunk = cv2.erode(dark, element, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return grey(cv2.dilate(shrunk, element))


def _lift_off(dark: Grey, lines: Grey, bridge: Grey) -> Grey:
    """Take `lines` away, and mend the strokes that crossed them."""
    clear = cv2.subtract(dark, lines)
    return grey(cv2.min(dark, cv2.morphologyEx(clear, cv2.MORPH_CLOSE, bridge)))
