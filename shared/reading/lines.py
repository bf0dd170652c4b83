"""Redraw a line of writing at a standard size, slant and stroke width."""

from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.ink import grey, rectangle
from postsort.shared.reading.survey import Affine, Writing, affine
from postsort.shared.reading.tilt import measure_slant

TEXT_HEIGHT = 28
LINE_HEIGHT = 54
_MARGIN = 3
_THINNEST_STROKE = 2.4


class Line(NamedTuple):
    ink: Grey
    """(LINE_HEIGHT, width): 0 for paper, up to 255 for ink."""
    from_page: Affine


def draw_line(writing: Writing) -> Line:
    left, top, right, bottom = writing.box
    left, top = max(0, left - 2), max(0, top - 2)
    window = slice(top, bottom + 2), slice(left, right + 2)
    mask, (paper, _, darkest) = writing.mask[window], writing.levels
    grown = grey(cv2.dilate(mask, rectangle(3, 3)))
    start = paper + 0.6 * (writing.threshold - paper)
    full = max(start + 1, paper + 0.85 * (darkest - paper))
    ramp = np.sqrt(((np.arange(256) - start) / (full - start)).clip(0, 1))
    ink = grey(cv2.LUT(writing.dark[window] * grown, (255 * ramp).astype(np.uint8)))

    scale = TEXT_HEIGHT / writing.height
    area = cv2.countNonZero(mask)
    stroke = 2.4 * area / max(1, cv2.countNonZero(grown) - area)
    if (missing := round(_THINNEST_STROKE / scale - stroke)) >= 1:
        ink = grey(cv2.dilate(ink, np.ones((missing + 1, missing + 1), np.uint8)))
    if scale < 0.75:
        ink = grey(cv2.GaussianBlur(ink, (0, 0), 0.35 / scale))

    slant = measure_slant(mask)
    lean = abs(slant) * LINE_HEIGHT / 2
    middle = writing.middle - top
    x = _MARGIN + lean + slant * middle * scale
    warp = affine(scale, -slant * scale, x, 0, scale, LINE_HEIGHT / 2 - middle * scale)
    width = int(mask.shape[1] * scale + 2 * (lean + _MARGIN))
    ink = grey(cv2.warpAffine(ink, warp[:2], (width, LINE_HEIGHT)))
    return Line(ink, warp @ affine(1, 0, -left, 0, 1, -top) @ writing.from_page)
