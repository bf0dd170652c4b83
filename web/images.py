"""Stored pictures as a page takes them."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter

# Only this needs them, and the server starts sooner without.
lazy import cv2
lazy import numpy as np

from postsort.shared.pictures.upright import Picture
from postsort.shared.scans.failures import ScanError
lazy from postsort.shared.scans.decode import decode_page

NO_IMAGE = "data:,"
_THUMBNAIL_PIXELS = 240
_FAINTEST_RANGE = 24
"""Grey levels. Stretching a smaller range would turn the paper's grain into marks."""


def data_url(picture: Picture | None) -> str:
    """Empty for a picture that is missing or damaged. The page says so, and keying goes on."""
    with suppress(ScanError):
        if picture:
            return _as_url(*picture.for_browser())
    return NO_IMAGE


def most_marked_thumbnail(sides: Sequence[Picture]) -> tuple[str, float]:
    return max(map(_marks_thumbnail, sides), key=itemgetter(1), default=(NO_IMAGE, 1.0))


def _marks_thumbnail(picture: Picture) -> tuple[str, float]:
    """A small image on which even faint writing is dark, and how much it shows, from 0 to 1."""

    try:
        page = decode_page(picture.content)
    except ScanError:
        return NO_IMAGE, 1.0
    shrink = max(1, -(-max(page.shape) // _THUMBNAIL_PIXELS))
    smooth = cv2.blur(page, (3, 3))
    marks = cv2.absdiff(smooth, np.full_like(smooth, np.median(smooth[::shrink, ::shrink])))
    # Each block keeps its strongest mark, since an average would wash a thin stroke out.
    marks = cv2.dilate(marks, np.ones((shrink, shrink), np.uint8))[::shrink, ::shrink]
    full = max(_FAINTEST_RANGE, float(np.percentile(marks, 99.5)))
    darkness = np.minimum(marks / full, 1)
    png = cv2.imencode(".png", (255 - 17 * np.round(15 * darkness)).astype(np.uint8))[1]
    return _as_url("image/png", png.tobytes()), float(np.mean(darkness > 0.5))


def _as_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
