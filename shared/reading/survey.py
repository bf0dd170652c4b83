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
from postsort.shared.reading.ruling import FAINT, erase_ruling
from postsort.shared.reading.tilt import measure_tilt

Affine = NDArray[np.float64]
"""3 x 3: takes (x, y, 1) on the page to its place in an image made from the page."""

_FIELD_SIDE = 128
_PAGE_PIXELS = 1_200_000
_SMALLEST_WRITING = 7
_LONGEST_LINE = 45
"""In heights of its characters."""


class Look(NamedTuple):
    """One way to tell ink from paper. No single way suits every pen and paper."""

    share: float = 0.24
    """How far from paper to the darkest ink a pixel must be to count as ink."""
    blur: float = 0.7
    level: bool = True
    """Whether to turn tilted writing level."""


class Writing(NamedTuple):
    dark: Grey
    mask: Grey
    """1 on the ink of the line, and 0 elsewhere."""
    levels: Levels
    threshold: float
    box: tuple[int, int, int, int]
    """Left, top, right and bottom of the mask."""
    height: float
    """Of a typical character."""
    middle: float
    crowded: bool
    from_page: Affine

    @property
    def is_one_line(self) -> bool:
        """Whether this is all there is on the page, and short enough to be a code."""
        return not self.crowded and self.box[2] - self.box[0] < _LONGEST_LINE * self.height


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
    x, y, x_end, y_end = box_on_page(box, writing.from_page).clip(0).astype(int).tolist()
    close = _survey(page[y : y_end + 1, x : x_end + 1], min(2, scale * 44 / writing.height), look)
    return close and close._replace(from_page=close.from_page @ affine(1, 0, -x, 0, 1, -y))


def affine(*first_two_rows: float) -> Affine:
    return np.array([*first_two_rows, 0, 0, 1], float).reshape(3, 3)


def box_on_page(box: tuple[float, float, float, float], from_page: Affine) -> NDArray[np.float64]:
    left, top, right, bottom = box
    corners = np.linalg.solve(from_page, [[left, right] * 2, [top, top, bottom, bottom], [1] * 4])
    return np.concatenate([corners[:2].min(axis=1), corners[:2].max(axis=1)])


def _survey(page: Grey, scale: float, look: Look) -> Writing | None:
    from_page = affine(scale, 0, 0, 0, scale, 0)
    dark = darkness(page if scale == 1 else rescale(page, scale), look.blur)
    levels = measure_levels(dark)
    if levels.blank:
        return None
    extent = np.ones_like(dark)
    if look.level and (tilt := measure_tilt(mask_above(dark, levels.threshold(FAINT)))):
        turn, size = _levelling(dark.shape, tilt)
        dark = grey(cv2.warpAffine(dark, turn[:2], size, borderValue=(levels.paper,)))
        extent = grey(cv2.warpAffine(extent, turn[:2], size, flags=cv2.INTER_NEAREST))
        from_page = turn @ from_page
    if (unruled := erase_ruling(dark, levels)) is not dark:
        ruled, dark, levels = levels, unruled, measure_levels(unruled)
        if levels.blank or levels.ink - levels.paper < 0.2 * (ruled.ink - ruled.paper):
            return None
    return _pick_line(dark, levels, levels.threshold(look.share), extent, from_page)


def _levelling(shape: tuple[int, ...], tilt: float) -> tuple[Affine, tuple[int, int]]:
    height, width = shape
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    size = int(width * cos + height * abs(sin)) + 1, int(height * cos + width * abs(sin)) + 1
    x = size[0] / 2 - (cos * width + sin * height) / 2
    y = size[1] / 2 - (cos * height - sin * width) / 2
    return affine(cos, sin, x, -sin, cos, y), size


def _pick_line(
    dark: Grey, levels: Levels, threshold: float, extent: Grey, from_page: Affine
) -> Writing | None:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask_above(dark, threshold))
    left, top, width, height, area = stats[1:].T
    middle, size = top + height / 2, np.maximum(width, height)
    solid = np.bincount(labels[dark > threshold + 0.2 * (levels.ink - threshold)], None, count)[1:]
    tall = (height >= _SMALLEST_WRITING) & (width < 14 * height) & (solid > 0)
    if not tall.any():
        return None
    weight = (solid + 0.2 * area) * tall * np.minimum(1, height / (0.6 * height[tall].max())) ** 2
    typical, centre = _weighted_median(height, weight), _weighted_median(middle, weight)

    off_line = np.abs(middle - centre) / typical
    flat = (height < 0.25 * typical) & (width > 2.5 * height)
    speck = (size < 0.12 * typical) | ((solid == 0) & (size < 0.4 * typical))
    on_line = off_line < np.where(flat & (middle > centre), 0.6, 0.75)
    kept = on_line & ~speck
    elsewhere = ~on_line & ~flat & (solid > 0) & (height >= 4)
    if elsewhere.any():
        # The edge of the field may cut through its neighbours' writing.
        inner = cv2.erode(extent, None, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        cut_off = np.bincount(labels[inner == 0], None, count)[1:] > 0
        elsewhere &= ~(cut_off & (height < 0.7 * typical))
    crowded = (
        np.any(elsewhere & (height > 0.55 * typical))
        or np.count_nonzero(elsewhere & (height > 0.2 * typical)) >= 4
        or np.count_nonzero(elsewhere) >= 12
    )
    if not kept.any():
        kept = tall
    box = left[kept].min(), top[kept].min(), (left + width)[kept].max(), (top + height)[kept].max()
    mask = np.concatenate([[False], kept]).view(np.uint8).take(labels)
    corners = int(box[0]), int(box[1]), int(box[2]), int(box[3])
    return Writing(
        dark, mask, levels, threshold, corners, typical, centre, bool(crowded), from_page
    )


def _weighted_median(values: NDArray[np.floating], weights: NDArray[np.floating]) -> float:
    order = values.argsort()
    running = weights[order].cumsum()
    return float(values[order[running.searchsorted(running[-1] / 2)]])
