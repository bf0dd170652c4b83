"""Measure how far a line of writing is turned, and how far its strokes lean."""

import math

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.image.ink import grey
from postsort.shared.reading.kernels import kernel

_TILTS = np.tan(np.radians(np.arange(-12, 12.1, 0.5))).astype(np.float32)
_SLANTS = np.arange(-0.9, 0.41, 0.1, dtype=np.float32)


def measure_tilt(mask: Grey) -> float:
    """Degrees by which the writing falls to the right; 0 unless it clearly does."""
    _, top, width, height = cv2.boundingRect(mask)
    if width < 1.8 * height or not width:
        return 0.0
    columns = grey(cv2.transpose(mask[top : top + height]))
    sharpness = _sharpness(columns, _TILTS, max(4, width // 32))
    best = int(sharpness.argmax())
    if sharpness[best] < 1.04 * sharpness[len(_TILTS) // 2]:
        return 0.0
    return math.degrees(math.atan(_TILTS[best]))


def measure_slant(mask: Grey) -> float:
    """The shift in x for each row down along which the strokes run."""
    sharpness = _sharpness(mask, _SLANTS, max(1, len(mask) // 14))
    weights = np.maximum(sharpness - 0.9 * sharpness.max(), 0) + 1e-9
    return float(weights @ _SLANTS / weights.sum())


def _sharpness(mask: Grey, slopes: Floats, strip: int) -> Floats:
    """For each slope, the sum of squares of the ink projected down along it."""
    rows, columns = mask.shape
    strips = np.zeros((-(-rows // strip), columns), np.float32)
    profile = np.empty(columns + 2 * int((rows + strip) * -slopes[0]) + 4, np.float32)
    sharpness = np.empty(len(slopes), np.float32)
    _project(np.ascontiguousarray(mask), strip, slopes, strips, profile, sharpness)
    return sharpness


@kernel
def _project(
    mask: Grey, strip: int, slopes: Floats, strips: Floats, profile: Floats, sharpness: Floats
) -> None:
    """Rows are summed in strips first, and the strips shifted as wholes."""
    count, columns = strips.shape
    for row in range(mask.shape[0]):
        into = strips[row // strip]
        for column in range(columns):
            into[column] += np.float32(mask[row, column])
    margin = (profile.shape[0] - columns) // 2
    for trial in range(slopes.shape[0]):
        for cell in range(profile.shape[0]):
            profile[cell] = 0
        for index in range(count):
            start = np.uint32(margin + 0.5 - (index - count / 2) * strip * slopes[trial])
            for column in range(columns):
                profile[start + np.uint64(column)] += strips[index, column]
        total = np.float32(0)
        for cell in range(profile.shape[0]):
            total += profile[cell] * profile[cell]
        sharpness[trial] = total
