"""Find the one line of writing on a page, and notice when there is more than that."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import (
    Levels,
    darkness,
    grey,
    mask_above,
    measure_levels,
    rescale,
)
from postsort.shared.reading.image.ruling import FAINT, erase_ruling
from postsort.shared.reading.image.scan_faults import erase_streaks, inside_edges
from postsort.shared.reading.image.strikes import is_struck_out
from postsort.shared.reading.image.tilt import measure_tilt
from postsort.shared.reading.locate.marks import pick_row
from postsort.shared.reading.rules import Box

Affine = NDArray[np.float64]
"""3 x 3: takes (x, y, 1) on the page to its place in an image made from the page."""

_Window = tuple[int, ...]
"""Left, top, right and bottom of a part of the page."""

_FIELD_SIDE = 128
_PAGE_PIXELS = 1_200_000
_LONGEST_LINE = 45
"""In heights of its characters."""


class InkSettings(NamedTuple):
    """One way to take the ink from a page. No single way suits every hand, pen and paper."""

    share: float = 0.24
    """How far from paper to the darkest ink a pixel must be to count as ink."""
    level: bool = True
    """Whether to turn tilted writing level."""
    lean: float = 0.0
    """Added to the writing's slant, which sends the seams in other directions."""
    zoom: float = 1.0


FIRST_SETTINGS = InkSettings()
RETRY_SETTINGS = (
    InkSettings(share=0.13, level=False, lean=0.25, zoom=1.15),
    InkSettings(share=0.4, lean=-0.25),
)


class TextRow(NamedTuple):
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
    with_ruling: Grey
    """`dark` before any line was erased from it."""

    @property
    def is_one_line(self) -> bool:
        """Whether this is all there is on the page, and short enough to be a code."""
        return not self.crowded and self.box[2] - self.box[0] < _LONGEST_LINE * self.height

    @property
    def is_struck_out(self) -> bool:
        box = self.box
        if self.crowded and self.with_ruling is not self.dark:
            # Erasing a thick stroke leaves the digits' tops and feet as two rows.
            left, top, width, height = cv2.boundingRect(mask_above(self.dark, self.threshold))
            box = left, top, left + width, top + height
        return is_struck_out(self.with_ruling, self.levels, box)

    @property
    def is_streak(self) -> bool:
        """Whether the ink, if it is one stroke, runs off the page or is too fine for a pen."""
        left, top, right, bottom = self.box
        rows, columns = self.mask.shape
        runs_off = left == 0 or top == 0 or right == columns or bottom == rows
        return runs_off or cv2.countNonZero(self.mask) < (bottom - top) ** 2 / 30


class _Ink(NamedTuple):
    dark: Grey
    levels: Levels
    inner: Grey
    """0 on the edge of the page and beyond."""
    from_page: Affine
    with_ruling: Grey | None = None


class RowFinder:
    """A page, and the work that its attempts with different settings share."""

    def __init__(self, page: Grey, ruled: bool = True) -> None:
        """Unless the page may be `ruled`, no boxes or lines are looked for."""
        self._page, self._ruled = page, ruled
        self._inside = inside_edges(page) if ruled else (0, 0, *page.shape[::-1])
        self._raw: dict[tuple[_Window, float], _Ink | None] = {}
        self._cleared: dict[tuple[_Window, float, bool], _Ink | None] = {}

    def find(self, settings: InkSettings) -> TextRow | None:
        """None for a page that is blank but for specks."""
        page = self._page
        whole = self._inside
        scale = min(1.0, _FIELD_SIDE / min(page.shape), 4096 / max(page.shape))
        if min(page.shape) < 44:
            scale *= min(2.0, 56 / min(page.shape))
        text_row = self._find_in(whole, scale, settings)
        if scale >= 1 or (text_row and text_row.height >= 26):
            return text_row

        # The writing is small for the page: find it first, and then look at it closely.
        scale = min(1.0, (_PAGE_PIXELS / page.size) ** 0.5)
        text_row = self._find_in(whole, scale, settings)
        if text_row is None or text_row.crowded:
            return text_row
        left, top, right, bottom = text_row.box
        margin = 0.7 * text_row.height
        box = left - margin, top - margin, right + margin, bottom + margin
        x, y, x_end, y_end = (max(0, int(edge)) for edge in box_on_page(box, text_row.from_page))
        return self._find_in(
            (x, y, x_end + 1, y_end + 1), min(2, scale * 44 / text_row.height), settings
        )

    def _find_in(self, window: _Window, scale: float, settings: InkSettings) -> TextRow | None:
        view = window, scale
        if view not in self._raw:
            self._raw[view] = _take_ink(self._page, window, scale)
        if (key := (*view, settings.level)) not in self._cleared:
            raw = self._raw[view]
            level = _levelled(raw) if raw and settings.level else raw
            self._cleared[key] = _without_ruling(level) if level and self._ruled else level
        if not (ink := self._cleared[key]):
            return None
        dark, levels, inner, from_page, with_ruling = ink
        threshold = levels.threshold(settings.share)
        row = pick_row(dark, threshold, threshold + 0.2 * (levels.ink - threshold), inner)
        return row and TextRow(
            dark, levels, threshold, from_page, *row, dark if with_ruling is None else with_ruling
        )


