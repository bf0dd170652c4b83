"""Sort the marks on a page into one row of characters, specks, and whatever else there is."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey, Ints
from postsort.shared.reading.image.crops import FAINTEST_INK
from postsort.shared.reading.image.ink import mask_above
from postsort.shared.reading.kernels import kernel

_SMALLEST_WRITING = 7
_NO_MARK = [0] * 7

Row = tuple[Grey, tuple[int, int, int, int], float, float, bool]
"""The row's mask, its box, its typical height, its middle, and whether there is more writing."""


def pick_row(dark: Grey, threshold: float, solid_from: float, inner: Grey) -> Row | None:
    """None where there are only specks. `inner` is 0 on the edge of the page and beyond."""
    mask = mask_above(dark, threshold)
    x, y, columns, rows = cv2.boundingRect(mask)
    if not columns:
        return None
    inked = slice(y, y + rows), slice(x, x + columns)
    count, found = cv2.connectedComponents(mask[inked])
    labels = np.asarray(found, np.int32)
    facts = np.zeros((count, 7), np.int32)
    _measure_marks(labels, x, y, dark, int(solid_from), inner, facts)
    faint = solid_from < FAINTEST_INK
    marks = [
        _NO_MARK if _is_page_edge(mark, dark.shape, faint) else mark for mark in facts[1:].tolist()
    ]
    tall = [
        (bottom - top, (top + bottom) / 2, solid + 0.2 * area)
        for left, top, right, bottom, area, solid, _ in marks
        if solid and bottom - top >= _SMALLEST_WRITING and right - left < 14 * (bottom - top)
    ]
    if not tall:
        return None
    full = 0.6 * max(tall)[0]
    weights = [ink * min(1, height / full) ** 2 for height, _, ink in tall]
    typical = _weighted_median([mark[0] for mark in tall], weights)
    centre = _weighted_median([mark[1] for mark in tall], weights)

    kept, elsewhere = [False], []
    for left, top, right, bottom, _, solid, cut_off in marks:
        width, height = (right - left) / typical, (bottom - top) / typical
        drop = ((top + bottom) / 2 - centre) / typical
        flat = height < 0.25 and width > 2.5 * height
        on_line = -0.75 < drop < (0.6 if flat else 0.75)
        kept.append(on_line and max(width, height) >= (0.12 if solid else 0.4))
        # The edge of a field may cut through its neighbours' writing.
        if not (on_line or flat or (cut_off and height < 0.7)) and solid and bottom - top >= 4:
            elsewhere.append(height)
    crowded = (
        max(elsewhere, default=0) > 0.55
        or sum(height > 0.2 for height in elsewhere) >= 4
        or len(elsewhere) >= 25
    )
    if not all(kept[1:]):
        mask[inked] = np.array(kept, np.uint8).take(labels)
        x, y, columns, rows = cv2.boundingRect(mask)
    return mask, (x, y, x + columns, y + rows), typical, centre, crowded or not columns


def _is_page_edge(mark: list[int], shape: tuple[int, ...], faint: bool) -> bool:
    """A scanner's shadow: thin or faint, and along the whole of one side or more."""
    left, top, right, bottom, area, _, on_edge = mark
    if not on_edge:
        return False
    length = max(right - left, bottom - top)
    spans_page = right - left > 0.85 * shape[1] or bottom - top > 0.85 * shape[0]
    thin = area < 0.04 * min(shape) * on_edge
    return spans_page and on_edge > 0.7 * length and (thin or faint)


def _weighted_median(values: list[float], weights: list[float]) -> float:
    half = sum(weights) / 2
    for value, weight in sorted(zip(values, weights, strict=True)):
        if (half := half - weight) <= 0:
            return value
    return max(values)


@kernel
def _measure_marks(
    labels: Ints, left: int, top: int, dark: Grey, solid_from: int, inner: Grey, facts: Ints
) -> None:
    """For each mark: left, top, right, bottom, pixels, solidly dark pixels, pixels on the edge."""
    for y in range(top, top + labels.shape[0]):
        marks = labels[y - top]
        for x in range(left, left + labels.shape[1]):
            mark = np.uint32(marks[np.uint32(x - left)])
            if mark > 0:
                if facts[mark, 4] == 0:
                    facts[mark, 0], facts[mark, 1] = x, y
                facts[mark, 0], facts[mark, 2] = min(facts[mark, 0], x), max(facts[mark, 2], x + 1)
                facts[mark, 3] = y + 1
                facts[mark, 4] += 1
                facts[mark, 5] += dark[y, x] > solid_from
                facts[mark, 6] += inner[y, x] == 0
