"""Decode JPEG straight to grey with libjpeg-turbo, which skips the colour planes.

simplejpeg's binding reports data that ends early or is garbled, where Pillow and OpenCV fill the
rest of the page with grey.
"""

import struct
from typing import NamedTuple

import numpy as np
import simplejpeg

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import ScanError, cut_short, damaged
from postsort.shared.scans.geometry import orientation_in, square_pixels, turn_upright
from postsort.shared.scans.limits import check_pixels
from postsort.shared.scans.pillow_formats import decode_with_pillow
from postsort.shared.scans.tones import NoColourError, grey_of_bgr

_LOST_PIXELS = ("premature end", "bad huffman code", "bad arithmetic code", "instead of rst")
"""The warnings of libjpeg that mean lost pixels. Only their words tell them from harmless ones."""
_HALVED_FROM_DPI = 500
_HALVED_FROM_PIXELS = 16_000_000
"""A page this fine and this large is decoded at half size: 2 mm of print still has 20 pixels."""

_JFIF, _EXIF, _START_OF_SCAN = 0xE0, 0xE1, 0xDA
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_NUMBER_OF_LINES = b"\xff\xdc\x00\x04"
_HEIGHT_IN_FRAME = 5
_KNOWN_HEIGHTS = range(1, 0xFFFF)
"""A writer that does not know the height yet puts 0, or the largest number there is."""
_segment_head = struct.Struct(">BBH").unpack_from
_frame = struct.Struct(">5xHHB").unpack_from
_density = struct.Struct(">11xBHH").unpack_from


class _Header(NamedTuple):
    width: int
    height: int
    channels: int
    across: int
    down: int
    dpi: float
    exif: bytes | None
    frame_start: int
    scan_start: int


def decode_jpeg(data: bytes, red: bool = False) -> Grey:
    """The main image. A preview or depth map that a phone adds to it is no page."""
    header = _read_header(data)
    if header.height not in _KNOWN_HEIGHTS:
        header = _read_header(data := with_height(data, _height_at_end(data, header)))
    fine = header.dpi >= _HALVED_FROM_DPI and header.width * header.height >= _HALVED_FROM_PIXELS
    page = _decode(data, header, shrink=2 if fine else 1, red=red)
    if page is None:
        return decode_with_pillow(data, "JPEG", red)
    if header.across != header.down:
        page = square_pixels(page, header.across, header.down)
    return turn_upright(page, orientation_in(header.exif)) if header.exif else page


def check_jpeg(data: bytes) -> None:
    """Raise ScanError if pixels are missing, at a fraction of the cost of decoding them."""
    _decode(data, _read_header(data), shrink=8)


def stored_grey(data: bytes, shape: tuple[int, int, int], red: bool) -> Grey | None:
    """A grey or RGB JPEG as it is stored, whatever its EXIF says.

    None unless it has the width, height and number of channels in `shape`.
    """
    header = _read_header(data)
    expected = (header.width, header.height, header.channels) == shape and header.channels in (1, 3)
    return _decode(data, header, shrink=1, red=red) if expected else None


def with_height(data: bytes, height: int) -> bytes:
    """Write `height` into a JPEG whose header gives none. Any other is returned as it is."""
    try:
        header = _read_header(data)
    except ScanError:
        return data
    if header.height in _KNOWN_HEIGHTS or height not in _KNOWN_HEIGHTS or not header.frame_start:
        return data
    at = header.frame_start + _HEIGHT_IN_FRAME
    return data[:at] + height.to_bytes(2) + data[at + 2 :]


def _height_at_end(data: bytes, header: _Header) -> int:
    """A scanner that learns the height last states it in a segment after the pixels."""
    at = data.find(_NUMBER_OF_LINES, header.scan_start)
    return int.from_bytes(data[at + len(_NUMBER_OF_LINES) :][:2]) if at > 0 else 0


def _decode(data: bytes, header: _Header, shrink: int, red: bool = False) -> Grey | None:
    """None for a JPEG that is unusual, but has lost nothing that libjpeg could see."""
    if not (header.width and header.height in _KNOWN_HEIGHTS):
        raise damaged("JPEG", "it does not state its size")
    check_pixels(header.width, header.height)
    if red and header.channels == 1:
        raise NoColourError
    try:
        page = simplejpeg.decode_jpeg(
            data,
            "BGR" if red else "GRAY",
            min_height=header.height // shrink,
            min_width=header.width // shrink,
        )
    except ValueError as error:
        if any(words in str(error).lower() for words in _LOST_PIXELS):
            raise damaged("JPEG", error) from None
        return None
    return grey_of_bgr(page, red) if red else np.asarray(page[..., 0], np.uint8)


def _read_header(data: bytes) -> _Header:
    width = height = channels = unit = across = down = frame_start = 0
    exif = None
    start = 2
    try:
        while True:
            lead, marker, length = _segment_head(data, start)
            if lead != 0xFF or marker == 0xFF:
                start = data.index(b"\xff", start + 1)
                continue
            if marker == _START_OF_SCAN:
                break
            if marker in _START_OF_FRAME:
                height, width, channels = _frame(data, start)
                frame_start = start
            elif marker == _JFIF and data.startswith(b"JFIF\0", start + 4):
                unit, across, down = _density(data, start)
            elif marker == _EXIF and data.startswith(b"Exif\0", start + 4):
                exif = exif or data[start + 4 : start + 2 + length]
            start += 2 + length
    except struct.error, ValueError:
        raise cut_short("JPEG") from None
    dpi = min(across, down) * {1: 1, 2: 2.54}.get(unit, 0)
    return _Header(width, height, channels, across, down, dpi, exif, frame_start, start)
