import cv2
import numpy as np
import pytest
from PIL import Image

from postsort.shared.scans.decode import decode_file, decode_page, decode_red, file_pages
from postsort.shared.scans.pillow_formats import red_of_image
from tests.scans.files import encode, encode_pages, field

FIELD = field()
STAMPED = np.dstack([FIELD] * 3)
STAMPED[:32, :32, 1:] = 0
FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "PDF"]
LOSSY = {"quality": 98, "subsampling": 0}
FAITHFUL = {"JPEG": LOSSY, "PDF": LOSSY, "WEBP": {"lossless": True}}


@pytest.mark.parametrize(
    ("mode", "format_name"),
    [
        *(("RGB", name) for name in FORMATS),
        *(("P", name) for name in ("PNG", "TIFF", "PDF")),
        *(("CMYK", name) for name in ("JPEG", "TIFF")),
        *(("RGBA", name) for name in ("PNG", "TIFF", "BMP", "WEBP")),
    ],
)
def test_a_red_stamp_is_dark_in_grey_and_vanishes_in_red(mode, format_name):
    image = Image.fromarray(STAMPED).convert(mode, palette=Image.Palette.ADAPTIVE)
    data = encode(image, format_name, **FAITHFUL.get(format_name, {}))
    assert decode_page(data)[:32, :32].max() < 100
    assert np.abs(decode_red(data).astype(int) - FIELD).mean() < 1


@pytest.mark.parametrize("ending", [".png", ".tif", ".pnm"])
def test_deep_colour_has_a_red_channel(ending):
    data = cv2.imencode(ending, STAMPED[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    assert np.array_equal(decode_red(data), FIELD)


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_a_grey_page_has_no_red_channel_however_it_is_stored(format_name, mode):
    image = Image.fromarray(FIELD).convert(mode)
    assert decode_red(encode(image, format_name, lossless=True)) is None
    assert red_of_image(image) is None


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP", "PDF"])
def test_the_red_channel_is_turned_and_stretched_as_the_page_is(format_name):
    exif = Image.Exif()
    exif[274] = 6
    data = encode(STAMPED, format_name, exif=exif, dpi=(200, 100), **FAITHFUL.get(format_name, {}))
    page, red = decode_page(data), decode_red(data)
    assert red.shape == page.shape
    assert np.mean(np.abs(red.astype(int) - page) > 8) < 0.06


def test_an_image_in_memory_has_a_red_channel():
    assert np.array_equal(red_of_image(Image.fromarray(STAMPED)), FIELD)


def test_each_page_of_a_file_has_its_own_bytes(tmp_path):
    (path := tmp_path / "tray.tif").write_bytes(encode_pages([FIELD, STAMPED], "TIFF"))
    assert [decode_red(data) is None for data in file_pages(path)] == [True, False]
    assert np.array_equal(next(decode_file(path)), FIELD)
