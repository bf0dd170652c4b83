import io
import random
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pikepdf
import pillow_heif
import pytest
from PIL import Image, ImageOps

from postsort.shared.scans.decode import ScanError, decode_page, decode_pages
from postsort.shared.scans.limits import MAX_PAGE_BYTES, check_page_bytes
from postsort.shared.scans.pages import may_hold_many_pages
from tests.scans.files import (
    difference,
    encode,
    encode_pages,
    field,
    pdf_of,
    png_chunk,
    split,
    tiff_from,
    tiff_of,
    without_height,
)

FIELD = field()
IMAGE = Image.fromarray(FIELD)
TWO_TONE = np.where(FIELD > 128, 255, 0).astype(np.uint8)
FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "PDF"]
FAITHFUL = {"JPEG": {"quality": 98}, "PDF": {"quality": 98}, "WEBP": {"lossless": True}}


def decode(data):
    """As a file is on its way to a worker."""
    if not may_hold_many_pages(data):
        (in_a_batch,) = decode_pages([data], lambda: None)
        if isinstance(in_a_batch, ScanError):
            raise in_a_batch
        assert np.array_equal(in_a_batch, decode_page(data))
        return in_a_batch
    for page in (pages := split(data)):
        if page.error:
            raise page.error
    assert len(pages) == 1
    return decode_page(pages[0].data)


def failure(data):
    with pytest.raises(ScanError) as caught:
        decode(data)
    return caught.value.reason


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_every_format_gives_the_same_grey_page(format_name, mode):
    data = encode(IMAGE.convert(mode), format_name, **FAITHFUL.get(format_name, {}))
    assert np.abs(decode(data).astype(int) - FIELD).mean() < 0.5


@pytest.mark.parametrize(
    ("mode", "format_name"),
    [
        *(("P", name) for name in ("PNG", "TIFF", "BMP", "GIF", "PDF")),
        *(("CMYK", name) for name in ("JPEG", "TIFF")),
        *(("RGBA", name) for name in ("PNG", "TIFF", "BMP", "WEBP")),
        *(("LA", name) for name in ("PNG", "TIFF")),
    ],
)
def test_palette_cmyk_and_opaque_alpha_give_the_same_page(mode, format_name):
    data = encode(IMAGE.convert(mode), format_name, **FAITHFUL.get(format_name, {}))
    assert difference(decode(data), FIELD) < 0.5


@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "BMP", "GIF", "PPM", "PDF"])
def test_one_bit_pages_keep_every_pixel(format_name):
    assert np.array_equal(decode(encode(TWO_TONE > 0, format_name)), TWO_TONE)


@pytest.mark.parametrize("compression", ["group4", "group3", "packbits", "tiff_lzw"])
@pytest.mark.parametrize("white_is_zero", [False, True])
def test_fax_tiffs_of_either_polarity_keep_every_pixel(compression, white_is_zero):
    tags = {262: 0 if white_is_zero else 1}
    data = encode(TWO_TONE > 0, "TIFF", compression=compression, tiffinfo=tags)
    assert difference(decode(data), TWO_TONE) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("ending", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_depth_stored_in_16_bits_has_its_full_contrast(bits, ending, channels):
    deep = np.rint(FIELD * ((2**bits - 1) / 255)).astype(np.uint16)
    data = cv2.imencode(ending, np.dstack([deep] * channels))[1].tobytes()
    assert difference(decode(data), FIELD) < 0.1


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize("planes", [(FIELD, 255), (0, 255 - FIELD)], ids=["opaque", "ink in alpha"])
def test_a_tiff_of_16_bit_grey_with_alpha_gives_the_same_page(order, deflated, planes):
    samples = np.dstack(np.broadcast_arrays(*planes)).astype(np.uint16) * 256 + 200
    assert difference(decode(tiff_of(samples.astype(f"{order}u2"), deflated)), FIELD) < 1


def test_a_tiff_of_32_bits_keeps_its_tones():
    assert difference(decode(tiff_of(FIELD[..., None].astype("<u4") * 0x01010101)), FIELD) == 0


@pytest.mark.parametrize("samples", [FIELD.astype("<i2") - 128, FIELD.astype("<u8")], ids=range(2))
def test_a_tiff_of_negative_or_64_bit_samples_is_unsupported(samples):
    assert failure(tiff_of(samples[..., None])) == "unsupported"


@pytest.mark.parametrize("white", [1, 255])
def test_floating_point_tiffs_have_their_full_contrast(white):
    assert difference(decode(encode(np.float32(FIELD / 255 * white), "TIFF")), FIELD) == 0


@pytest.mark.parametrize("ink", ["black", "white", "gray", "yellow", "blue"])
@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "WEBP", "BMP"])
def test_ink_that_is_only_in_alpha_shows_whatever_its_colour(ink, format_name):
    image = Image.new("RGB", IMAGE.size, ink)
    image.putalpha(ImageOps.invert(IMAGE))
    assert (
        difference(decode(encode(image, format_name, **FAITHFUL.get(format_name, {}))), FIELD) == 0
    )


