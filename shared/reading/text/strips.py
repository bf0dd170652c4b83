"""Take the ink from a level strip of a page that holds one line of text."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, mask_above, measure_levels, rectangle
from postsort.shared.reading.locate.field_row import Affine, TextRow

_INK_SHARE = 0.27
_BODY = 0.05, 0.95
"""The rows between these shares of a line's ink are its body, which is 0.9 of a capital high."""


def strip_darkness(strip: Grey, text_height: float) -> Grey:
    reach = max(9, 0.7 * text_height)
    smooth = cv2.GaussianBlur(strip, (3, 3), 0.6)
    return grey(cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, rectangle(reach, reach)))


def row_of_strip(dark: Grey, from_page: Affine, own: Grey | None = None) -> TextRow | None:
    """None if it has no ink. `own` is 0 on the ink of other lines, and 1 elsewhere."""
    paper, grain, _ = levels = measure_levels(dark)
    with_ruling = dark
    if own is not None:
        dark = dark * own
        levels = levels._replace(ink=measure_levels(dark).ink)
    if levels.ink - paper < max(6, 3 * grain):
        return None
    threshold = levels.threshold(_INK_SHARE)
    mask = mask_above(dark, threshold)
    left, top, width, height = cv2.boundingRect(mask)
    ink = np.cumsum(cv2.reduce(mask, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S))
    first, last = np.interp(np.multiply(_BODY, ink[-1]), ink, np.arange(1, len(ink) + 1))
    if last - first < 4:
        return None
    box = left, top, left + width, top + height
    middle = float(first + last) / 2
    return TextRow(
        dark,
        levels,
        threshold,
        from_page,
        mask,
        box,
        float(last - first) / 0.88,
        middle,
        False,
        with_ruling,
    )
