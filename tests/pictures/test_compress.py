import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from postsort.shared.pictures.compress import MOST_BYTES, compress_picture
from postsort.shared.pictures.upright import Picture
from postsort.shared.sample import compose_code
from postsort.shared.scans.decode import decode_page
from postsort.shared.scans.pages import may_hold_many_pages, split_pages

NOTE = b"taken at home"


def envelope(width, grain=0):
    image = Image.new("L", (width, width * 4 // 9), 235)
    address = "Ann Lee\n12 Mill Road\nSchenectady NY 12345"
    font = ImageFont.load_default(width // 40)
    ImageDraw.Draw(image).text((width * 0.4, width * 0.2), address, 20, font)
    noise = np.random.default_rng(0).normal(0, grain, image.size[::-1])
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def as_scan(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    if may_hold_many_pages(file.getvalue()):
        return next(split_pages(file)).data
    return file.getvalue()


def notes(form, orientation=1):
    exif = Image.Exif()
    exif[274], exif[270] = orientation, NOTE.decode()
    text = PngImagePlugin.PngInfo()
    text.add_text("place", NOTE.decode())
    return {"exif": exif} | ({"pnginfo": text} if form == "PNG" else {"comment": NOTE})


@pytest.mark.parametrize(
    ("width", "grain", "mode", "form", "options"),
    [
        (1900, 2, "L", "JPEG", {"quality": 60}),
        (1900, 2, "RGB", "JPEG", {"quality": 30, "progressive": True}),
        (1900, 2, "RGB", "JPEG", notes("JPEG", orientation=6)),
        (2850, 6, "RGB", "JPEG", {"quality": 92} | notes("JPEG")),
        (1900, 0, "L", "PNG", notes("PNG")),
        (1900, 4, "L", "BMP", {}),
        (1900, 2, "L", "PDF", {}),
        (2850, 0, "1", "PNG", {"optimize": True}),
        (2850, 0, "1", "TIFF", {"compression": "group4", "description": NOTE.decode()}),
    ],
)
def test_an_envelope_is_stored_legibly_in_no_more_than_its_scan(width, grain, mode, form, options):
    image = envelope(width, grain).convert(mode, dither=Image.Dither.NONE)
    scan = as_scan(image, form, **options)
    page = decode_page(scan)
    stored = compress_picture(page, scan)
    assert len(stored) <= min(len(scan), MOST_BYTES) and NOTE not in stored

    media_type, content = Picture(stored, 0).for_browser()
    shown = Image.open(io.BytesIO(content))
    assert media_type == shown.get_format_mimetype() and max(shown.size) >= 1200
    ink = np.asarray(shown.convert("L").resize(page.shape[::-1])) < 128
    assert (ink & (page < 128)).sum() > 0.8 * (ink | (page < 128)).sum()


@pytest.mark.parametrize("form", ["PNG", "JPEG", "BMP", "TIFF"])
def test_a_field_loses_no_pixel_and_keeps_no_note(form):
    field = Image.fromarray(compose_code("12345", np.random.default_rng(0)))
    scan = as_scan(field, form, **notes(form)) + (NOTE if form == "JPEG" else b"")
    stored = compress_picture(page := decode_page(scan), scan)
    assert np.array_equal(decode_page(stored), page)
    assert len(stored) <= len(scan) and NOTE not in stored


@pytest.mark.parametrize("width", [500, 1900])
def test_a_tiny_file_of_many_pixels_is_stored_no_larger_and_still_shows(width):
    tile = np.random.default_rng(0).integers(0, 256, (37, 41), np.uint8)
    page = np.ascontiguousarray(np.tile(tile, (50, 50))[: width // 2, :width])
    scan = as_scan(Image.fromarray(page), "WebP", lossless=True)
    stored = compress_picture(decode_page(scan), scan)
    assert len(stored) <= len(scan) < 10_000
    media_type, shown = Picture(stored, 0).for_browser()
    assert media_type == "image/png" and np.array_equal(decode_page(shown), page)
