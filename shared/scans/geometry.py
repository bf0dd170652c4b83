"""Show stored pixels as they were meant to be seen: square, and the right way up."""

import warnings

import cv2
import numpy as np
from PIL import ExifTags, Image

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.limits import check_pixels

_NEARLY_SQUARE = 1.05
_LEAST_SQUARE = 8.0
"""No scanner's two resolutions differ by more than this factor, so such a claim is ignored."""

_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
"""By EXIF value: whether to transpose, then the step down the rows and along them."""


def square_pixels(page: Grey, across: float, down: float) -> Grey:
    """Stretch the coarser direction of a page scanned at two resolutions, as a fax is."""
    if not (across > 0 and down > 0):
        return page
    finest = max(across, down)
    if not _NEARLY_SQUARE < finest / min(across, down) <= _LEAST_SQUARE:
        return page
    size = round(page.shape[1] * finest / across), round(page.shape[0] * finest / down)
    check_pixels(*size)
    return np.asarray(cv2.resize(page, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def orientation_in(exif: bytes | None) -> int:
    """The orientation in a block of EXIF data; upright where there is none or it is garbled."""
    if not exif:
        return 1
    tags = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            tags.load(exif)
            return int(tags.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Pillow raises whatever its parser trips on; the pixels are still good.
        return 1


def turn_upright(page: Grey, orientation: int) -> Grey:
    """Apply an EXIF orientation. Invalid ones, such as 0, mean upright."""
    if orientation not in _ORIENTATIONS:
        return page
    transpose, down, along = _ORIENTATIONS[orientation]
    return np.ascontiguousarray((page.T if transpose else page)[::down, ::along])
