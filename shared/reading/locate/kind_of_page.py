"""Tell a cropped field from a whole piece of mail, at a glance."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import darkness, mask_above, measure_levels

_SMALLEST_PIECE, _LONGEST_PIECE = 200, 6
"""Pixels of the shorter side, and the ratio of the sides."""
_GLANCE = 64
_TALL = 0.22


def is_too_small_for_a_piece(shape: tuple[int, ...]) -> bool:
    return min(shape) < _SMALLEST_PIECE or shape[1] > _LONGEST_PIECE * shape[0]


def is_field(page: Grey) -> bool:
    """Whether it is too small or narrow for a whole piece, or its writing all but fills it."""
    height, width = page.shape
    if is_too_small_for_a_piece(page.shape):
        return True
    step = min(height, width) // _GLANCE
    # The darkest of a few neighbours, so that a thin pen is not lost between the samples.
    half = step // 2
    parts = (
        page[y::step, x::step][: height // step, : width // step]
        for y in (0, half)
        for x in (0, half)
    )
    dark = darkness(np.minimum.reduce(list(parts)))
    _, _, marks, middles = cv2.connectedComponentsWithStats(
        mask_above(dark, measure_levels(dark).threshold(0.25))
    )
    heights, areas, middles = marks[1:, 3] / len(dark), marks[1:, 4], middles[1:, 1] / len(dark)
    is_character = (heights > _TALL) & (heights < 0.97) & (abs(middles - 0.5) < 0.2)
    return bool(areas[is_character].sum() > 0.7 * areas.sum())
