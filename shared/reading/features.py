"""Describe a glyph by the directions of its edges, whatever its size, place and slant.

1. Normalise by moments: centre the ink, remove its slant, and scale 4.2 standard deviations to
   24 pixels. The aspect ratio r only becomes sqrt(sin(pi r / 2)), so that a 1 stays thin.
2. Split the Sobel gradient into 8 directions, pool each with a Gaussian on a 6 x 6 grid, take
   square roots and scale to unit length.
"""

import math

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.kernels import kernel

SIDE = 32
GRID = 6
DIRECTIONS = 8
FEATURES = GRID * DIRECTIONS * GRID
MASS, CENTRE_X, CENTRE_Y, SPREAD_X, SPREAD_Y, SLANT = range(6)

_PADDED = SIDE + 2
_ROW = DIRECTIONS * SIDE
_ZERO = np.float32(0)
_DIAGONAL = np.float32(math.sqrt(2))


def _pooling_weights() -> Floats:
    cell = 26 / GRID
    centres = (SIDE - 1) / 2 + (np.arange(GRID) - (GRID - 1) / 2) * cell
    weights = np.exp(-0.5 * ((np.arange(SIDE) - centres[:, None]) / (0.48 * cell)) ** 2)
    return np.where(weights > 0.004, weights, 0).astype(np.float32)


