"""Decode PNG with OpenCV, which takes a third of Pillow's time on a small image.

Its libpng prints complaints on standard error, so it is given only the chunks that make up the
picture, and only once they are known to be whole.
"""

import struct

import cv2
import numpy as np
from zlib_ng.zlib_ng import crc32

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import animated, cut_short, damaged
from postsort.shared.scans.geometry import orientation_in, square_pixels, turn_upright
from postsort.shared.scans.limits import check_pixels
from postsort.shared.scans.tones import NoColourError, grey_of_bgr

SIGNATURE = b"\x89PNG\r\n\x1a\n"

Notes = dict[bytes, bytes]
"""The contents of the chunks that are no part of the picture, by name."""

_HEAD = SIGNATURE + b"\0\0\0\rIHDR"
HEAD_END = len(_HEAD) + 17
_END = b"\0\0\0\0IEND\xaeB`\x82"
_IDAT_CHECKSUM = crc32(b"IDAT")
_checksum_and_next_chunk = struct.Struct(">II4s").unpack_from
_two_numbers = struct.Struct(">II").unpack_from
_FORM = struct.Struct(">IIBBBBB")
_HAS_COLOUR = 2
"""The bit of the colour type that is set for RGB and for a palette."""


def decode_png(data: bytes, red: bool = False) -> Grey:
    if red and not read_head(data[:HEAD_END])[3] & _HAS_COLOUR:
        raise NoColourError
    head, stream, notes = sort_chunks(data)
    read_head(head)
    picture = b"".join([head, _chunk(b"IDAT", stream), _END])
    samples = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise damaged("PNG", "its pixels do not decode")
    return _apply_notes(grey_of_bgr(samples, red), notes)


def is_bare_grey_png(data: bytes) -> bool:
    """Whether a file that decodes holds 8-bit grey pixels and nothing else."""
    if not (data.startswith(SIGNATURE) and data.endswith(_END)):
        return False
    head, _, notes = sort_chunks(data)
    width, height, depth, colour, *_ = read_head(head)
    padded = len(data) > 2 * width * height
    return (depth, colour) == (8, 0) and len(head) == HEAD_END and not notes and not padded


def sort_chunks(data: bytes) -> tuple[bytes, bytes, Notes]:
    """The file's start with its palette, its compressed pixels, and its notes."""
    head, parts, notes = data[:HEAD_END], [], {}
    end = HEAD_END - 4
    try:
        _, length, name = _checksum_and_next_chunk(data, end)
        while name != b"IEND":
            this, start = name, end + 12
            end = start + length
            content = data[start:end]
            checksum, length, name = _checksum_and_next_chunk(data, end)
            if this == b"IDAT":
                parts.append(content)
                if crc32(content, _IDAT_CHECKSUM) != checksum:
                    raise damaged("PNG", "bad checksum")
            elif this in (b"PLTE", b"tRNS"):
                head += (chunk := data[start - 8 : end + 4])
                if chunk != _chunk(this, content):
                    raise damaged("PNG", "bad checksum")
            else:
                notes[this] = content
    except struct.error:
        raise cut_short("PNG") from None
    if not parts:
        raise damaged("PNG", "it has no pixels")
    return head, b"".join(parts), notes


def read_head(head: bytes) -> tuple[int, ...]:
    """Width, height, depth, colour type, and the methods of compression, filter and interlace."""
    if not head.startswith(_HEAD):
        raise damaged("PNG", "it has no header")
    if head[len(SIGNATURE) : HEAD_END] != _chunk(b"IHDR", head[len(_HEAD) : HEAD_END - 4]):
        raise damaged("PNG", "bad checksum")
    form = _FORM.unpack_from(head, len(_HEAD))
    check_pixels(*form[:2])
    return form


def _chunk(name: bytes, content: bytes) -> bytes:
    checksum = crc32(content, crc32(name))
    return b"".join([len(content).to_bytes(4), name, content, checksum.to_bytes(4)])


def may_change_the_page(notes: Notes) -> bool:
    resolution = notes.get(b"pHYs", b"")
    return b"acTL" in notes or b"eXIf" in notes or resolution[:4] != resolution[4:8]


def _apply_notes(page: Grey, notes: Notes) -> Grey:
    if int.from_bytes(notes.get(b"acTL", b"")[:4]) > 1:
        raise animated("PNG")
    if len(resolution := notes.get(b"pHYs", b"")) >= 8:
        page = square_pixels(page, *_two_numbers(resolution))
    return turn_upright(page, orientation_in(notes.get(b"eXIf")))
