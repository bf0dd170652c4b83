"""Redraw a line of writing at a standard size, slant and stroke width."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, rectangle
from postsort.shared.reading.image.tilt import measure_slant
from postsort.shared.reading.locate.field_row import Affine, InkSettings, TextRow, affine

TEXT_HEIGHT = 28
LINE_HEIGHT = 54
_MARGIN = 3
_THINNEST_STROKE = 2.4


class Line(NamedTuple):
    ink: Grey
    """(LINE_HEIGHT, width): 0 for paper, up to 255 for ink."""
    from_page: Affine
    roughness: float
    """Of the paper: 0 for plain, to 1 for patterned."""


def draw_line(text_row: TextRow, settings: InkSettings) -> Line:
    left, top, right, bottom = text_row.box
    left, top = max(0, left - 2), max(0, top - 2)
    window = slice(top, bottom + 2), slice(left, right + 2)
    mask, (paper, _, darkest) = text_row.mask[window], text_row.levels
    grown = grey(cv2.dilate(mask, rectangle(3, 3)))
    start = paper + 0.6 * (text_row.threshold - paper)
    full = max(start + 1, paper + 0.85 * (darkest - paper))
    ink = grey(cv2.LUT(text_row.dark[window] * grown, _ramp(round(start), round(full) + 1)))

    scale = settings.zoom * TEXT_HEIGHT / text_row.height
    area = cv2.countNonZero(mask)
    stroke = 2.4 * area / max(1, cv2.countNonZero(grown) - area)
    if (missing := round(_THINNEST_STROKE / scale - stroke)) >= 1:
        ink = grey(cv2.dilate(ink, np.ones((missing + 1, missing + 1), np.uint8)))
    if scale < 0.75:
        ink = grey(cv2.GaussianBlur(ink, (0, 0), 0.35 / scale))

    slant = measure_slant(mask) + settings.lean
    lean = abs(slant) * LINE_HEIGHT / 2
    middle = text_row.middle - top
    x = _MARGIN + lean + slant * middle * scale
    warp = affine(scale, -slant * scale, x, 0, scale, LINE_HEIGHT / 2 - middle * scale)
    width = int(mask.shape[1] * scale + 2 * (lean + _MARGIN))
    ink = grey(cv2.warpAffine(ink, warp[:2], (width, LINE_HEIGHT)))
    roughness = min(1.0, max(0.0, (paper / darkest - 0.03) / 0.025))
    return Line(ink, warp.dot(affine(1, 0, -left, 0, 1, -top)).dot(text_row.from_page), roughness)


@lru_cache(maxsize=4096)
def _ramp(start: int, full: int) -> Grey:
    """Darkness to ink. It rises fast, so that pale strokes count nearly as much as dark ones."""
    share = ((np.arange(256) - start) / (full - start)).clip(0, 1)
    return np.asarray(255 * np.sqrt(share), np.uint8)
