"""Describe a glyph by the directions of its edges, whatever its size, place and slant.

1. Normalise by moments: centre the ink, remove its slant, and scale 4.2 standard deviations to
   24 pixels. The aspect ratio r only becomes sqrt(sin(pi r / 2)), so that a 1 stays thin.
2. Split the Sobel gradient into 8 directions, pool each with a Gaussian on a 6 x 6 grid, take
   square roots and scale to unit length.
"""

import math

import numpy as np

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
    moments = np.zeros((len(glyphs), 6), np.float32)
    canvas = np.empty(_PADDED * _PADDED, np.float32)
    running = np.empty(inks.shape[2] + 2, np.float32)
    row, pooled = np.empty(_ROW, np.float32), np.empty(GRID * _ROW, np.float32)
    _describe_each(inks, seams, glyphs, _POOLING, canvas, running, row, pooled, features, moments)
    return features, moments


@kernel
def _describe_each(
    inks: Grey,
    seams: Ints,
    glyphs: Ints,
    pooling: Floats,
    canvas: Floats,
    running: Floats,
    row: Floats,
    pooled: Floats,
    features: Floats,
    moments: Floats,
) -> None:
    for glyph in range(glyphs.shape[0]):
        ink, left, right = inks[glyphs[glyph, 2]], seams[glyphs[glyph, 0]], seams[glyphs[glyph, 1]]
        _measure(ink, left, right, moments[glyph])
        _normalise(ink, left, right, moments[glyph], running, row, canvas)
        _pool_gradient(canvas, pooling, row, pooled, features[glyph])


@kernel
def _measure(ink: Grey, left: Ints, right: Ints, moments: Floats) -> None:
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0
    for y in range(ink.shape[0]):
        row_mass = row_x = 0
        for x in range(left[y], right[y]):
            value = np.int64(ink[y, np.uint32(x)])
            row_mass += value  # type: ignore[assignment]
            row_x += value * x  # type: ignore[assignment]
            sum_xx += value * x * x  # type: ignore[assignment]
        mass += row_mass
        sum_x += row_x
        sum_y += row_mass * y
        sum_xy += row_x * y
        sum_yy += row_mass * y * y
    share = 1 / (mass + 1e-9)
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
    ink: Grey,
    left: Ints,
    right: Ints,
    moments: Floats,
    running: Floats,
    row: Floats,
    canvas: Floats,
) -> None:
    """Resample with a box filter, from running sums, so that thin strokes survive any scale."""
    spread_x, spread_y = moments[SPREAD_X], moments[SPREAD_Y]
    ratio = math.sqrt(math.sin(math.pi / 2 * min(spread_x, spread_y) / max(spread_x, spread_y)))
    step_x = np.float32(4.2 * spread_x / (24 * ratio if spread_x < spread_y else 24.0))
    step_y = 4.2 * spread_y / (24.0 if spread_x < spread_y else 24 * ratio)
    reach_x, reach_y = np.float32(max(0.5, 0.7 * step_x)), max(0.5, 0.7 * step_y)
    middle = (SIDE - 1) / 2
    for cell in range(_PADDED * _PADDED):
        canvas[cell] = 0
    for y in range(ink.shape[0]):
        start, width = left[y], right[y] - left[y]
        total = 0
        running[0] = 0
        for x in range(width):
            total += ink[y, np.uint32(start + x)]
            running[np.uint32(x + 1)] = total
        if total == 0:
            continue
        running[width + 1] = total
        offset = y + 0.5 - moments[CENTRE_Y]
        origin = np.float32(moments[CENTRE_X] + moments[SLANT] * offset - middle * step_x - start)
        limit = np.float32(width)
        for u in range(SIDE):
            centre = origin + np.float32(u) * step_x
            low = min(limit, max(_ZERO, centre - reach_x))
            high = min(limit, max(_ZERO, centre + reach_x))
            i, j, one = np.uint32(low), np.uint32(high), np.uint32(1)
            before = running[i] + (low - np.float32(i)) * (running[i + one] - running[i])
            row[u] = running[j] + (high - np.float32(j)) * (running[j + one] - running[j]) - before
        first = max(0, int(middle + (offset - 0.5 - reach_y) / step_y) + 1)
        for v in range(first, min(SIDE, int(middle + (offset + 0.5 + reach_y) / step_y) + 1)):
            at = (v - middle) * step_y
            overlap = np.float32(min(at + reach_y, offset + 0.5) - max(at - reach_y, offset - 0.5))
            for u in range(SIDE):
                canvas[np.uint32((v + 1) * _PADDED + 1 + u)] += overlap * row[u]


@kernel
def _pool_gradient(
    canvas: Floats, pooling: Floats, row: Floats, pooled: Floats, features: Floats
) -> None:
    for cell in range(GRID * _ROW):
        pooled[cell] = 0
    for v in range(SIDE):
        for u in range(SIDE):
            above, level, below = v * _PADDED + u, (v + 1) * _PADDED + u, (v + 2) * _PADDED + u
            falling = canvas[below + 2] - canvas[above]
            rising = canvas[above + 2] - canvas[below]
            across, down = canvas[level + 2] - canvas[level], canvas[below + 1] - canvas[above + 1]
            gx, gy = falling + rising + across + across, falling - rising + down + down
            row[u] = max(_ZERO, gx - abs(gy))
            row[SIDE + u] = _DIAGONAL * max(_ZERO, min(gx, gy))
            row[2 * SIDE + u] = max(_ZERO, gy - abs(gx))
            row[3 * SIDE + u] = _DIAGONAL * max(_ZERO, min(-gx, gy))
            row[4 * SIDE + u] = max(_ZERO, -gx - abs(gy))
            row[5 * SIDE + u] = _DIAGONAL * max(_ZERO, min(-gx, -gy))
            row[6 * SIDE + u] = max(_ZERO, -gy - abs(gx))
            row[7 * SIDE + u] = _DIAGONAL * max(_ZERO, min(gx, -gy))
        for band in range(GRID):
            weight = pooling[band, v]
            if weight > 0:
                for cell in range(_ROW):
                    pooled[band * _ROW + cell] += weight * row[cell]
    total = np.float32(1e-9)
    for plane in range(GRID * DIRECTIONS):
        for column in range(GRID):
            value = _ZERO
            for u in range(SIDE):
                value += pooling[column, u] * pooled[plane * SIDE + u]
            features[plane * GRID + column] = value
            total += value
    for cell in range(FEATURES):
        features[cell] = math.sqrt(features[cell] / total)
