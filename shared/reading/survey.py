"""Find the one line of writing on a page, and notice when there is more than that."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.ink import (
    Levels,
    darkness,
    grey,
    mask_above,
    measure_levels,
    rescale,
)
from postsort.shared.reading.marks import pick_row
from postsort.shared.reading.rules import Box
from postsort.shared.reading.ruling import FAINT, erase_ruling
from postsort.shared.reading.tilt import measure_tilt

Affine = NDArray[np.float64]
"""3 x 3: takes (x, y, 1) on the page to its place in an image made from the page."""

_FIELD_SIDE = 128
_PAGE_PIXELS = 1_200_000
_LONGEST_LINE = 45
"""In heights of its characters."""


class Look(NamedTuple):
    """One way to take the ink from a page. No single way suits every hand, pen and paper."""

    share: float = 0.24
    """How far from paper to the darkest ink a pixel must be to count as ink."""
    blur: float = 0.7
    level: bool = True
    """Whether to turn tilted writing level."""
    lean: float = 0.0
    """Added to the writing's slant, which sends the seams in other directions."""
    zoom: float = 1.0


FIRST_LOOK = Look()
FURTHER_LOOKS = (
    Look(share=0.13, blur=0.85, level=False, lean=0.25, zoom=1.15),
    Look(share=0.4, blur=0.6, lean=-0.25),
)


class Writing(NamedTuple):
    dark: Grey
    levels: Levels
    threshold: float
    from_page: Affine
    mask: Grey
    """1 on the ink of the line, and 0 elsewhere."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom of the mask."""
    height: float
    """Of a typical character."""
    middle: float
    crowded: bool

    @property
    def is_one_line(self) -> bool:
        """Whether this is all there is on the page, and short enough to be a code."""
        return not self.crowded and self.box[2] - self.box[0] < _LONGEST_LINE * self.height

    @property
    def is_streak(self) -> bool:
        """Whether the ink, if it is one stroke, runs off the page or is too fine for a pen."""
        left, top, right, bottom = self.box
        rows, columns = self.mask.shape
        runs_off = left == 0 or top == 0 or right == columns or bottom == rows
        return runs_off or cv2.countNonZero(self.mask) < (bottom - top) ** 2 / 30


def find_writing(page: Grey, look: Look) -> Writing | None:
    """None for a page that is blank but for specks."""
    scale = min(1.0, _FIELD_SIDE / min(page.shape), 4096 / max(page.shape))
    if min(page.shape) < 44:
        scale *= min(2.0, 56 / min(page.shape))
    writing = _survey(page, scale, look)
    if scale >= 1 or (writing and writing.height >= 26):
        return writing

    # The writing is small for the page: find it first, and then look at it closely.
    scale = min(1.0, (_PAGE_PIXELS / page.size) ** 0.5)
    writing = _survey(page, scale, look)
    if writing is None or writing.crowded:
        return writing
    left, top, right, bottom = writing.box
    margin = 0.7 * writing.height
    box = left - margin, top - margin, right + margin, bottom + margin
    x, y, x_end, y_end = (max(0, int(edge)) for edge in box_on_page(box, writing.from_page))
    close = _survey(page[y : y_end + 1, x : x_end + 1], min(2, scale * 44 / writing.height), look)
    return close and close._replace(from_page=close.from_page @ affine(1, 0, -x, 0, 1, -y))


def affine(*first_two_rows: float) -> Affine:
    return np.array([*first_two_rows, 0, 0, 1], float).reshape(3, 3)


def box_on_page(box: Box, from_page: Affine) -> Box:
    """The box on the page that holds `box` of an image made from it."""
    (a, b, dx), (c, d, dy), _ = from_page.tolist()
    corners = [(x - dx, y - dy) for x in box[::2] for y in box[1::2]]
    xs = [(d * x - b * y) / (a * d - b * c) for x, y in corners]
    ys = [(a * y - c * x) / (a * d - b * c) for x, y in corners]
    return min(xs), min(ys), max(xs), max(ys)


def _survey(page: Grey, scale: float, look: Look) -> Writing | None:
    from_page = affine(scale, 0, 0, 0, scale, 0)
    dark = darkness(page if scale == 1 else rescale(page, scale), look.blur)
    levels = measure_levels(dark)
    if levels.blank:
        return None
    inner = np.zeros_like(dark)
    inner[1:-1, 1:-1] = 1
    if look.level and (tilt := measure_tilt(mask_above(dark, levels.threshold(FAINT)))):
        turn, size = _levelling(dark.shape, tilt)
        dark = grey(cv2.warpAffine(dark, turn[:2], size, borderValue=(levels.paper,)))
        inner = grey(cv2.warpAffine(inner, turn[:2], size, flags=cv2.INTER_NEAREST))
        from_page = turn @ from_page
    if (unruled := erase_ruling(dark, levels)) is not dark:
        ruled, dark, levels = levels, unruled, measure_levels(unruled)
        if levels.blank or levels.ink - levels.paper < 0.2 * (ruled.ink - ruled.paper):
            return None
    threshold = levels.threshold(look.share)
    row = pick_row(dark, threshold, threshold + 0.2 * (levels.ink - threshold), inner)
    return row and Writing(dark, levels, threshold, from_page, *row)


def _levelling(shape: tuple[int, ...], tilt: float) -> tuple[Affine, tuple[int, int]]:
    height, width = shape
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    size = int(width * cos + height * abs(sin)) + 1, int(height * cos + width * abs(sin)) + 1
    x = size[0] / 2 - (cos * width + sin * height) / 2
    y = size[1] / 2 - (cos * height - sin * width) / 2
    return affine(cos, sin, x, -sin, cos, y), size
