"""Find long thin lines that need not be straight: ruling, frames, folds and a postmark's waves."""

import cv2
import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, rectangle
from postsort.shared.reading.kernels import kernel

_Totals = NDArray[np.int16]

# What a path gains on a thin stroke, pays in thick ink or on paper, and pays for a step sideways.
_THIN, _THICK, _PAPER, _SIDEWAYS = 4, -1, -10, 5
_SLACK = 22
"""A pixel is on the line if the best path through it gains nearly as much as any near it."""


def find_long_lines(mask: Grey, shortest: int, thickest: int) -> Grey:
    """1 on the pixels of `mask` that are in such a line, but not where a stroke crosses it."""
    found = np.zeros_like(mask)
    if mask.shape[0] > shortest:
        found |= _upright_lines(np.ascontiguousarray(mask), shortest, thickest)
    if mask.shape[1] > shortest:
        found |= grey(cv2.transpose(_upright_lines(grey(cv2.transpose(mask)), shortest, thickest)))
    return found


def _upright_lines(mask: Grey, shortest: int, thickest: int) -> Grey:
    thick = grey(cv2.morphologyEx(mask, cv2.MORPH_OPEN, rectangle(thickest + 1, 1)))
    down, up = np.zeros((2, *mask.shape), np.int16)
    _best_paths(mask, thick, down, up)
    totals = down + up
    nearby = cv2.dilate(totals, rectangle(13, 1))
    on_line = (totals >= np.maximum(nearby - _SLACK, _THIN * shortest)).view(np.uint8)
    return grey(cv2.dilate(on_line, rectangle(3, 1))) & (mask - thick)


@kernel
def _best_paths(mask: Grey, thick: Grey, down: _Totals, up: _Totals) -> None:
    """What the best path that ends at each pixel gains, coming from above and from below."""
    height = mask.shape[0]
    for y in range(1, height):
        _next_row(mask[y], thick[y], down[y - 1], down[y])
        _next_row(mask[height - 1 - y], thick[height - 1 - y], up[height - y], up[height - 1 - y])


@kernel
def _next_row(mask: Grey, thick: Grey, last: _Totals, row: _Totals) -> None:
    for x in range(row.shape[0] - 2):
        gain = _PAPER + mask[x + 1] * (_THIN - _PAPER) + thick[x + 1] * (_THICK - _THIN)
        best = max(last[x + 1], np.int16(max(last[x], last[x + 2]) - _SIDEWAYS))
        row[x + 1] = max(np.int16(0), min(np.int16(16_000), np.int16(best + gain)))
