"""Remove what was printed for the writer: boxes and underlines."""

import cv2

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.boxes import edge_rows, erase_boxes, level_runs
from postsort.shared.reading.image.ink import Levels, grey, mask_above, rectangle, runs

FAINT = 0.13
"""The share of the ink's darkness that pale print still reaches."""
_LONG = 301


def erase_ruling(dark: Grey, levels: Levels) -> Grey:
    """`dark`, which must be level, without its boxes and long lines. Itself if it has none."""
    faintest = levels.threshold(FAINT)
    faint = mask_above(dark, faintest)
    _, _, width, height = cv2.boundingRect(faint)
    _, filled, longest = level_runs(faint, height)
    if edge_rows(filled, width, height).size:
        dark = erase_boxes(dark, faint, width, height)
    page_height, page_width = dark.shape
    length = max(0.45 * width, 1.6 * height)
    if page_width > 1.25 * page_height:
        length = min(length, 0.85 * page_width)
    if length > width or longest < int(min(length, _LONG)) or filled.max() < 0.4 * width:
        return dark
    return _erase_lines(dark, faintest, min(length, _LONG))


def _erase_lines(dark: Grey, faintest: float, length: float) -> Grey:
    # Lines are never quite straight or level.
    lines = runs(grey(cv2.dilate(dark, rectangle(1, 3))), rectangle(length, 1))
    if lines.max() < faintest:
        return dark
    # Closing mends the strokes that crossed a line.
    mended = cv2.morphologyEx(cv2.subtract(dark, lines), cv2.MORPH_CLOSE, rectangle(1, 7))
    return grey(cv2.min(dark, mended))