def find_row(page: Grey, settings: InkSettings) -> TextRow | None:
    return RowFinder(page).find(settings)


def affine(*first_two_rows: float) -> Affine:
    return np.array([*first_two_rows, 0, 0, 1], float).reshape(3, 3)


def box_on_page(box: Box, from_page: Affine) -> Box:
    """The box on the page that holds `box` of an image made from it."""
    (a, b, dx), (c, d, dy), _ = from_page.tolist()
    corners = [(x - dx, y - dy) for x in box[::2] for y in box[1::2]]
    xs = [(d * x - b * y) / (a * d - b * c) for x, y in corners]
    ys = [(a * y - c * x) / (a * d - b * c) for x, y in corners]
    return min(xs), min(ys), max(xs), max(ys)


def _take_ink(page: Grey, window: _Window, scale: float) -> _Ink | None:
    left, top, right, bottom = window
    part = page[top:bottom, left:right]
    dark = darkness(part if scale == 1 else rescale(part, scale))
    levels = measure_levels(dark)
    if not levels.blank and (cleared := erase_streaks(dark, levels)) is not dark:
        dark, levels = cleared, measure_levels(cleared)
    if levels.blank:
        return None
    inner = np.zeros(dark.shape, np.uint8)
    inner[1:-1, 1:-1] = 1
    return _Ink(dark, levels, inner, affine(scale, 0, -scale * left, 0, scale, -scale * top))


def _levelled(ink: _Ink) -> _Ink:
    dark, levels, inner, from_page, _ = ink
    if not (tilt := measure_tilt(mask_above(dark, levels.threshold(FAINT)))):
        return ink
    turn, size = _levelling(dark.shape, tilt)
    dark = grey(cv2.warpAffine(dark, turn[:2], size, borderValue=(levels.paper,)))
    inner = grey(cv2.warpAffine(inner, turn[:2], size, flags=cv2.INTER_NEAREST))
    return _Ink(dark, levels, inner, turn @ from_page)


def _without_ruling(ink: _Ink) -> _Ink | None:
    if (dark := erase_ruling(ink.dark, ink.levels)) is ink.dark:
        return ink
    ruled, levels = ink.levels, measure_levels(dark)
    if levels.blank or levels.ink - levels.paper < 0.2 * (ruled.ink - ruled.paper):
        return None
    return ink._replace(dark=dark, levels=levels, with_ruling=ink.dark)


def _levelling(shape: tuple[int, ...], tilt: float) -> tuple[Affine, tuple[int, int]]:
    height, width = shape
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    size = int(width * cos + height * abs(sin)) + 1, int(height * cos + width * abs(sin)) + 1
    x = size[0] / 2 - (cos * width + sin * height) / 2
    y = size[1] / 2 - (cos * height - sin * width) / 2
    return affine(cos, sin, x, -sin, cos, y), size
