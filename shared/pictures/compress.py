"""Make the picture that is stored of a piece: legible, and no larger than its scan."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from postsort.shared.pictures.stripping import without_notes
from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.decode import ScanError, decode_page
from postsort.shared.scans.png import is_bare_grey_png

SMALL_PIXELS = 300_000
"""A page up to this size is a cropped field. It loses no pixel, since models are trained on it."""
MOST_BYTES = 150_000
"""A larger page is made to fit this, however large its scan is."""

_SIDES = (2000, 1600, 1200)
"""The longest sides that are tried. Below the last, the print on an envelope is hard to read."""
_BILEVEL_SIDE = 4000
"""A page of one bit is kept at full size up to this, since shrinking it saves few bytes."""
_JPEG_QUALITIES = (75, 50, 30)


def compress_picture(page: Grey, scan: bytes) -> bytes:
    """An image file of the whole `page`, which was decoded from `scan` and is never larger.

    So a batch's pictures take no more memory and disk than the batch. The scan's notes are left
    out, unless no legible picture is smaller than the scan itself, as for a PDF of plain text.
    """
    small = page.size <= SMALL_PIXELS
    if small and is_bare_grey_png(scan):
        return scan
    most = len(scan) if small else min(len(scan), MOST_BYTES)
    too_large = []
    for picture in _lossless(page, scan) if small else _best_first(page, scan):
        if len(picture) <= most:
            return picture
        too_large.append(picture)
    return min([*too_large, scan], key=len)


def _lossless(page: Grey, scan: bytes) -> Iterator[bytes]:
    yield _png(page, _is_bilevel(page))
    yield from _scan_itself(page, scan)


def _best_first(page: Grey, scan: bytes) -> Iterator[bytes]:
    bilevel = _is_bilevel(page)
    if len(scan) <= MOST_BYTES and max(page.shape) <= (_BILEVEL_SIDE if bilevel else _SIDES[0]):
        yield from _scan_itself(page, scan)
    for side in sorted({min(side, max(page.shape)) for side in _SIDES}, reverse=True):
        shrunk = _shrink(page, side)
        if bilevel:
            # A pixel that is a quarter ink stays ink, or thin strokes would vanish.
            level = 191 if page.mean() > 127 else 63
            yield _png((shrunk > level).astype(np.uint8), bilevel)
        else:
            yield from (_jpeg(shrunk, quality) for quality in _JPEG_QUALITIES)
    if not bilevel:
        yield _png(shrunk, bilevel)
    yield from _scan_itself(page, scan)


def _scan_itself(page: Grey, scan: bytes) -> Iterator[bytes]:
    """The scan without its notes, unless one of them turned or stretched the page."""
    with suppress(ScanError):
        if (bare := without_notes(scan)) and (
            bare == scan or np.array_equal(decode_page(bare), page)
        ):
            yield bare


def _is_bilevel(page: Grey) -> bool:
    return not cv2.countNonZero(cv2.inRange(page, (1,), (254,)))


def _shrink(page: Grey, longest: int) -> Grey:
    size = [max(1, side * longest // max(page.shape)) for side in page.shape[::-1]]
    return np.asarray(cv2.resize(page, size, interpolation=cv2.INTER_AREA), np.uint8)


def _png(page: Grey, bilevel: bool) -> bytes:
    options = [cv2.IMWRITE_PNG_BILEVEL, int(bilevel), cv2.IMWRITE_PNG_COMPRESSION, 6]
    return cv2.imencode(".png", page, options)[1].tobytes()


def _jpeg(page: Grey, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", page, options)[1].tobytes()
