"""Follow a row of bars from a seed to both its ends, through slant, perspective and creases.

In this file x runs along the seed's line and y across it, whether that line is a row or a column
of the page. Lengths without a unit are in pitches, the distance from one bar to the next.
"""

import math

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.barcode.symbology import BARS
from postsort.shared.reading.kernels import kernel

MOST_BARS = BARS + 7
"""A window's edge or a letter beside the barcode may pass for a few more bars."""

_HALF_TRACKER = 0.55
_SHORT_END = 1.0
"""A bar that ends nearer than this to the middle line ends at the tracker's edge."""
_EDGE_STEP = 0.125
_LEAST_CONTRAST = 12.0
_MOST_MISSING_IN_A_ROW = 2
_MOST_MISSING = 8
_MOST_ALIKE_IN_A_ROW = 16
"""So many full bars, or so many trackers, are a pattern of stripes or dots."""
_MEMORY = 14
"""The middle line is fitted to about this many of the latest bars, so that it may bend."""

Layout = tuple[int, int, int, int]
"""The page's length and breadth, and the steps between its flattened pixels along and across."""


@kernel
def trace_next(pixels: Grey, layout: Layout, seeds: Floats, bars: Floats) -> tuple[int, int]:
    """Try seeds (x, y, pitch) until one leads to enough bars, and put their middles in `bars`.

    Returns how many seeds were used up, and the number of bars, which is 0 if none was enough.
    """
    for index in range(len(seeds)):
        x, y, pitch = float(seeds[index, 0]), float(seeds[index, 1]), float(seeds[index, 2])
        slope, known = 0.0, 1
        # The way out finds one end and the slope. The way back from there passes every bar.
        for _ in range(2):
            count, pitch, slope = _follow(pixels, layout, x, y, pitch, slope, known, bars)
            if count < 3:
                break
            x, y, pitch = float(bars[count - 1, 0]), float(bars[count - 1, 1]), -pitch
            known = min(count, _MEMORY)
        if BARS <= count <= MOST_BARS:
            return index + 1, count
    return len(seeds), 0


@kernel
def _follow(
    pixels: Grey,
    layout: Layout,
    x: float,
    y: float,
    pitch: float,
    slope: float,
    known: int,
    bars: Floats,
) -> tuple[int, float, float]:
    """Step from bar to bar until they end. Returns their number, and the last pitch and slope.

    `known` is the number of bars that `y` and `slope` already rest on.
    """
    count = missing = stripes = dots = 0
    usual = 0.0
    for bar in range(len(bars)):
        rise = slope * pitch
        ink = _tone(pixels, layout, x, y)
        paper = 0.5 * (
            _tone(pixels, layout, x - pitch / 2, y - rise / 2)
            + _tone(pixels, layout, x + pitch / 2, y + rise / 2)
        )
        if paper - ink < max(_LEAST_CONTRAST, 0.3 * usual):
            missing += 1
            if missing > _MOST_MISSING or bar - count >= _MOST_MISSING_IN_A_ROW:
                break
        else:
            count = bar + 1
            usual = 0.75 * usual + 0.25 * (paper - ink) if usual else paper - ink
            # The darker flank shows to which side the bar's middle lies.
            behind = _tone(pixels, layout, x - pitch / 4, y - rise / 4)
            ahead = _tone(pixels, layout, x + pitch / 4, y + rise / 4)
            shift = 0.15 * pitch * max(-1.0, min(1.0, (behind - ahead) / usual))
            x += 0.8 * shift
            pitch += 0.12 * shift

            size, edge = abs(pitch), (ink + paper) / 2
            above = _reach(pixels, layout, x, y, slope * size, -size, edge)
            below = _reach(pixels, layout, x, y, -slope * size, size, edge)
            stripes = stripes + 1 if min(above, below) >= _SHORT_END else 0
            dots = dots + 1 if max(above, below) < _SHORT_END else 0
            if max(stripes, dots) >= _MOST_ALIKE_IN_A_ROW:
                return 0, pitch, slope
            if not stripes:
                # Only ends at the tracker's edge are used: the long ones may run into print.
                if dots:
                    error = (below - above) / 2
                else:
                    error = below - _HALF_TRACKER if below < above else _HALF_TRACKER - above
                # These are the gains of a least-squares line that is fitted point by point.
                known = min(known + 1, _MEMORY)
                points = known + 2
                y += size * error * (4 * points - 2) / (points * (points + 1))
                slope += size / pitch * error * 6 / (points * (points + 1))
        bars[bar, 0], bars[bar, 1] = x, y
        x, y = x + pitch, y + slope * pitch
    return count, pitch, slope


@kernel
def _reach(
    pixels: Grey, layout: Layout, x: float, y: float, dx: float, dy: float, edge: float
) -> float:
    """How many times (dx, dy) a bar stays darker than `edge`, as far as just past a short end."""
    reach = _EDGE_STEP / 2
    while reach < _SHORT_END:
        probe = reach + _EDGE_STEP / 2
        if _tone(pixels, layout, x + probe * dx, y + probe * dy) > edge:
            break
        reach += _EDGE_STEP
    return reach


@kernel
def _tone(pixels: Grey, layout: Layout, x: float, y: float) -> float:
    """The tone between pixels. Outside the page it is that of the nearest edge."""
    length, breadth, along, across = layout
    # The whole numbers are clamped, so that no value of x or y can lead outside the array.
    column = max(0, min(length - 2, math.floor(x)))
    row = max(0, min(breadth - 2, math.floor(y)))
    right, down = max(0.0, min(1.0, x - column)), max(0.0, min(1.0, y - row))
    at = column * along + row * across
    upper = (1 - right) * pixels[np.uint64(at)] + right * pixels[np.uint64(at + along)]
    at += across
    lower = (1 - right) * pixels[np.uint64(at)] + right * pixels[np.uint64(at + along)]
    return float(upper + down * (lower - upper))
