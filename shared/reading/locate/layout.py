"""A page's lines and blocks of text for one way up, and the strip of the page under each line."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.image.ink import grey, rectangle, rescale
from postsort.shared.reading.locate.blocks import Block, find_blocks
from postsort.shared.reading.locate.field_row import Affine, affine, box_on_page
from postsort.shared.reading.locate.page_ink import DARKEST, LABEL, PageInk
from postsort.shared.reading.locate.text_lines import TextLineBox, group_lines
from postsort.shared.reading.rules import Box

STRIP_TEXT_HEIGHT = 30
_MANY_SPECKS, _SMALLEST_CHARACTER, _RIM = 12, 6, 0.04
_STRIP_ROWS = 84
_LONGEST_STRIP = 70
"""In text heights."""


class Strip(NamedTuple):
    """A line of the page, level and at a standard size."""

    image: Grey
    own: Grey
    """0 on other lines' ink and on erased ink, and 1 elsewhere."""
    from_page: Affine


class Layout:
    def __init__(self, page: Grey, ink: PageInk, turn: int) -> None:
        """Its places are on the reduced page, turned clockwise by `turn` degrees."""
        self.page, self.ink, self.turn = page, ink, turn
        height, width = ink.labels.shape
        self.from_ink = {
            0: affine(1, 0, 0, 0, 1, 0),
            90: affine(0, -1, height, 1, 0, 0),
            180: affine(-1, 0, width, 0, -1, height),
            270: affine(0, 1, 0, -1, 0, width),
        }[turn]
        self.from_page = self.from_ink @ affine(1 / ink.shrink, 0, 0, 0, 1 / ink.shrink, 0)
        self.sheet: Box = tuple(self._turned(np.array([ink.sheet], np.float32))[0].tolist())
        self.boxes = self._turned(ink.marks[:, :4])
        lines, self.owners = group_lines(self.boxes, ink.marks[:, DARKEST])
        self.lines = [line for line in lines if _looks_like_text(line)]

    @cached_property
    def blocks(self) -> list[Block]:
        return find_blocks(self.lines, self.sheet)

    @property
    def amount_of_text(self) -> float:
        """Far more along the lines of a page than across them."""
        return sum(
            max(0, min(line.length, 18) - 3) ** 1.5 * (line.filled / (line.right - line.left)) ** 2
            for line in self.lines
        )

    @property
    def is_mostly_text(self) -> bool:
        """Whether long lines hold so many of the marks that little can run across them."""
        return 2 * sum(line.marks for line in self.lines if line.length > 6) > len(self.boxes)

    @cached_property
    def lines_of_writing(self) -> list[TextLineBox]:
        """Without those that may be a few specks in a row."""
        return [line for line in self.lines if line.filled > 1.8 * line.height]

    @cached_property
    def _inner_marks(self) -> int:
        """How many marks are more than dust, and more than a piece of the sheet's own edge."""
        left, top, right, bottom = self.sheet
        rim = _RIM * min(right - left, bottom - top)
        near, far = self.boxes[:, :2], self.boxes[:, 2:]
        middles, sides = (near + far) / 2, (far - near).min(axis=1)
        inside = (
            (middles > (left + rim, top + rim)) & (middles < (right - rim, bottom - rim))
        ).all(axis=1)
        return int(np.count_nonzero((sides >= 3) & (inside | (sides >= _SMALLEST_CHARACTER))))

    @property
    def is_empty(self) -> bool:
        return not self._inner_marks

    @property
    def has_writing(self) -> bool:
        """Or what may be left of some, in a scan of one bit."""
        return self._inner_marks >= (1 if self.lines_of_writing else _MANY_SPECKS)

    def strip(self, line: TextLineBox) -> Strip:
        scale, angle = STRIP_TEXT_HEIGHT / line.height, math.atan(line.slope)
        cos, sin = scale * math.cos(angle), scale * math.sin(angle)
        width = int(STRIP_TEXT_HEIGHT * (min(line.length, _LONGEST_STRIP) + 1.6))
        x, y = (
            width / 2 - cos * line.x - sin * line.y,
            _STRIP_ROWS / 2 + sin * line.x - cos * line.y,
        )
        from_layout, size = affine(cos, sin, x, -sin, cos, y), (width, _STRIP_ROWS)
        from_page, from_ink = from_layout @ self.from_page, from_layout @ self.from_ink

        window, from_window = _window(from_ink, size)
        kinds = self._kinds_of_labels(line).take(self.ink.labels[window], mode="clip")
        erased = self.ink.erased[window]
        own, foreign = (kinds == 1).view(np.uint8), (kinds == 2).view(np.uint8) | erased
        foreign |= grey(cv2.dilate(foreign, rectangle(3, 3))) & ~grey(cv2.dilate(own, _CROSS))
        kept = _warp(1 - foreign, from_window, size, cv2.INTER_NEAREST)
        return Strip(cut_out(self.page, from_page, size), kept, from_page)

    def _kinds_of_labels(self, line: TextLineBox) -> Grey:
        """1 for the line's own marks, 2 for those of other lines, and 0 for the rest."""
        left, top, right, bottom = self.boxes.T
        middle = line.y + line.slope * ((left + right) / 2 - line.x)
        # Where a tail runs into the next line, the two share a mark.
        shared = (top < middle - 0.25 * line.height) & (bottom > middle + 0.25 * line.height)
        labels = self.ink.marks[:, LABEL]
        kinds = np.zeros(labels.max() + 2, np.uint8)
        aside = np.abs((top + bottom) / 2 - middle) > 0.6 * line.height
        kinds[labels[aside]] = 2
        kinds[labels[shared | (self.owners == line.number)]] = 1
        return kinds

    def _turned(self, boxes: Ints | Floats) -> Floats:
        corners = np.reshape(boxes, (-1, 2, 2)) @ self.from_ink[:2, :2].T + self.from_ink[:2, 2]
        return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _looks_like_text(line: TextLineBox) -> bool:
    sparse = line.filled < 0.28 * (line.right - line.left)
    return not sparse and line.length < 14 * line.marks and (line.marks > 1 or line.length > 2)


def cut_out(page: Grey, from_page: Affine, size: tuple[int, int]) -> Grey:
    """The image of `size` (width, height) that `from_page` makes of the page."""
    window, from_window = _window(from_page, size)
    part, scale = page[window], math.hypot(*from_page[0, :2])
    if scale < 0.7:
        small = rescale(part, scale)
        across, down = part.shape[1] / small.shape[1], part.shape[0] / small.shape[0]
        part, from_window = small, from_window @ affine(across, 0, 0, 0, down, 0)
    return _warp(part, from_window, size, cv2.INTER_CUBIC if scale > 1.5 else cv2.INTER_LINEAR)


def _window(from_image: Affine, size: tuple[int, int]) -> tuple[tuple[slice, slice], Affine]:
    """The part of an image that is needed to fill `size`, and the way there from that part."""
    left, top, right, bottom = (max(0, int(x)) for x in box_on_page((0, 0, *size), from_image))
    window = slice(top, bottom + 2), slice(left, right + 2)
    return window, from_image @ affine(1, 0, left, 0, 1, top)


def _warp(image: Grey, transform: Affine, size: tuple[int, int], method: int) -> Grey:
    # Our places count from a pixel's corner, and OpenCV's from its middle.
    centred = affine(1, 0, -0.5, 0, 1, -0.5) @ transform @ affine(1, 0, 0.5, 0, 1, 0.5)
    return grey(
        cv2.warpAffine(image, centred[:2], size, flags=method, borderMode=cv2.BORDER_REPLICATE)
    )
