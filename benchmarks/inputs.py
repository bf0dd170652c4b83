"""The files that the benchmarks read, made from the bundled sample or from a folder of scans."""

import io
import os
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from postsort.shared.postal.places import us_place_names
from postsort.shared.sample import compose_code, sample_digits
from postsort.shared.sample.envelopes import sample_envelope
from postsort.shared.training.synthesis.envelopes import Plan

DISTINCT_FIELDS, DISTINCT_ENVELOPES = 2000, 200
A4_AT_300_DPI = (2480, 3508)


def encode(page, **options):
    file = io.BytesIO()
    Image.fromarray(page).save(file, **{"format": "PNG"} | options)
    return file.getvalue()


def digit_pages():
    return sample_digits()[0]


def field_pages(count):
    rng, zips = np.random.default_rng(0), list(us_place_names())
    for number in rng.integers(len(zips), size=count):
        yield compose_code(zips[number], rng)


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


def envelope_pages(count, **plan):
    """Printed and handwritten in turn."""
    for number in range(count):
        yield sample_envelope(Plan(printed=bool(number % 2), **{"dpi": 200} | plan), number).page


def write_envelopes(folder, count, source=None):
    pages = envelope_pages(DISTINCT_ENVELOPES)
    composed = ((".jpg", encode(page, format="JPEG", quality=75)) for page in pages)
    return write_copies(folder, images_in(source) if source else composed, count)


def write_colour_envelopes(folder, count, dpi=None, pixels=None):
    """Grainy, tinted JPEGs: scans at `dpi`, or else photographs of so many `pixels`."""
    rng = np.random.default_rng(0)

    def in_colour(page):
        image, scale = Image.fromarray(page), (pixels / page.size) ** 0.5 if pixels else 1
        page = np.asarray(image.resize([round(scale * side) for side in image.size]))
        grain = rng.integers(0, 12, (*page.shape, 1), np.uint8)
        tinted = (page[..., None] * np.float32([0.94, 0.9, 0.8])).astype(np.uint8) + grain
        return ".jpg", encode(tinted, format="JPEG", quality=85, dpi=(dpi or 72,) * 2)

    pages = envelope_pages(10, dpi=dpi or 300, view="scan" if dpi else "photograph")
    return write_copies(folder, map(in_colour, pages), count)


def write_text_pages(folder, count):
    """A4 at 300 dpi, covered in words and numbers that are no address."""
    rng, font = np.random.default_rng(0), ImageFont.load_default(42)
    words = ["the", "account", "of", "payment", "is", "due", "within", "30", "days", "12345"]
    page = Image.new("L", A4_AT_300_DPI, 245)
    for top in range(200, page.height - 200, 60):
        ImageDraw.Draw(page).text((200, top), " ".join(rng.choice(words, 20)), 20, font)
    return write_copies(folder, [(".jpg", encode(np.asarray(page), format="JPEG"))], count)


def write_duplex_book(path, letters):
    """One PDF of the front and the back of each letter, as grey JPEGs at 200 dpi."""
    sides = zip(envelope_pages(20), envelope_pages(20, flaw="back"), strict=True)
    images = [Image.fromarray(page) for pair in sides for page in pair]
    first, *rest = islice(cycle(images), 2 * letters)
    first.save(path, save_all=True, append_images=rest, resolution=200)
    return path


def write_book(path, count):
    """One TIFF or PDF of `count` fields in black and white, as a document scanner writes it."""
    first, *rest = (Image.fromarray(page > 127) for page in field_pages(count))
    options = {"compression": "group4"} if path.suffix == ".tif" else {"resolution": 200}
    first.save(path, save_all=True, append_images=rest, **options)
    return path
