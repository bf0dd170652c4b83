"""Decode small PNGs many at a time: setting up a decoder takes longer than a digit's pixels do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from zlib_ng import zlib_ng

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.kernels import kernel
from postsort.shared.scans.failures import ScanError
from postsort.shared.scans.png import (
    HEAD_END,
    SIGNATURE,
    may_change_the_page,
    read_head,
    sort_chunks,
)
from postsort.shared.scans.tones import grey_of_bgr

_SMALL_FILE = 32_000
"""Whatever its header says, such a file inflates to at most a thousand times this."""
_SMALL_BYTES = 150_000
_SPARE_BYTES = 300
"""zlib slows down within 258 bytes of the end of its output buffer, so that is made longer."""
_CHANNELS = {0: 1, 2: 3, 6: 4}
_AS_BGR = {3: [2, 1, 0], 4: [2, 1, 0, 3]}
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def decode_small_pngs(files: Sequence[bytes]) -> list[Grey | None]:
    """The page of each file that is a small, plain and sound PNG; None for the rest."""
    stacks: dict[bytes, tuple[list[int], list[bytes]]] = defaultdict(lambda: ([], []))
    last_head = b""
    for index, data in enumerate(files):
        if len(data) > _SMALL_FILE or data[:8] != SIGNATURE:
            continue
        try:
            head, stream, notes = sort_chunks(data)
            if head != last_head:
                last_head, size, (indices, images) = head, _inflated_size(head), stacks[head]
            if size and not (notes and may_change_the_page(notes)):
                rows = zlib_ng.decompress(stream, 15, size + _SPARE_BYTES)
                if len(rows) == size:
                    indices.append(index)
                    images.append(rows)
        except ScanError, zlib_ng.error:  # type: ignore[misc]
            continue
    pages: list[Grey | None] = [None] * len(files)
    for head, (indices, images) in stacks.items():
        if images:
            for index, page in zip(indices, _decode_stack(head, images), strict=False):
                pages[index] = page
    return pages


def _decode_stack(head: bytes, images: list[bytes]) -> Iterable[Grey]:
    """The pages, up to the first that is damaged."""
    width, height, _, colour, *_ = read_head(head)
    channels = _CHANNELS[colour]
    filtered = np.frombuffer(bytearray().join(images), np.uint8).reshape(len(images), height, -1)
    samples = np.empty((len(images), height, width * channels), np.uint8)
    sound = samples[: _unfilter(filtered, channels, np.zeros(width * channels, np.uint8), samples)]
    if channels == 1:
        return sound
    return map(grey_of_bgr, sound.reshape(-1, height, width, channels).take(_AS_BGR[channels], 3))


def _inflated_size(head: bytes) -> int:
    """0 for an image that is large, interlaced, of another depth, or that has a palette."""
    width, height, depth, colour, *methods = read_head(head)
    plain = depth == 8 and colour in _CHANNELS and not any(methods) and len(head) == HEAD_END
    size = height * (1 + width * _CHANNELS[colour]) if plain and width else 0
    return size if size <= _SMALL_BYTES else 0


@kernel
def _unfilter(filtered: Grey, channels: int, blank: Grey, samples: Grey) -> int:
    """Undo PNG's filters, which store each byte as its difference from a prediction.

    A row's first byte names its filter. Returns the number of images before the first one that
    names an unknown filter.
    """
    size = samples.shape[2]
    for image in range(samples.shape[0]):
        above = blank
        for y in range(samples.shape[1]):
            way, errors, row = filtered[image, y, 0], filtered[image, y, 1:], samples[image, y]
            if way == _NONE:
                for x in range(size):
                    row[x] = errors[x]
            elif way == _UP:
                for x in range(size):
                    row[x] = errors[x] + above[x]
            elif way <= _PAETH:
                for channel in range(channels):
                    left = corner = np.int64(0)
                    for x in range(np.uint64(channel), np.uint64(size), np.uint64(channels)):
                        up = np.int64(above[x])
                        if way == _PAETH:
                            left = _nearest(left, up, corner)
                        elif way == _AVERAGE:
                            left = (left + up) >> 1
                        row[x] = left = (left + errors[x]) & 255
                        corner = up
            else:
                return image
            above = row
    return int(samples.shape[0])


@kernel
def _nearest(left: np.int64, up: np.int64, corner: np.int64) -> np.int64:
    """Paeth's prediction: whichever of the three is nearest to left + up - corner."""
    low, high, pivot = min(left, up), max(left, up), 3 * corner - up - left
    nearest = low if high <= pivot else corner
    return high if pivot <= low else nearest
