"""Remove what was printed for the writer: boxes and underlines."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey, Indices, Ints
from postsort.shared.reading.ink import Levels, grey, mask_above, rectangle

FAINT = 0.13
"""The share of the ink's darkness that pale print still reaches."""


def erase_ruling(dark: Grey, levels: Levels) -> Grey:
    """`dark`, which must be level, without its boxes and long lines. Itself if it has none."""
    faintest = levels.threshold(FAINT)
    faint = mask_above(dark, faintest)
    _, _, width, height = cv2.boundingRect(faint)
    filled = _row_sums(_level_runs(faint, height))
    if len(edges := (filled >= 0.55 * width).nonzero()[0]) and _far_apart(edges, height):
        dark = _erase_boxes(dark, faint, width, height)
    return _erase_lines(dark, faintest, width, height) if filled.max() >= 0.4 * width else dark


def _erase_lines(dark: Grey, faintest: float, ink_width: int, ink_height: int) -> Grey:
    page_height, page_width = dark.shape
    length = max(0.45 * ink_width, 1.6 * ink_height)
    if page_width > 1.25 * page_height:
        length = min(length, 0.85 * page_width)
    if length > ink_width:
        return dark
    # Lines are never quite straight or level.
    thickened = grey(cv2.dilate(dark, rectangle(1, 3)))
    lines = _runs(thickened, rectangle(min(length, 301), 1))
    if lines.max() < faintest:
        return dark
    return _lift_off(dark, lines, rectangle(1, 7))


def _erase_boxes(dark: Grey, faint: Grey, width: int, height: int) -> Grey:
    """Boxes are two level rows of edges, joined by walls that meet both at square corners."""
    play = _play(height)
    # Strokes at half their own darkness are as thin in pale print as in black.
    halves = cv2.convertScaleAbs(cv2.dilate(dark, rectangle(3, 3)), alpha=0.62)
    strokes = faint & (dark >= halves)
    level = _level_runs(strokes, height)
    edges = (_row_sums(level) >= 0.55 * width).nonzero()[0]
    if len(edges) == 0 or not _far_apart(edges, height):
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
    start, _, length, _ = cv2.boundingRect(level[edges])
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


def _play(height: int) -> int:
    """The pixels by which a printed or drawn line may stray from straight."""
    return max(3, height // 16)


def _far_apart(edges: Indices, height: int) -> bool:
    return bool(edges[-1] - edges[0] >= max(14, 0.6 * height))


def _level_runs(mask: Grey, height: int) -> Grey:
    """The level strokes that are long enough to be part of a box or a line."""
    return _runs(grey(cv2.dilate(mask, rectangle(1, _play(height)))), rectangle(0.35 * height, 1))


def _row_sums(mask: Grey) -> Ints:
    return np.asarray(cv2.reduce(mask, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S), np.int32)[:, 0]


def _runs(dark: Grey, element: Grey) -> Grey:
    """The darkness that lasts for the whole length of `element`."""
    shrunk = cv2.erode(dark, element, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return grey(cv2.dilate(shrunk, element))


def _lift_off(dark: Grey, lines: Grey, bridge: Grey) -> Grey:
    """Take `lines` away, and mend the strokes that crossed them."""
    clear = cv2.subtract(dark, lines)
    return grey(cv2.min(dark, cv2.morphologyEx(clear, cv2.MORPH_CLOSE, bridge)))
