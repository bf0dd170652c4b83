"""Find the marks on a whole page, at a size that is just enough to tell lines of text."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey, Ints
from postsort.shared.reading.image.ink import grey, mask_above, measure_levels, rectangle
from postsort.shared.reading.image.long_lines import find_long_lines
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.locate.sheet import find_sheet
from postsort.shared.reading.rules import Box

LEFT, TOP, RIGHT, BOTTOM, AREA, DARKEST, LABEL = range(7)

_WORKING_PIXELS = 900_000
_BROADEST_STROKE = 19
_DEEPEST_SHADOW, _BACKING = 0.65, 0.28
"""Shares of the paper's brightness. Ink is measured against the paper around it down to the
first, and what is darker than the second is no paper."""
_MOST_MARKS = 2500
_STRETCH = 64
"""Pixels of a row that are skipped together where they are all paper."""


class PageInk(NamedTuple):
    shrink: int
    """Pixels of the page to one of these images."""
    sheet: Box
    faint: Grey
    """1 on all that is darker than the paper's grain."""
    labels: Ints
    """Each mark's pixels have its label, and paper has 0."""
    marks: Ints
    """(n, 7): the columns LEFT to LABEL."""
    erased: Grey
    """1 on ink that is no writing, such as long lines."""

    def without(self, boxes: Sequence[Box]) -> Self:
        """With the marks in these boxes of the page erased."""
        marks, erased = self.marks, self.erased.copy() if boxes else self.erased
        for box in np.reshape(boxes, (-1, 4)) / self.shrink:
            middles = (marks[:, :RIGHT] + marks[:, RIGHT:AREA]) / 2
            is_inside = ((middles >= box[:2]) & (middles <= box[2:])).all(axis=1)
            for left, top, right, bottom, _, _, label in marks[is_inside].tolist():
                erased[top:bottom, left:right] |= self.labels[top:bottom, left:right] == label
            marks = marks[~is_inside]
        return self._replace(marks=marks, erased=erased)


