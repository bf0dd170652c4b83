"""PNGs that are decoded many at a time give what each gives alone."""

import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image

from postsort.shared.scans.decode import ScanError, decode_page, decode_pages
from postsort.shared.scans.png import SIGNATURE
from postsort.shared.scans.small_pngs import decode_small_pngs
from tests.scans.files import encode, field, png_chunk

FIELD = field()
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}


def png_of(rows, width, height, channels=1, chunks=1):
    """`rows` are as PNG stores them, each after its filter's number."""
    header = struct.pack(">IIBBBBB", width, height, 8, COLOUR_TYPES[channels], 0, 0, 0)
    parts = np.array_split(np.frombuffer(zlib.compress(rows), np.uint8), chunks)
    pixels = (png_chunk(b"IDAT", part.tobytes()) for part in parts)
    return b"".join([SIGNATURE, png_chunk(b"IHDR", header), *pixels, png_chunk(b"IEND", b"")])


def random_png(rng, filters, width, height, channels=1, **options):
    rows = rng.integers(0, rng.choice([3, 256]), (height, 1 + width * channels), np.uint8)
    rows[:, 0] = rng.choice(filters, height)
    return png_of(rows.tobytes(), width, height, channels, **options)


def decoded(files):
    return list(decode_pages(files, lambda: None))


@pytest.mark.parametrize("channels", COLOUR_TYPES)
@pytest.mark.parametrize("filters", [[0], [1], [2], [3], [4], range(5)], ids=str)
def test_every_filter_gives_the_pixels_that_libpng_does(filters, channels):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 9), (9, 1), (28, 28), (101, 67)] * 4
    files = [random_png(rng, filters, *shape, channels, chunks=3) for shape in shapes]
    for page, data in zip(decode_small_pngs(files), files, strict=True):
        assert np.array_equal(page, decode_page(data))
        assert channels > 1 or np.array_equal(page, Image.open(io.BytesIO(data)))


def test_each_file_of_a_mixed_batch_keeps_its_place():
    pages = [FIELD[: 20 + number % 3, number % 50 :][:, :30].copy() for number in range(600)]
    files = [encode(page, "BMP" if n % 7 == 0 else "PNG") for n, page in enumerate(pages)]
    assert all(map(np.array_equal, decoded(files), pages, strict=True))
    assert len(decoded(files)) == 600


@pytest.mark.parametrize(
    "bad",
    [
        png_of(bytes([9] + [0] * 28) * 28, 28, 28),
        png_of(bytes(29 * 27), 28, 28),
        png_of(bytes(29 * 28), 28, 28)[:-14],
        png_of(bytes(29 * 28), 28, 28).replace(b"IDATx", b"IDATy"),
        png_of(b"", 0, 28),
    ],
    ids=["unknown filter", "a row short", "cut short", "bad checksum", "no width"],
)
def test_a_damaged_file_fails_alone(bad):
    before, after = FIELD[20:48, 10:38].copy(), FIELD[20:48, 40:68].copy()
    first, second, third = decoded([encode(before, "PNG"), bad, encode(after, "PNG")])
    assert isinstance(second, ScanError) and second.reason == "undecodable"
    assert np.array_equal(first, before) and np.array_equal(third, after)


@pytest.mark.parametrize("size", [30_000_000, 100_000_000])
def test_a_file_that_inflates_far_past_its_header_takes_little_memory(size):
    bomb = png_of(bytes(size), 28, 28)
    tracemalloc.start()
    try:
        assert decode_small_pngs([bomb]) == [None]
        assert tracemalloc.get_traced_memory()[1] < 80_000_000
    finally:
        tracemalloc.stop()
