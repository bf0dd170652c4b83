"""Measure which of a row of bars reach above its tracker, and which below.

Lengths are in pitches. The standard lets a tracker reach 0.4 to 0.7 from the middle line and a
full bar 1.25 to 2, so the ink between 0.9 and 1.15 tells them apart at any permitted size.
"""

from functools import cache

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey

_HEIGHTS = np.array([[-1.15, -1.02, -0.9], [-0.15, 0, 0.15], [0.9, 1.02, 1.15]], np.float32)
"""Where the descender, the tracker and the ascender are sampled."""
_LEANS = np.array([-0.2, -0.1, 0, 0.1, 0.2], np.float32)
"""In perspective the bars are not square to their row. Each of these slopes is tried."""
_CURVE_DEGREE = 5
_NEIGHBOURS = np.ones((13, 1), np.uint8)
"""Paper and ink are judged from this many bars, since a shadow may cover part of the barcode."""


def smooth_row(middles: Floats) -> tuple[Floats, Floats]:
    """The traced middles (bars, 2) moved onto a smooth curve, and the step to the next at each."""
    curve = _smoother(len(middles)) @ middles
    steps = np.gradient(curve, axis=0)
    # Each bar keeps its own place along the curve, since printers space them unevenly.
    along = ((middles - curve) * steps).sum(axis=1) / (steps * steps).sum(axis=1).clip(1)
    return curve + along[:, None] * steps, steps


def measure_halves(page: Grey, middles: Floats, steps: Floats) -> Floats:
    """How inked each bar's descender and ascender are, (bars, 2): 0 is paper and 1 is ink."""
    ups = steps[:, ::-1] * np.array([1, -1], np.float32)
    directions = ups[:, None] + _LEANS[:, None] * steps[:, None]
    points = middles[:, None, None] + _HEIGHTS.reshape(-1, 1) * directions[:, :, None]
    # OpenCV samples only images of under 32,768 pixels a side, so it gets the barcode's part.
    left, top = np.maximum(0, middles.min(axis=0) - 2 * np.abs(steps).max()).astype(int)
    right, bottom = (middles.max(axis=0) + 2 * np.abs(steps).max()).astype(int) + 1
    places = (points - np.array([left, top], np.float32)).reshape(len(middles), -1, 2)
    samples = cv2.remap(
        page[top:bottom, left:right],
        places[..., 0],
        places[..., 1],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    tones = samples.reshape(len(middles), len(_LEANS), *_HEIGHTS.shape).mean(3, dtype=np.float32)
    tones = tones[:, tones.sum(axis=(0, 2)).argmin()]
    halves = tones[:, ::2]
    paper = cv2.dilate(halves.max(axis=1, keepdims=True), _NEIGHBOURS)
    ink = cv2.blur(np.ascontiguousarray(tones[:, 1:2]), _NEIGHBOURS.shape[::-1])
    return np.asarray((paper - halves) / np.maximum(paper - ink, 1), np.float32)


@cache
def _smoother(count: int) -> Floats:
    """The matrix that takes evenly spaced values to their least-squares polynomial."""
    basis, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, count), _CURVE_DEGREE + 1))
    return np.asarray(basis @ basis.T, np.float32)
