"""Describe a glyph by the directions of its edges, whatever its size, place and slant.

1. Normalise by moments: centre the ink, remove its slant, and scale 4.2 standard deviations to
   24 pixels. The aspect ratio r only becomes sqrt(sin(pi r / 2)), so that a 1 stays thin.
2. Split the Sobel gradient into 8 directions, pool each with a Gaussian on a 6 x 6 grid, take
   square roots and scale to unit length.
"""

import math
from functools import lru_cache
from threading import get_ident

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Grey, Ints, aligned_zeros
from postsort.shared.reading.kernels import kernel

SIDE = 32
GRID = 6
DIRECTIONS = 8
FEATURES = GRID * DIRECTIONS * GRID
MASS, CENTRE_X, CENTRE_Y, SPREAD_X, SPREAD_Y, SLANT = range(6)

_PITCH = SIDE + 16
"""From one row of the canvas to the next: room for a blank rim, in whole cache lines."""
_ROW = DIRECTIONS * SIDE
# The workspace holds the canvas, its planes of directions, those pooled down the columns, and the
# image's rows once resampled. At fixed places in one array, the compiler knows that none overlap.
_PLANES_AT = (SIDE + 3) * _PITCH
_POOLED_AT = _PLANES_AT + SIDE * _ROW
_ROWS_AT = _POOLED_AT + GRID * _ROW + 2 * SIDE
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_DIAGONAL = np.float32(math.sqrt(2))

Quads = NDArray[np.uint32]
"""(3, n): four neighbouring pixels in one word, the column of the first, and their row. Most of
an image is paper, so the kernels go through a list of the quads that hold ink."""


def _pooling_weights() -> Floats:
    cell = 26 / GRID
    centres = (SIDE - 1) / 2 + (np.arange(GRID) - (GRID - 1) / 2) * cell
    weights = np.exp(-0.5 * ((np.arange(SIDE) - centres[:, None]) / (0.48 * cell)) ** 2)
    return np.where(weights > 0.004, weights, 0).astype(np.float32)


