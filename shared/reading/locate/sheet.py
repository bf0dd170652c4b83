"""Find the piece of mail in a picture that also shows a table or a scanner's backing."""

from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Grey, Ints
from postsort.shared.reading.image.ink import grey, rectangle
from postsort.shared.reading.rules import Box

_STEP = 4
_EDGE = 11
"""Grey levels between neighbours that make an edge."""
_SMALLEST_PART, _SMALLEST_SHEET = 0.025, 0.2
"""Shares of the picture. A sharp shadow cuts a sheet into parts."""


class Sheet(NamedTuple):
    box: Box
    inside: Grey
    """1 on the sheet, at a reduced size."""

    def holds(self, points: Ints) -> Flags:
        xs, ys = (points // _STEP).T
        return np.asarray(self.inside[ys, xs] > 0)


def find_sheet(paper: Grey) -> Sheet:
    """In the pixels of `paper`. It is the whole picture, unless edges enclose a sheet."""
    small = np.ascontiguousarray(paper[::_STEP, ::_STEP])
    height, width = small.shape
    even = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, rectangle(3, 3)) < _EDGE
    _, labels, stats, _ = cv2.connectedComponentsWithStats(even.view(np.uint8), connectivity=4)
    left, top, across, down, area = stats.T
    sides = np.sum([left == 0, top == 0, left + across == width, top + down == height], axis=0)
    is_part = (area > _SMALLEST_PART * small.size) & (sides == 0)
    is_part |= (area > 2 * _SMALLEST_SHEET * small.size) & (sides == 1)
    is_part[0] = False
    inside = np.ones_like(small)
    if (covered := area[is_part].sum()) > _SMALLEST_SHEET * small.size:
        hull = np.zeros_like(small)
        parts = is_part.view(np.uint8).take(labels)
        outlines, _ = cv2.findContours(parts, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(outlines)), (1,))
        if hull[height // 2, width // 2] and covered > 0.65 * cv2.countNonZero(hull):
            inside = grey(cv2.dilate(hull, rectangle(3, 3)))
    x, y, columns, rows = (_STEP * side for side in cv2.boundingRect(inside))
    return Sheet((x, y, x + columns, y + rows), inside)
