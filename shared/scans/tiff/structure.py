"""Read a TIFF's directories, and copy the image of one into a TIFF of its own, still compressed.

A TIFF is a chain of directories, one a page. A directory is a table of tags, some of which point
at the page's blocks of pixels. Image libraries reach those blocks only by decoding them.
"""

import struct
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO, NamedTuple

from postsort.shared.scans.failures import cut_short, damaged
from postsort.shared.scans.limits import check_page_bytes, check_pixels
from postsort.shared.scans.payloads import digest_of

SUBFILE_TYPE, OLD_SUBFILE_TYPE, WIDTH, _HEIGHT, _ORIENTATION = 254, 255, 256, 257, 274
BLOCK_SIZES = {273: 279, 324: 325, 513: 514}
"""The tags that point at strips, tiles and an old-style JPEG, and the tags with their sizes."""
_TABLE_SIZES = {519: 64, 520: 272, 521: 272}
"""The tags that point at an old-style JPEG's tables, and the most bytes that one takes."""
_KEPT = frozenset(
    {SUBFILE_TYPE, OLD_SUBFILE_TYPE, WIDTH, _HEIGHT, _ORIENTATION}
    | {258, 259, 262, 266, 277, 278, 284, 317, 320, 322, 323, 332, 338, 339}  # pixel layout
    | {282, 283, 296}  # resolution
    | {292, 293, 347, 512, 515, 529, 530, 531, 532}  # fax and JPEG parameters
    | {*BLOCK_SIZES, *BLOCK_SIZES.values(), *_TABLE_SIZES}
)
_LONG, _LONG8 = 4, 16
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 16: 8}
_INTEGER_FORMATS = {1: "B", 3: "H", 4: "I", 8: "H", 9: "I", 16: "Q"}
_MOST_TAGS = 4096
_MOST_TAG_BYTES = 4 << 20


class Tag(NamedTuple):
    type: int
    length: int
    value: bytes


class Tiff:
    """An open TIFF or BigTIFF."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self.size = size
        header = self.read(0, 8)
        self.order = "<" if header.startswith(b"II") else ">"
        big = b"+" in header[2:4]
        self._count = struct.Struct(self.order + ("Q" if big else "H"))
        self._pointer = struct.Struct(self.order + ("Q" if big else "I"))
        self._entry = struct.Struct(self.order + ("HHQ8s" if big else "HHI4s"))

    def read(self, offset: int, size: int) -> bytes:
        if 0 <= size <= self.size - offset:
            self._file.seek(offset)
            if len(data := self._file.read(size)) == size:
                return data
        raise cut_short("TIFF")

    def directories(self) -> Iterator[bytes]:
        """Each directory's table of tags. Raises where the chain breaks."""
        seen = set()
        offset = self._number(self._pointer, self._pointer.size)
        while offset:
            count = self._number(self._count, offset)
            if offset in seen or not 0 < count <= _MOST_TAGS:
                raise damaged("TIFF", "its chain of pages is broken")
            seen.add(offset)
            start, size = offset + self._count.size, count * self._entry.size
            yield self.read(start, size)
            offset = self._number(self._pointer, start + size)

    def tags(self, directory: bytes) -> dict[int, Tag]:
        """The tags that decoding needs, with their values fetched."""
        tags = {}
        for code, kind, length, value in self._entry.iter_unpack(directory):
            if code in _KEPT and kind in _TYPE_BYTES and length and code not in tags:
                size = length * _TYPE_BYTES[kind]
                if size > _MOST_TAG_BYTES:
                    raise damaged("TIFF page", f"tag {code} is too long")
                if size > len(value):
                    value = self.read(self._pointer.unpack(value)[0], size)
                tags[code] = Tag(kind, length, value[:size])
        return tags

    def integers(self, tag: Tag | None) -> tuple[int, ...]:
        if tag is None or tag.type not in _INTEGER_FORMATS:
            return ()
        return struct.unpack(f"{self.order}{tag.length}{_INTEGER_FORMATS[tag.type]}", tag.value)

    def integer(self, tag: Tag | None, default: int = 0) -> int:
        return next(iter(self.integers(tag)), default)

    def longs(self, values: list[int]) -> Tag:
        return Tag(_LONG, len(values), struct.pack(f"{self.order}{len(values)}I", *values))

    def _number(self, layout: struct.Struct, offset: int) -> int:
        return int(layout.unpack(self.read(offset, layout.size))[0])


def copy_image(tiff: Tiff, tags: dict[int, Tag]) -> tuple[bytes, bytes]:
    """A TIFF of the one image that `tags` describe, and the digest of its stored pixels."""
    tags = dict(tags)
    width, height = tiff.integer(tags.get(WIDTH)), tiff.integer(tags.get(_HEIGHT))
    check_pixels(width, height)
    places = _places(tiff, tags)
    if not (width and height and places):
        raise damaged("TIFF page", "it holds no pixels")
    check_page_bytes(sum(size for spans in places.values() for _, size in spans))

    blocks: list[bytes] = []
    end = 8
    for code, spans in places.items():
        blocks += (tiff.read(offset, size) for offset, size in spans)
        *offsets, end = accumulate((size for _, size in spans), initial=end)
        tags[code] = tiff.longs(offsets)
    shape = width, height, tiff.integer(tags.get(_ORIENTATION)) or 1
    return _write(tiff, tags, blocks, end), digest_of([b"%d %d %d " % shape, *blocks])


def _places(tiff: Tiff, tags: dict[int, Tag]) -> dict[int, list[tuple[int, int]]]:
    """The offset and size of each block, by the tag that points at it."""
    places = {}
    for code in sorted(tags.keys() & {*BLOCK_SIZES, *_TABLE_SIZES}):
        offsets = tiff.integers(tags[code])
        sizes = tiff.integers(tags.get(BLOCK_SIZES.get(code, 0)))
        if len(sizes) != len(offsets) or not any(sizes):
            if code in BLOCK_SIZES and len(offsets) != 1:
                raise damaged("TIFF page", "the sizes of its strips are missing")
            # Old writers leave out the size of a lone block. Its decoder finds the end.
            most = _TABLE_SIZES.get(code, tiff.size)
            sizes = tuple(min(most, tiff.size - offset) for offset in offsets)
        places[code] = list(zip(offsets, sizes, strict=True))
    return places


def _write(tiff: Tiff, tags: dict[int, Tag], blocks: list[bytes], end: int) -> bytes:
    """A classic TIFF: header, blocks (up to `end`), directory, long values."""
    padding = bytes(end % 2)
    start = end + len(padding)
    entries, values = [], bytearray()
    values_start = start + 2 + 12 * len(tags) + 4
    for code, tag in sorted(tags.items()):
        if tag.type == _LONG8:
            tag = tiff.longs([value & 0xFFFFFFFF for value in tiff.integers(tag)])
        field = tag.value
        if len(field) > 4:
            field = struct.pack(tiff.order + "I", values_start + len(values))
            values += tag.value + bytes(len(tag.value) % 2)
        entries.append(struct.pack(tiff.order + "HHI4s", code, tag.type, tag.length, field))
    header = struct.pack(tiff.order + "2sHI", b"II" if tiff.order == "<" else b"MM", 42, start)
    count = struct.pack(tiff.order + "H", len(entries))
    return b"".join([header, *blocks, padding, count, *entries, bytes(4), values])