def _turned_order() -> Ints:
    cells = np.arange(FEATURES, dtype=np.int32).reshape(GRID, DIRECTIONS, GRID)
    return np.roll(cells[::-1, :, ::-1], DIRECTIONS // 2, axis=1).ravel()


_POOLING = _pooling_weights()
TURNED = _turned_order()
"""`features[:, TURNED]` describes the same glyphs upside down."""


def describe_crops(inks: Grey) -> Floats:
    """Features (n, 288) of ink images (n, height, width) that hold one glyph each."""
    count, height, width = inks.shape
    edges = np.zeros((2, height), np.int32)
    edges[1] = width
    glyphs = np.zeros((count, 3), np.int32)
    glyphs[:, 1], glyphs[:, 2] = 1, np.arange(count)
    return _describe(inks, edges, glyphs)[0]


def describe_spans(ink: Grey, seams: Ints, spans: Ints) -> tuple[Floats, Floats]:
    """Features (n, 288) and moments (n, 6) of the ink between each pair of seams in `spans`."""
    glyphs = np.zeros((len(spans), 3), np.int32)
    glyphs[:, :2] = spans
    return _describe(ink[None], seams, glyphs)


def _describe(inks: Grey, seams: Ints, glyphs: Ints) -> tuple[Floats, Floats]:
    features = np.empty((len(glyphs), FEATURES), np.float32)
    moments = np.empty((len(glyphs), 6), np.float32)
    sums = np.zeros((inks.shape[1], inks.shape[2] + 2, 2), np.int64)
    running = np.zeros((inks.shape[1], inks.shape[2] + 2), np.float32)
    work = np.empty((4, DIRECTIONS * SIDE * SIDE), np.float32)
    _describe_each(inks, seams, glyphs, _POOLING, running, sums, work, features, moments)
    return features, moments


@kernel
def _describe_each(
    inks: Grey,
    seams: Ints,
    glyphs: Ints,
    pooling: Floats,
    running: Floats,
    sums: NDArray[np.int64],
    work: Floats,
    features: Floats,
    moments: Floats,
) -> None:
    for glyph in range(glyphs.shape[0]):
        if glyph == 0 or glyphs[glyph, 2] != glyphs[glyph - 1, 2]:
            _accumulate(inks[glyphs[glyph, 2]], running, sums)
        left, right = seams[glyphs[glyph, 0]], seams[glyphs[glyph, 1]]
        _measure(running, sums, left, right, moments[glyph])
        _normalise(running, left, right, moments[glyph], work[1], work[0])
        _split_gradient(work[0], work[1], work[2], work[3])
        _pool(work[3], pooling, work[0], features[glyph])


@kernel
def _accumulate(ink: Grey, running: Floats, sums: NDArray[np.int64]) -> None:
    """Along each row, the running sums of ink, and of ink times x and x squared."""
    for y in range(ink.shape[0]):
        total = total_x = total_xx = 0
        for x in range(ink.shape[1]):
            total += ink[y, x]
            total_x += ink[y, x] * x
            total_xx += ink[y, x] * x * x
            running[y, x + 1], sums[y, x + 1, 0], sums[y, x + 1, 1] = total, total_x, total_xx


@kernel
def _measure(
    running: Floats, sums: NDArray[np.int64], left: Ints, right: Ints, moments: Floats
) -> None:
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(running.shape[0]):
        start, end = np.uint32(left[y]), np.uint32(max(left[y], right[y]))
        row_mass, row_x = running[y, end] - running[y, start], sums[y, end, 0] - sums[y, start, 0]
        mass += row_mass
        sum_x += row_x
        sum_y += row_mass * y
        sum_xx += sums[y, end, 1] - sums[y, start, 1]
        sum_xy += row_x * y
        sum_yy += row_mass * y * y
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
def _normalise(
    running: Floats, left: Ints, right: Ints, moments: Floats, row: Floats, canvas: Floats
) -> None:
    """Resample with a box filter, from running sums, so that thin strokes survive any scale."""
    spread_x, spread_y = moments[SPREAD_X], moments[SPREAD_Y]
    ratio = math.sqrt(math.sin(math.pi / 2 * min(spread_x, spread_y) / max(spread_x, spread_y)))
    step_x = np.float32(4.2 * spread_x / (24 * ratio if spread_x < spread_y else 24.0))
    step_y = 4.2 * spread_y / (24.0 if spread_x < spread_y else 24 * ratio)
    reach_x, reach_y = np.float32(max(0.5, 0.7 * float(step_x))), max(0.5, 0.7 * step_y)
    middle = (SIDE - 1) / 2
    for cell in range(_PADDED * _PADDED):
        canvas[cell] = 0
    for y in range(running.shape[0]):
        sums = running[y]
        if sums[np.uint32(right[y])] <= sums[np.uint32(left[y])]:
            continue
        offset = y + 0.5 - moments[CENTRE_Y]
        origin = np.float32(moments[CENTRE_X] + moments[SLANT] * offset - middle * step_x)
        start, end = np.float32(left[y]), np.float32(right[y])
        for u in range(SIDE):
            centre = origin + np.float32(u) * step_x
            row[SIDE + u] = min(end, max(start, centre - reach_x))
            row[2 * SIDE + u] = min(end, max(start, centre + reach_x))
        for u in range(SIDE, 3 * SIDE):
            at = np.uint32(np.int32(row[u]))
            row[u] = sums[at] + (row[u] - np.float32(np.int32(at))) * (
                sums[at + np.uint32(1)] - sums[at]
            )
        first = max(0, int(middle + (offset - 0.5 - reach_y) / step_y) + 1)
        for v in range(first, min(SIDE, int(middle + (offset + 0.5 + reach_y) / step_y) + 1)):
            y_at = (v - middle) * step_y
            low: float = max(y_at - reach_y, offset - 0.5)
            high: float = min(y_at + reach_y, offset + 0.5)
            overlap = np.float32(high - low)
            into = canvas[(v + 1) * _PADDED + 1 :]
            for u in range(SIDE):
                into[u] += overlap * (row[2 * SIDE + u] - row[SIDE + u])


@kernel
def _split_gradient(canvas: Floats, gx: Floats, gy: Floats, planes: Floats) -> None:
    """Share each Sobel gradient between the two nearest of 8 directions."""
    for cell in range(SIDE * _PADDED - 2):
        below = cell + 2 * _PADDED
        falling, rising = canvas[below + 2] - canvas[cell], canvas[cell + 2] - canvas[below]
        across = canvas[cell + _PADDED + 2] - canvas[cell + _PADDED]
        down = canvas[below + 1] - canvas[cell + 1]
        gx[cell], gy[cell] = falling + rising + across + across, falling - rising + down + down
    for v in range(SIDE):
        xs, ys, row = gx[v * _PADDED :], gy[v * _PADDED :], planes[v * _ROW :]
        for u in range(SIDE):
            x, y = xs[u], ys[u]
            row[u] = max(_ZERO, x - abs(y))
            row[SIDE + u] = _DIAGONAL * max(_ZERO, min(x, y))
            row[2 * SIDE + u] = max(_ZERO, y - abs(x))
            row[3 * SIDE + u] = _DIAGONAL * max(_ZERO, min(-x, y))
            row[4 * SIDE + u] = max(_ZERO, -x - abs(y))
            row[5 * SIDE + u] = _DIAGONAL * max(_ZERO, min(-x, -y))
            row[6 * SIDE + u] = max(_ZERO, -y - abs(x))
            row[7 * SIDE + u] = _DIAGONAL * max(_ZERO, min(x, -y))


@kernel
def _pool(planes: Floats, pooling: Floats, pooled: Floats, features: Floats) -> None:
    for cell in range(GRID * _ROW):
        pooled[cell] = 0
    for band in range(GRID):
        into = pooled[band * _ROW :]
        for v in range(0, SIDE, 4):
            a, b, c, d = (
                pooling[band, v],
                pooling[band, v + 1],
                pooling[band, v + 2],
                pooling[band, v + 3],
            )
            if a + b + c + d > 0:
                rows = planes[v * _ROW :]
                for cell in range(_ROW):
                    into[cell] += (
                        a * rows[cell]
                        + b * rows[_ROW + cell]
                        + c * rows[2 * _ROW + cell]
                        + d * rows[3 * _ROW + cell]
                    )
    total = np.float32(1e-9)
    for plane in range(GRID * DIRECTIONS):
        # Spelt out for the six columns: a loop over them takes ten times as long.
        a = b = c = d = e = f = _ZERO
        for u in range(SIDE):
            value = pooled[plane * SIDE + u]
            a, b, c = (
                a + pooling[0, u] * value,
                b + pooling[1, u] * value,
                c + pooling[2, u] * value,
            )
            d, e, f = (
                d + pooling[3, u] * value,
                e + pooling[4, u] * value,
                f + pooling[5, u] * value,
            )
        out = features[plane * GRID :]
        out[0], out[1], out[2], out[3], out[4], out[5] = a, b, c, d, e, f
        total += a + b + c + d + e + f
    for cell in range(FEATURES):
        features[cell] = math.sqrt(features[cell] / total)