def _turned_order() -> Ints:
    cells = np.arange(FEATURES, dtype=np.int32).reshape(GRID, DIRECTIONS, GRID)
    return np.roll(cells[::-1, :, ::-1], DIRECTIONS // 2, axis=1).ravel()


_POOLING = _pooling_weights()
_TAPS = int((_POOLING > 0).sum(axis=1).max())
_FIRST_TAPS = np.minimum((_POOLING > 0).argmax(axis=1), SIDE - _TAPS).astype(np.uint8)
TURNED = _turned_order()
"""`features[:, TURNED]` describes the same glyphs upside down."""


def describe_crops(inks: Grey) -> Floats:
    """Features (n, 288) of ink images (n, height, width) that hold one glyph each."""
    words, features = _as_words(inks), np.empty((len(inks), FEATURES), np.float32)
    quads = np.empty((3, words.shape[1] * words.shape[2] + 1), np.uint32)
    firsts = np.empty(words.shape[2] + 1, np.int32)
    moments = np.empty(6, np.float32)
    _describe_crops(words, quads, firsts, moments, _workspace(inks.shape[1], get_ident()), features)
    return features


class ListedInk:
    """A line's ink, ready to have glyphs cut out of it."""

    def __init__(self, ink: Grey) -> None:
        words = _as_words(ink)
        self._quads, self._own = np.empty((2, 3, words.size + 1), np.uint32)
        self._firsts = np.empty(words.shape[1] + 1, np.int32)
        _list_quads(words, self._quads, self._firsts)

    def describe(self, seams: Ints, spans: Ints) -> tuple[Floats, Floats]:
        """Features (n, 288) and moments (n, 6) of the ink between each pair of seams."""
        features = np.empty((len(spans), FEATURES), np.float32)
        moments = np.empty((len(spans), 6), np.float32)
        work = _workspace(seams.shape[1], get_ident())
        _describe_spans(self._quads, self._firsts, seams, spans, self._own, moments, work, features)
        return features, moments


def _as_words(inks: Grey) -> NDArray[np.uint32]:
    *rest, width = inks.shape
    if width % 4:
        inks = np.concatenate([inks, np.zeros((*rest, -width % 4), np.uint8)], axis=-1)
    return np.ascontiguousarray(inks).view("<u4")


@lru_cache(maxsize=16)
def _workspace(height: int, thread: int) -> Floats:
    """One for each `thread`, since kernels run without the interpreter's lock."""
    return aligned_zeros(_ROWS_AT + (height + 2) * SIDE)


@kernel
def _describe_crops(
    words: NDArray[np.uint32],
    quads: Quads,
    firsts: Ints,
    moments: Floats,
    work: Floats,
    features: Floats,
) -> None:
    for crop in range(words.shape[0]):
        _list_quads(words[crop], quads, firsts)
        _describe(
            quads, np.int32(firsts[words.shape[2]]), words.shape[1], moments, work, features[crop]
        )


@kernel
def _describe_spans(
    quads: Quads,
    firsts: Ints,
    seams: Ints,
    spans: Ints,
    own: Quads,
    moments: Floats,
    work: Floats,
    features: Floats,
) -> None:
    for glyph in range(spans.shape[0]):
        count = _cut_out(quads, firsts, seams[spans[glyph, 0]], seams[spans[glyph, 1]], own)
        _describe(own, count, seams.shape[1], moments[glyph], work, features[glyph])


@kernel
def _list_quads(words: NDArray[np.uint32], quads: Quads, firsts: Ints) -> None:
    """From left to right; `firsts` says where in the list each column of quads starts."""
    count = np.uint64(0)
    for column in range(words.shape[1]):
        firsts[column] = count
        for y in range(words.shape[0]):
            word = words[y, column]
            quads[0, count], quads[1, count], quads[2, count] = word, 4 * column, y
            count += np.uint64(word != 0)
    firsts[words.shape[1]] = count


@kernel
def _cut_out(quads: Quads, firsts: Ints, left: Ints, right: Ints, own: Quads) -> np.int32:
    start, end = left[0], right[0]
    for y in range(left.shape[0]):
        start, end = min(start, left[y]), max(end, right[y])
    count, full = np.uint64(0), 0xFFFFFFFF
    for at in range(np.uint64(firsts[start // 4]), np.uint64(firsts[(end + 3) // 4])):
        x, y = np.int64(quads[1, at]), quads[2, at]
        before, upto = min(4, max(0, left[y] - x)), min(4, max(0, right[y] - x))
        word = quads[0, at] & (full << 8 * before) & ~(full << 8 * upto)
        own[0, count], own[1, count], own[2, count] = word, x, y
        count += np.uint64(word != 0)
    return np.int32(count)


@kernel
def _describe(
    quads: Quads, count: np.int32, height: int, moments: Floats, work: Floats, features: Floats
) -> None:
    _measure(quads, count, moments)
    _normalise(quads, count, height, moments, work)
    _split_gradient(work)
    _pool(work, features)


@kernel
def _pixels(word: np.uint32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    a, b, c, d = np.uint8(word), np.uint8(word >> 8), np.uint8(word >> 16), np.uint8(word >> 24)
    return np.float32(a), np.float32(b), np.float32(c), np.float32(d)


@kernel
def _measure(quads: Quads, count: np.int32, moments: Floats) -> None:
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for at in range(count):
        a, b, c, d = _pixels(quads[0, at])
        x, y = float(quads[1, at]), float(quads[2, at])
        ink, lever = float(a + b + c + d), float(b + 2.0 * c + 3.0 * d)
        mass += ink
        sum_x += ink * x + lever
        sum_y += ink * y
        sum_xx += (ink * x + 2 * lever) * x + float(b + 4.0 * c + 9.0 * d)
        sum_xy += (ink * x + lever) * y
        sum_yy += ink * y * y
    share = 1 / max(mass, 1.0)
    centre_x, centre_y = sum_x * share, sum_y * share
    variance_y = sum_yy * share - centre_y * centre_y + 0.1
    covariance = sum_xy * share - centre_x * centre_y
    slant = min(1.2, max(-1.2, covariance / variance_y))
    variance_x = sum_xx * share - centre_x * centre_x + 0.1
    moments[MASS] = mass / 255
    moments[CENTRE_X], moments[CENTRE_Y] = centre_x + 0.5, centre_y + 0.5
    moments[SPREAD_X] = math.sqrt(variance_x - 2 * slant * covariance + slant * slant * variance_y)
    moments[SPREAD_Y] = math.sqrt(variance_y)
    moments[SLANT] = slant


@kernel
def _covered(distance: np.float32, reach: np.float32) -> np.float32:
    """The share of a pixel at `distance` that a box covers, if it first touches at `reach`."""
    return min(_ONE, max(_ZERO, reach - abs(distance)))


@kernel
def _normalise(quads: Quads, count: np.int32, height: int, moments: Floats, work: Floats) -> None:
    """Resample with a box filter, along the rows and then down, so that thin strokes survive."""
    spread_x, spread_y, slant = moments[SPREAD_X], moments[SPREAD_Y], moments[SLANT]
    ratio = math.sqrt(math.sin(math.pi / 2 * min(spread_x, spread_y) / max(spread_x, spread_y)))
    step_x = np.float32(4.2 * spread_x / (24 * ratio if spread_x < spread_y else 24.0))
    step_y = np.float32(4.2 * spread_y / (24.0 if spread_x < spread_y else 24 * ratio))
    reach_x = _HALF + max(_HALF, np.float32(0.7) * step_x)
    reach_y = _HALF + max(_HALF, np.float32(0.7) * step_y)
    middle, centre_y = np.float32((SIDE - 1) / 2), moments[CENTRE_Y] - _HALF
    origin = moments[CENTRE_X] - _HALF - middle * step_x - slant * centre_y
    for cell in range(_PLANES_AT):
        work[cell] = 0
    for cell in range((height + 4) * SIDE):
        work[_ROWS_AT - 2 * SIDE + cell] = 0
    for at in range(count):
        a, b, c, d = _pixels(quads[0, at])
        start = origin + slant * np.float32(quads[2, at]) - np.float32(quads[1, at])
        row = _ROWS_AT + np.int64(quads[2, at]) * SIDE
        for u in range(SIDE):
            x = start + np.float32(np.int32(u)) * step_x
            work[row + u] += (
                a * _covered(x, reach_x)
                + b * _covered(x - _ONE, reach_x)
                + c * _covered(x - np.float32(2), reach_x)
                + d * _covered(x - np.float32(3), reach_x)
            )
    for tap in range(1, int(2 * reach_y) + 2, 3):
        for v in range(SIDE):
            centre = centre_y + (np.float32(v) - middle) * step_y
            y = math.floor(centre - reach_y) + tap
            if -2 <= y < height:
                x = np.float32(y) - centre
                a, b = _covered(x, reach_y), _covered(x + _ONE, reach_y)
                c = _covered(x + np.float32(2), reach_y)
                # Unsigned, or each index would be checked for counting from the end.
                row = _ROWS_AT - 2 * SIDE + np.int64(np.uint32(y + 2)) * SIDE
                for u in range(SIDE):
                    work[(v + 1) * _PITCH + 16 + u] += (
                        a * work[row + u] + b * work[row + SIDE + u] + c * work[row + 2 * SIDE + u]
                    )


@kernel
def _split_gradient(work: Floats) -> None:
    """Share each Sobel gradient between the two nearest of 8 directions."""
    for v in range(SIDE):
        for u in range(SIDE):
            above = v * _PITCH + 15 + u
            below, row = above + 2 * _PITCH, _PLANES_AT + v * _ROW + u
            falling, rising = work[below + 2] - work[above], work[above + 2] - work[below]
            across = work[above + _PITCH + 2] - work[above + _PITCH]
            down = work[below + 1] - work[above + 1]
            x, y = falling + rising + across + across, falling - rising + down + down
            work[row] = max(_ZERO, x - abs(y))
            work[row + SIDE] = _DIAGONAL * max(_ZERO, min(x, y))
            work[row + 2 * SIDE] = max(_ZERO, y - abs(x))
            work[row + 3 * SIDE] = _DIAGONAL * max(_ZERO, min(-x, y))
            work[row + 4 * SIDE] = max(_ZERO, -x - abs(y))
            work[row + 5 * SIDE] = _DIAGONAL * max(_ZERO, min(-x, -y))
            work[row + 6 * SIDE] = max(_ZERO, -y - abs(x))
            work[row + 7 * SIDE] = _DIAGONAL * max(_ZERO, min(x, -y))


@kernel
def _pool(work: Floats, features: Floats) -> None:
    for band in range(GRID):
        first = np.int64(_FIRST_TAPS[band])
        for cell in range(_ROW):
            total = _ZERO
            for tap in range(_TAPS):
                total += (
                    _POOLING[band, first + tap] * work[_PLANES_AT + (first + tap) * _ROW + cell]
                )
            work[_POOLED_AT + band * _ROW + cell] = total
    for plane in range(GRID * DIRECTIONS):
        # Spelt out for the six columns: a loop over them takes ten times as long.
        a = b = c = d = e = f = _ZERO
        for u in range(SIDE):
            value = work[_POOLED_AT + plane * SIDE + u]
            a, b = a + _POOLING[0, u] * value, b + _POOLING[1, u] * value
            c, d = c + _POOLING[2, u] * value, d + _POOLING[3, u] * value
            e, f = e + _POOLING[4, u] * value, f + _POOLING[5, u] * value
        out = features[plane * GRID :]
        out[0], out[1], out[2], out[3], out[4], out[5] = a, b, c, d, e, f
    total = np.float32(1e-9)
    for cell in range(FEATURES):
        total += features[cell]
    for cell in range(FEATURES):
        features[cell] = math.sqrt(features[cell] / total)
