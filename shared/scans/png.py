"""Decode PNG with OpenCV, which takes a third of Pillow's time on a small image.

Its libpng prints complaints on standard error, so it is given only the chunks that make up the
picture, and only once they are known to be whole.
"""

import struct
from zlib import crc32

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import animated, cut_short, damaged
from postsort.shared.scans.geometry import orientation_in, square_pixels, turn_upright
from postsort.shared.scans.limits import check_pixels
from postsort.shared.scans.tones import grey_of_bgr

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PICTURE_CHUNKS = frozenset({b"IHDR", b"PLTE", b"tRNS", b"IDAT"})
_END = b"\0\0\0\0IEND\xaeB`\x82"
_chunk_head = struct.Struct(">I4s").unpack_from
_two_numbers = struct.Struct(">II").unpack_from


def decode_png(data: bytes) -> Grey:
    picture, notes = _sort_chunks(data)
    check_pixels(*_two_numbers(picture, 16))
    samples = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise damaged("PNG", "its pixels do not decode")
    page = grey_of_bgr(samples)
    return _apply_notes(page, notes) if notes else page


def _sort_chunks(data: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    """A PNG of the picture's chunks alone, and the other chunks' contents by name."""
    picture, notes = [SIGNATURE], {}
    start = len(SIGNATURE)
    try:
        while True:
            length, name = _chunk_head(data, start)
            if name == b"IEND":
                break
            end = start + length + 12
            if name in _PICTURE_CHUNKS:
                chunk = data[start:end]
                if crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
                    raise cut_short("PNG") if end > len(data) else damaged("PNG", "bad checksum")
                picture.append(chunk)
            else:
                notes[name] = data[start + 8 : end - 4]
            start = end
    except struct.error:
        raise cut_short("PNG") from None
    if len(picture) < 3 or not picture[1].startswith(b"\0\0\0\rIHDR"):
        raise damaged("PNG", "it has no header or no pixels")
    picture.append(_END)
    return b"".join(picture), notes


def _apply_notes(page: Grey, notes: dict[bytes, bytes]) -> Grey:
    if int.from_bytes(notes.get(b"acTL", b"")[:4]) > 1:
        raise animated("PNG")
    if len(resolution := notes.get(b"pHYs", b"")) >= 8:
        page = square_pixels(page, *_two_numbers(resolution))
    return turn_upright(page, orientation_in(notes.get(b"eXIf")))
