"""Remove what was printed for the writer: boxes and underlines."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey, Indices
from postsort.shared.reading.ink import Levels, grey, mask_above, rectangle

FAINT = 0.13
"""The share of the ink's darkness that pale print still reaches."""


def erase_ruling(dark: Grey, levels: Levels) -> Grey:
    """`dark`, which must be level, without its boxes and long lines. Itself if it has none."""
    faint = mask_above(dark, levels.threshold(FAINT))
    _, _, width, height = cv2.boundingRect(faint)
    across = cv2.reduce(faint, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).max()
    if across < 0.35 * width:
        return dark
    return _erase_lines(_erase_boxes(dark, faint, width, height), width, height)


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


def _erase_boxes(dark: Grey, faint: Grey, width: int, height: int) -> Grey:
    """Boxes are two level rows of edges, joined by walls that meet both at square corners."""
    play = max(3, height // 16)
    edges = _edge_rows(faint, play, width, height)
    if len(edges) == 0 or edges[-1] - edges[0] < max(14, 0.6 * height):
        return dark
    # Strokes at half their own darkness are as thin in pale print as in black.
    halves = cv2.convertScaleAbs(cv2.dilate(dark, rectangle(3, 3)), alpha=0.62)
    strokes = faint & (dark >= halves)
    edges = _edge_rows(strokes, play, width, height)
    if len(edges) == 0 or edges[-1] - edges[0] < max(14, 0.6 * height):
        return dark
    top, bottom = edges[0] + play // 2, edges[-1] - play // 2 + 1
    side = int(bottom - top)
    rim = int(np.count_nonzero(edges < top + side // 4))
    widened = cv2.dilate(strokes[top:bottom], rectangle(play, 1))
    fifth = side // 5
    walls = np.minimum(widened[:fifth].mean(axis=0), widened[-fifth:].mean(axis=0)) >= 0.8
    walls &= widened.mean(axis=0) >= 0.88
    columns = np.flatnonzero(walls)
    if len(columns) == 0 or columns[-1] - columns[0] < 0.75 * width:
        return dark
    left, right = columns[0] + play // 2, columns[-1] - play // 2 + 1
    inside, corner = strokes[top:bottom, left:right], max(2, side // 14)
    ends = (slice(None, corner), slice(-corner, None))
    square_corners = sum(inside[rows, cells].any() for rows in ends for cells in ends)
    # Two rules that run past the writing are no box, though tall digits reach both.
    start, _, length, _ = cv2.boundingRect(_level_runs(strokes, play, height)[edges])
    overhang = max(left - start, start + length - right)
    if square_corners < 3 or overhang > 0.12 * side or rim - play > 0.11 * side:
        return dark

    spread = grey(cv2.dilate(dark, rectangle(play, play)))
    printed = _runs(spread, rectangle(0.35 * side, 1))
    printed[edges[0] + rim + 1 : edges[-1] - rim] = 0
    near_walls = cv2.dilate(walls[None].view(np.uint8), rectangle(5, 1))[0]
    wall_darkness = np.sort(spread[top:bottom], axis=0)[side // 4] * near_walls
    np.maximum(printed, wall_darkness, out=printed)
    # A printed line is darker in places than the pale stretches that were measured.
    clear = cv2.subtract(dark, cv2.convertScaleAbs(printed, alpha=1.3))
    bridge = rim + play + 2
    mended = cv2.max(
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(1, bridge)),
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(bridge, 1)),
    )
    return grey(cv2.min(dark, mended))


def _edge_rows(mask: Grey, play: int, width: int, height: int) -> Indices:
    """The rows that level strokes fill for most of the writing's width."""
    level = _level_runs(mask, play, height)
    return np.flatnonzero(cv2.reduce(level, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S) >= 0.55 * width)


def _level_runs(mask: Grey, play: int, height: int) -> Grey:
    return _runs(grey(cv2.dilate(mask, rectangle(1, play))), rectangle(0.35 * height, 1))


def _runs(dark: Grey, element: Grey) -> Grey:
    """The darkness that lasts for the whole length of `element`."""
    shrunk = cv2.erode(dark, element, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return grey(cv2.dilate(shrunk, element))


def _lift_off(dark: Grey, lines: Grey, bridge: Grey) -> Grey:
    """Take `lines` away, and mend the strokes that crossed them."""
    clear = cv2.subtract(dark, lines)
    return grey(cv2.min(dark, cv2.morphologyEx(clear, cv2.MORPH_CLOSE, bridge)))
