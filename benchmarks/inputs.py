"""The files that the benchmarks read, made from the bundled sample or from a folder of scans."""

import io
import os
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from postsort.shared.sample import compose_code, sample_digits

DISTINCT_FIELDS = 2000
A4_AT_300_DPI = (2480, 3508)


def encode(page, **options):
    file = io.BytesIO()
    Image.fromarray(page).save(file, **{"format": "PNG"} | options)
    return file.getvalue()


def digit_pages():
    return sample_digits()[0]


def field_pages(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield compose_code(f"{rng.integers(100_000):05}", rng)


def write_copies(folder, files, count):
    """Fill `folder` with `count` files, going round `files`: pairs of a suffix and bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (suffix, data) in enumerate(islice(cycle(files), count)):
        (folder / f"{number:07}{suffix}").write_bytes(data)
    os.sync()  # Or the disk would catch up during the first run that is timed.
    return folder


def images_in(source):
    suffixes = Image.registered_extensions()
    paths = sorted(path for path in Path(source).rglob("*") if path.suffix.lower() in suffixes)
    if not paths:
        raise SystemExit(f"{source} holds no images.")
    return ((path.suffix, path.read_bytes()) for path in paths)


def write_digits(folder, count, source=None):
    files = images_in(source) if source else ((".png", encode(page)) for page in digit_pages())
    return write_copies(folder, files, count)


def write_fields(folder, count, source=None):
    composed = ((".png", encode(page)) for page in field_pages(DISTINCT_FIELDS))
    return write_copies(folder, images_in(source) if source else composed, count)


def write_colour_pages(folder, count):
    """A4 pages of grainy, tinted paper as JPEG, each with one code on it."""
    rng = np.random.default_rng(0)
    width, height = A4_AT_300_DPI

    def scan(field):
        ink = np.asarray(Image.fromarray(field).resize((field.shape[1] * 2, field.shape[0] * 2)))
        page = np.full((height, width), 255, np.uint8)
        page[2000 : 2000 + ink.shape[0], 1200 : 1200 + ink.shape[1]] = ink
        grain = rng.integers(0, 12, (height, width, 1), np.uint8)
        tinted = (page[..., None] * np.float32([0.94, 0.9, 0.8])).astype(np.uint8) + grain
        return ".jpg", encode(tinted, format="JPEG", quality=85)

    return write_copies(folder, map(scan, field_pages(4)), count)


def write_book(path, count):
    """One TIFF or PDF of `count` fields in black and white, as a document scanner writes it."""
    first, *rest = (Image.fromarray(page > 127) for page in field_pages(count))
    options = {"compression": "group4"} if path.suffix == ".tif" else {"resolution": 200}
    first.save(path, save_all=True, append_images=rest, **options)
    return path