@pytest.mark.parametrize("format_name", ["PNG", "GIF"])
@pytest.mark.parametrize("page", [FIELD, 255 - FIELD, 255 - (255 - FIELD) // 3], ids=range(3))
def test_paper_made_transparent_by_its_colour_comes_back(format_name, page):
    image = Image.fromarray(page).convert("P")
    data = encode(image, format_name, transparency=int(page[0, 0]))
    assert difference(decode(data), page) == 0


def test_the_transparent_corners_of_a_turned_sheet_become_paper():
    sheet = Image.fromarray(np.minimum(FIELD, 220))
    turned = sheet.convert("RGBA").rotate(8, expand=True)
    expected = np.asarray(sheet.rotate(8, expand=True, fillcolor=220))
    assert difference(decode(encode(turned, "PNG")), expected) == 0


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_exif_orientation_comes_out_upright(format_name, orientation):
    stored = {
        2: FIELD[:, ::-1],
        3: FIELD[::-1, ::-1],
        4: FIELD[::-1],
        5: FIELD.T,
        6: np.rot90(FIELD),
        7: FIELD[::-1, ::-1].T,
        8: np.rot90(FIELD, -1),
    }.get(orientation, FIELD)
    exif = Image.Exif()
    exif[274] = orientation
    data = encode(stored.copy(), format_name, exif=exif, **FAITHFUL.get(format_name, {}))
    assert difference(decode(data), FIELD) < 0.5


def test_garbled_exif_does_not_cost_the_page():
    data = encode(FIELD, "JPEG", quality=98, exif=b"Exif\0\0II*\0\xff\xff\xff\xffjunk")
    assert difference(decode(data), FIELD) < 0.5


@pytest.mark.parametrize("format_name", ["TIFF", "PNG", "JPEG", "BMP", "PDF"])
def test_non_square_pixels_are_made_square(format_name):
    squashed = IMAGE.resize((IMAGE.width, IMAGE.height // 2), Image.Resampling.BOX)
    assert difference(decode(encode(squashed, format_name, dpi=(200, 100))), FIELD) < 4


def test_a_sideways_fax_is_stretched_along_its_own_coarse_direction():
    stored = np.rot90(FIELD[::2]).copy()
    data = encode(stored, "TIFF", dpi=(100, 200), tiffinfo={274: 6})
    assert difference(decode(data), FIELD) < 5


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_pdf_page_is_turned_as_it_says_and_keeps_every_pixel(degrees):
    stored = np.rot90(FIELD, degrees // 90)
    assert np.array_equal(decode(pdf_of([stored], rotate=degrees)), FIELD)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_pdf_of_a_jpeg_is_turned_as_its_page_says_and_not_by_exif(degrees):
    exif = Image.Exif()
    exif[274] = 3
    stored = np.rot90(FIELD, degrees // 90).copy()
    with pikepdf.open(io.BytesIO(encode(stored, "PDF", quality=98, exif=exif))) as pdf:
        pdf.Root.Pages.Rotate = degrees
        pdf.save(buffer := io.BytesIO())
    assert difference(decode(buffer.getvalue()), FIELD) < 0.5


def test_a_small_image_on_a_large_pdf_page_keeps_its_place_and_resolution():
    with pikepdf.open(io.BytesIO(encode(FIELD, "PDF", quality=98))) as pdf:
        pdf.pages[0].MediaBox = [0, 0, 600, 800]
        pdf.save(buffer := io.BytesIO())
    page = decode(buffer.getvalue())
    assert page.shape == (800, 600)
    assert difference(page[-IMAGE.height :, : IMAGE.width], FIELD) < 0.5


def test_a_pdf_that_needs_a_password_says_so():
    with pikepdf.open(io.BytesIO(encode(FIELD, "PDF"))) as pdf:
        pdf.save(buffer := io.BytesIO(), encryption=pikepdf.Encryption(user="a", owner="b"))
    with pytest.raises(ScanError, match="locked with a password"):
        decode(buffer.getvalue())


def test_a_phone_photograph_with_a_preview_is_one_page():
    data = encode_pages([FIELD, FIELD[::4, ::4].copy()], "MPO", quality=98)
    assert difference(decode(data), FIELD) < 0.5


def test_padding_inside_a_jpeg_does_not_cost_the_page():
    data = encode(FIELD, "JPEG", quality=98)
    assert difference(decode(data[:-2] + bytes(40) + data[-2:] + b"trailer"), FIELD) < 0.5


@pytest.mark.parametrize(("dpi", "shape"), [(600, (2100, 2000)), (300, (4200, 4000))])
def test_a_large_jpeg_is_halved_only_when_it_was_scanned_finely(dpi, shape):
    assert decode(encode(Image.new("L", (4000, 4200)), "JPEG", dpi=(dpi, dpi))).shape == shape


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9])
def test_a_truncated_file_fails_and_prints_nothing(format_name, kept, capfd):
    data = encode(FIELD, format_name)
    assert failure(data[: int(kept * len(data))]) == "undecodable"
    assert capfd.readouterr().err == ""


def test_a_jpeg_whose_middle_is_missing_fails():
    data = encode(FIELD, "JPEG")
    assert failure(data[: len(data) // 2] + data[-200:]) == "undecodable"


def test_a_pdf_whose_image_is_cut_short_fails():
    assert failure(pdf_of([FIELD], cut=900)) == "undecodable"
    data = encode(FIELD, "PDF")
    end = data.index(b"\xff\xd9")
    assert failure(data[: end - 900] + b"\xff\xd9" + bytes(900) + data[end + 2 :]) == "undecodable"


@pytest.mark.parametrize("compression", ["group4", "tiff_lzw"])
def test_a_tiff_whose_strip_is_garbled_fails_and_prints_nothing(compression, capfd):
    data = bytearray(encode(TWO_TONE > 0, "TIFF", compression=compression))
    data[100:160] = b"\0\x80\x01" * 20
    assert failure(bytes(data)) == "undecodable"
    assert capfd.readouterr().err == ""


def test_a_bad_colour_profile_in_a_png_prints_nothing(capfd):
    data = encode(FIELD, "PNG")
    assert np.array_equal(decode(data[:33] + png_chunk(b"iCCP", b"x\0\0y") + data[33:]), FIELD)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("format_name", ["JPEG2000", "AVIF", "TGA", "ICO", "PCX", "QOI"])
def test_an_image_in_another_format_is_unsupported(format_name):
    assert failure(encode(IMAGE.convert("RGB"), format_name)) == "unsupported"


def heic_of(*pages, **options):
    first, *rest = pages
    images = pillow_heif.from_pillow(Image.fromarray(first).convert("RGB"))
    for page in rest:
        images.add_from_pillow(Image.fromarray(page))
    images.save(buffer := io.BytesIO(), quality=90, **options)
    return buffer.getvalue()


def test_a_phone_heic_with_a_preview_is_one_upright_page():
    exif = Image.Exif()
    exif[274] = 6
    data = heic_of(np.rot90(FIELD).copy(), exif=exif.tobytes(), thumbnails=[64])
    assert difference(decode(data), FIELD) < 1


def test_a_heic_that_is_cut_short_or_holds_two_images_fails(capfd):
    data = heic_of(FIELD)
    assert {failure(data[:end]) for end in (30, len(data) // 2, -40)} == {"undecodable"}
    assert failure(heic_of(FIELD, 255 - FIELD)) == "unsupported"
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_of_scans_fails_with_the_advice_to_unpack_it(kind, tmp_path):
    (tray := tmp_path / "tray").mkdir()
    IMAGE.save(tray / "1.png")
    data = Path(shutil.make_archive(tray, kind, tray)).read_bytes()
    with pytest.raises(ScanError, match="unpack it"):
        decode(data)
    with pytest.raises(ScanError, match="unpack it"):
        check_page_bytes(MAX_PAGE_BYTES + 1, data)


def test_a_jpeg_that_states_its_height_after_its_pixels_is_read():
    whole = encode(FIELD, "JPEG")
    data = without_height(whole, 0)
    assert failure(data) == "undecodable"
    stated = data[:-2] + b"\xff\xdc\0\4" + len(FIELD).to_bytes(2) + data[-2:]
    assert np.array_equal(decode(stated), decode(whole))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize(
    ("photometric", "planes", "tags"),
    [
        (1, [FIELD], {}),
        (1, [0, 255 - FIELD], {338: [2]}),
        (2, [FIELD] * 3, {}),
        (2, [FIELD] * 3 + [255], {338: [2]}),
        (5, [0, 0, 0, 255 - FIELD], {}),
    ],
    ids=["grey", "ink in alpha", "rgb", "rgba", "cmyk"],
)
def test_a_planar_tiff_of_16_bits_gives_the_same_page(order, deflated, photometric, planes, tags):
    samples = [
        (np.broadcast_to(p, FIELD.shape).astype(int) * 257).astype(f"{order}u2") for p in planes
    ]
    strips = [half.tobytes() for plane in samples for half in np.array_split(plane, 2)]
    layout = {256: [IMAGE.width], 257: [IMAGE.height], 258: [16] * len(planes), 284: [2]}
    layout |= {259: [8 if deflated else 1], 262: [photometric], 277: [len(planes)]}
    layout |= {278: [-(-IMAGE.height // 2)]} | tags
    data = tiff_from(layout, [zlib.compress(s) if deflated else s for s in strips], order)
    assert np.array_equal(decode(data), FIELD)


def test_a_copiers_old_style_grey_jpeg_tiff_is_read():
    jpeg = encode(FIELD, "JPEG", quality=98)
    tags = {256: [IMAGE.width], 257: [IMAGE.height], 258: [8], 259: [6], 262: [1], 277: [1]}
    tags |= {278: [IMAGE.height], 512: [1], 513: [8], 514: [len(jpeg)], 530: [2, 2]}
    assert difference(decode(tiff_from(tags, [jpeg])), FIELD) < 0.5


@pytest.mark.parametrize("format_name", ["GIF", "WEBP", "PNG"])
def test_an_animation_fails_rather_than_lose_its_other_frames(format_name):
    assert failure(encode_pages([FIELD, 255 - FIELD], format_name)) == "unsupported"


@pytest.mark.parametrize("mode", ["1", "L", "I;16", "RGB"])
def test_a_pnm_of_several_images_fails_rather_than_lose_the_others(mode):
    assert failure(2 * encode(IMAGE.convert(mode), "PPM")) == "unsupported"


@pytest.mark.parametrize("data", [b"", b"not an image", bytes(500)], ids=range(3))
def test_what_is_no_image_is_undecodable(data):
    assert failure(data) == "undecodable"


@pytest.mark.parametrize("format_name", FORMATS)
def test_damage_anywhere_gives_a_page_or_a_scan_error(format_name):
    rng, whole = random.Random(0), encode(FIELD[20:60, 10:60].copy(), format_name)
    for _ in range(150):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(rng.choice([140, len(data)]))] = rng.randrange(256)
        with suppress(ScanError):
            page = decode(bytes(data))
            assert (page.ndim, page.dtype, page.size > 0) == (2, np.uint8, True)
