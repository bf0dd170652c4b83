"""Group a page's marks into lines of text, by joining neighbours across ever wider gaps."""

from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.kernels import kernel

_Sums = NDArray[np.float64]
# Each mark counts by its width. The sums give a line's middle, slope and height.
_LEFT, _RIGHT, _WEIGHT, _X, _Y, _XX, _XY, _HEIGHT, _COUNT = range(9)

_PASSES = np.array(
    [
        # The widest gap in heights, the least ratio of heights, and whether small marks join.
        (0.5, 0.62, 0),
        (1.0, 0.55, 0),
        (0.7, 0.42, 1),
        (1.8, 0.45, 1),
        (1.0, 0.36, 1),
        (3.6, 0.5, 1),
    ]
)
_SMALLEST_TEXT = 4


class TextLineBox(NamedTuple):
    """Where a line stands, in the pixels of the marks."""

    number: int
    """The owner of its marks."""
    left: float
    right: float
    y: float
    """Of its middle."""
    slope: float
    height: float
    """Of a typical mark."""
    marks: int
    filled: float
    """The sum of its marks' widths."""
    darkness: float

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def length(self) -> float:
        """In heights."""
        return (self.right - self.left) / self.height

    def y_at(self, x: float) -> float:
        return self.y + self.slope * (x - self.x)


def group_lines(boxes: Floats, darkness: Ints) -> tuple[list[TextLineBox], Ints]:
    """The lines among `boxes` (n, 4), and the number of the line or lone mark that owns each."""
    lines, owners = _group(boxes, darkness, 0.0)
    if long := [line for line in lines if line.length > 5 and line.marks > 2]:
        slope = median(line.slope for line in long)
        if abs(slope) > 0.03:
            return _group(boxes, darkness, slope)
    return lines, owners


def _group(boxes: Floats, darkness: Ints, slope: float) -> tuple[list[TextLineBox], Ints]:
    left, top, right, bottom = boxes.astype(np.float64).T
    width, x, y = right - left, (left + right) / 2, (top + bottom) / 2
    height = np.maximum(bottom - top - 0.7 * abs(slope) * width, 1)
    weight = np.minimum(width, 3 * height) + 0.2 * height
    terms = np.ones_like(x), x, y, x * x, x * y, height
    sums = np.stack([left, right, *(weight * term for term in terms), terms[0]], axis=1)
    owners = np.arange(len(boxes), dtype=np.int32)
    shapes = np.empty((len(boxes), 4))
    _join(sums, np.argsort(weight * height).astype(np.int32), slope, shapes, owners)
    filled = np.bincount(owners, width, len(owners))
    inked = np.bincount(owners, width * darkness, len(owners))
    spans = sums[:, _RIGHT] - sums[:, _LEFT]
    is_line = (
        (sums[:, _COUNT] > 0) & (shapes[:, 3] >= _SMALLEST_TEXT) & (spans > 1.5 * shapes[:, 3])
    )
    lines = []
    for number in np.flatnonzero(is_line).tolist():
        (start, end), (at, level, fall, tall) = sums[number, :2].tolist(), shapes[number].tolist()
        level += fall * ((start + end) / 2 - at)
        count = int(sums[number, _COUNT])
        lines.append(
            TextLineBox(
                number,
                start,
                end,
                level,
                fall,
                tall,
                count,
                filled[number],
                inked[number] / filled[number],
            )
        )
    return lines, owners


@kernel
def _shape(sums: _Sums, slope: float, shape: _Sums) -> None:
    """A point on the line, its slope and its height. A short line keeps the page's `slope`."""
    weight = sums[_WEIGHT]
    x, y, height = sums[_X] / weight, sums[_Y] / weight, sums[_HEIGHT] / weight
    stiffness = 3 * height * height
    spread = sums[_XX] / weight - x * x
    own = (sums[_XY] / weight - x * y + stiffness * slope) / (spread + stiffness)
    shape[0], shape[1], shape[2], shape[3] = x, y, own, height


@kernel
def _join(sums: _Sums, order: Ints, slope: float, shapes: _Sums, owners: Ints) -> None:
    count = sums.shape[0]
    for line in range(count):
        _shape(sums[line], slope, shapes[line])
    for step in range(2 * _PASSES.shape[0]):
        widest, least_ratio = _PASSES[step // 2, 0], _PASSES[step // 2, 1]
        for one in order:
            if sums[one, _COUNT] == 0:
                continue
            best, least, small = -1, 1e9, False
            height, width = shapes[one, 3], sums[one, _RIGHT] - sums[one, _LEFT]
            for other in range(count):
                start = max(sums[one, _LEFT], sums[other, _LEFT])
                end = min(sums[one, _RIGHT], sums[other, _RIGHT])
                low, high = min(height, shapes[other, 3]), max(height, shapes[other, 3])
                if start - end > widest * high or other == one or sums[other, _COUNT] == 0:
                    continue
                x, gap = (start + end) / 2, max(0.0, start - end) / high
                drop = shapes[one, 1] + shapes[one, 2] * (x - shapes[one, 0])
                drop = abs(drop - shapes[other, 1] - shapes[other, 2] * (x - shapes[other, 0]))
                drop /= high
                is_small = low < least_ratio * high
                if not is_small:
                    fits = drop < 0.42 + 0.06 * min(gap, 2) and gap < widest * (1 + low / high) / 2
                else:
                    # A dot, a dash or a broken stroke joins a line, but text never joins a logo.
                    fits = _PASSES[step // 2, 2] > 0 and height == low and width < 1.6 * high
                    fits &= width < 2.2 * height or height < _SMALLEST_TEXT + 2 or low > 0.12 * high
                    fits &= drop < 0.8 and gap < 0.9 and sums[one, _COUNT] <= 4
                    fits &= sums[other, _RIGHT] - sums[other, _LEFT] > 1.3 * high
                if fits and drop + 0.15 * gap + 0.3 * is_small < least:
                    best, least, small = other, drop + 0.15 * gap + 0.3 * is_small, is_small
            if best >= 0:
                sums[best, _LEFT] = min(sums[best, _LEFT], sums[one, _LEFT])
                sums[best, _RIGHT] = max(sums[best, _RIGHT], sums[one, _RIGHT])
                for term in range(_WEIGHT, _WEIGHT if small else _COUNT + 1):
                    sums[best, term] += sums[one, term]
                _shape(sums[best], slope, shapes[best])
                sums[one, _COUNT], owners[one] = 0, best
    for mark in range(count):
        while owners[owners[mark]] != owners[mark]:
            owners[mark] = owners[owners[mark]]