def dark_on_light(page: Grey) -> Grey:
    """The page, or its negative if it is dark with a little light writing on it."""
    sample = page[:: 1 + len(page) // 150, :: 1 + page.shape[1] // 300]
    counts = cv2.calcHist([sample], [0], None, [256], [0, 256]).ravel().cumsum()
    darkest, paper, most, lightest = counts.searchsorted(
        np.multiply((0.002, 0.5, 0.85, 0.998), counts[-1])
    )
    is_negative = paper < 110 and lightest - paper > 3 * max(20, paper - darkest, most - paper)
    return grey(cv2.bitwise_not(page)) if is_negative else page


def find_page_ink(page: Grey) -> PageInk:
    shrink = min(math.ceil(math.sqrt(page.size / _WORKING_PIXELS)), min(page.shape))
    height, width = page.shape[0] // shrink, page.shape[1] // shrink
    if shrink == 1:
        small = grey(cv2.GaussianBlur(page, (3, 3), 0.5))
    else:
        whole = page[: height * shrink, : width * shrink]
        small = grey(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))
    reach = rectangle(_BROADEST_STROKE, _BROADEST_STROKE)
    paper = grey(cv2.morphologyEx(small, cv2.MORPH_CLOSE, reach))
    bright = max(40, _brightness(paper))
    shadow = np.full_like(paper, round(_DEEPEST_SHADOW * bright))
    dark = grey(cv2.divide(paper - small, cv2.max(paper, shadow), scale=220))
    level, grain, _ = measure_levels(np.ascontiguousarray(dark[::3, ::3]))
    floor = level + max(8, 3.5 * grain)
    faint = mask_above(dark, floor) & mask_above(paper, _BACKING * bright)
    # Against the darkest ink nearby, so that pencil is found on a page that has black print too.
    nearby = cv2.convertScaleAbs(cv2.dilate(dark, rectangle(11, 11)), alpha=0.36, beta=0.64 * level)
    mask = faint & (dark > nearby)

    labels, marks = find_marks(mask, dark)
    long_lines = _long_lines(labels, marks)
    if long_lines.any():
        labels, marks = find_marks(mask - long_lines, dark)
    marks = marks[(marks[:, DARKEST] > level + 1.5 * (floor - level)) & (marks[:, AREA] > 2)]
    # What is left of a frame or of the sheet's own edge spans much and fills little.
    sides = marks[:, RIGHT:AREA] - marks[:, :RIGHT]
    is_frame = (sides.min(axis=1) > min(mask.shape) / 4) & (
        marks[:, AREA] < sides.prod(axis=1) / 16
    )
    # A sliver of the backing is thin enough to pass for a stroke.
    at_border = (marks[:, :RIGHT] == 0).any(axis=1) | (marks[:, RIGHT:AREA] == (width, height)).any(
        axis=1
    )
    is_frame |= at_border & (sides.max(axis=1) > 10 * sides.min(axis=1)) & (sides.max(axis=1) > 60)
    sheet = find_sheet(paper)
    marks = marks[~is_frame & sheet.holds(marks[:, :RIGHT] + sides // 2)]
    if len(marks) > _MOST_MARKS:
        marks = marks[np.argsort(-marks[:, AREA] * marks[:, DARKEST])[:_MOST_MARKS]]
    return PageInk(shrink, sheet.box, faint, labels, marks, long_lines)


def _brightness(paper: Grey) -> int:
    levels = np.sort(paper[::16, ::16], axis=None)
    return int(levels[int(0.85 * len(levels))])


def find_marks(mask: Grey, dark: Grey, connectivity: int = 8) -> tuple[Ints, Ints]:
    """The labels of a mask's connected parts, and a row of facts for each."""
    count, found = cv2.connectedComponents(mask, connectivity=connectivity)
    labels, marks = np.asarray(found, np.int32), np.zeros((count, 7), np.int32)
    _measure_marks(labels, dark, marks)
    return labels, marks[1:]


def _long_lines(labels: Ints, marks: Ints) -> Grey:
    """Long means several times the size of the writing, whose own strokes must stay."""
    found = np.zeros(labels.shape, np.uint8)
    sides = marks[:, [RIGHT, BOTTOM]] - marks[:, [LEFT, TOP]]
    shorter, longer = sides.min(axis=1), sides.max(axis=1)
    letters = (shorter >= 4) & (longer < 3 * shorter) & (longer < min(labels.shape) / 4)
    size = 0.0
    if letters.any():
        order = np.argsort(longer[letters])
        weights = np.cumsum((longer * marks[:, DARKEST])[letters][order])
        size = float(longer[letters][order][weights.searchsorted(weights[-1] / 2)])
    shortest = int(max(45, 2.8 * size))
    for left, top, right, bottom, _, _, label in marks[longer > shortest].tolist():
        window = slice(max(0, top - 1), bottom + 1), slice(max(0, left - 1), right + 1)
        mark = (labels[window] == label).view(np.uint8)
        found[window] |= find_long_lines(mark, shortest, thickest=int(max(4, size / 6)))
    return found


@kernel
def _measure_marks(labels: Ints, dark: Grey, marks: Ints) -> None:
    for y in range(labels.shape[0]):
        for start in range(0, labels.shape[1], _STRETCH):
            stretch = labels[y, start : start + _STRETCH]
            highest = np.int32(0)
            for at in range(len(stretch)):
                highest = max(highest, stretch[at])
            for at in range(len(stretch) if highest else 0):
                if stretch[at] > 0:
                    mark, x = marks[np.uint32(stretch[at])], start + at
                    if mark[AREA] == 0:
                        mark[LEFT], mark[TOP], mark[LABEL] = x, y, stretch[at]
                    mark[LEFT], mark[RIGHT] = min(mark[LEFT], x), max(mark[RIGHT], x + 1)
                    mark[BOTTOM] = y + 1
                    mark[AREA] += 1
                    mark[DARKEST] = max(mark[DARKEST], dark[y, x])
