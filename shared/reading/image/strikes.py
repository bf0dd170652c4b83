"""Tell whether a stroke runs through a row of characters from end to end."""

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.image.ink import Levels, mask_above
from postsort.shared.reading.kernels import kernel

_BY_HAND, _RULING = 0.42, 0.72
"""How dark a stroke must be beside the ink: any stroke, and one that runs from edge to edge."""
_MOST_MISSED = 0.11
_PAPER = 3.0
_STEP = 0.42
"""What a path pays for a step up or down, and for a column without ink."""


def is_struck_out(dark: Grey, levels: Levels, box: tuple[int, int, int, int]) -> bool:
    """`dark` still has its ruling, and `box` holds the characters."""
    left, top, right, bottom = box
    if right - left <= 1.8 * (bottom - top) or bottom == top:
        return False
    ends = (right - left) // 14
    middle = dark[top:bottom, left + ends : right - ends]
    if (
        np.count_nonzero(middle.max(axis=0) < levels.threshold(_BY_HAND))
        > _MOST_MISSED / _PAPER * middle.shape[1]
    ):
        return False
    mask = mask_above(dark[top:bottom], levels.threshold(_BY_HAND))
    if mask[:, :2].any() and mask[:, -2:].any() and min(left, mask.shape[1] - right) > 3:
        mask = mask_above(dark[top:bottom], levels.threshold(_RULING))
    mask = np.ascontiguousarray(mask[:, left + ends : right - ends].T)
    # In its middle a stroke is well inside the row, which an underline never is.
    third, rim = len(mask) // 3, (bottom - top + 3) // 4
    mask[third:-third, :rim] = mask[third:-third, -rim:] = 0
    return _cheapest_crossing(
        mask, np.zeros((2, bottom - top + 2), np.float32)
    ) < _MOST_MISSED * len(mask)


@kernel
def _cheapest_crossing(columns: Grey, totals: Floats) -> float:
    rows = columns.shape[1]
    for x in range(columns.shape[0]):
        last, this = totals[x % 2], totals[1 - x % 2]
        last[0] = last[rows + 1] = 1e9
        for y in range(rows):
            best = min(last[y + 1], min(last[y], last[y + 2]) + _STEP)
            this[y + 1] = best + _PAPER * (1 - columns[x, y])
    least = 1e9
    for y in range(rows):
        least = min(least, totals[columns.shape[0] % 2, y + 1])
    return least
