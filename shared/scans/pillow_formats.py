"""Decode TIFF, BMP, GIF, WebP and PNM with Pillow, which knows their many variants."""

import io
import warnings

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import ScanError, animated, damaged
from postsort.shared.scans.formats import HEAD_BYTES, format_of
from postsort.shared.scans.geometry import orientation_in, square_pixels, turn_upright
from postsort.shared.scans.limits import check_pixels, too_many_pixels
from postsort.shared.scans.tiff.libtiff import refusing_garbled_strips
from postsort.shared.scans.tiff.planes import split_planes
from postsort.shared.scans.tones import NoColourError, eight_bits, flatten, grey_of_bgr

_PLUGINS = {"PNM": "PPM", "WebP": "WEBP"}
_COLOUR_MODES = ("RGB", "RGBA", "RGBa", "RGBX", "P", "PA", "CMYK", "YCbCr", "LAB", "HSV")
_SIDEWAYS = (5, 6, 7, 8)
_DEEP_GREY_ALPHA = (16, 16)
_PREMULTIPLIED, _STRAIGHT = 1, 2
_SIGNED = 2
_PLANAR = 2

# Pillow reads 16-bit grey in which 0 is white from little-endian files only. Add big-endian.
TiffImagePlugin.OPEN_INFO.setdefault((b"MM", 0, (1,), 1, (16,), ()), ("I;16B", "I;16B"))
# Pillow has no mode for 16-bit grey with alpha. Have it load those four bytes as if they were
# RGBA; `_tiff_tones` puts them together again.
TiffImagePlugin.OPEN_INFO.update(
    ((order, 1, (1,), 1, _DEEP_GREY_ALPHA, (alpha,)), ("RGBA", "RGBA"))
    for order in (b"II", b"MM")
    for alpha in (_PREMULTIPLIED, _STRAIGHT)
)


def decode_with_pillow(data: bytes, format_name: str, red: bool = False) -> Grey:
    plugin = _PLUGINS.get(format_name, format_name)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=[plugin]) as image,
        ):
            check_pixels(*image.size)
            if red and image.mode not in _COLOUR_MODES:
                raise NoColourError
            if isinstance(image, TiffImagePlugin.TiffImageFile):
                with refusing_garbled_strips():
                    return _tiff_page(image, data, red)
            if format_name == "PNM":
                return _pnm_page(image, data, red)
            if format_name != "JPEG" and getattr(image, "is_animated", False):
                raise animated(format_name)
            page = (
                _bmp_page(image, data, red) if format_name == "BMP" else grey_of_image(image, red)
            )
            page = square_pixels(page, *image.info.get("dpi", (1, 1)))
            return turn_upright(page, orientation_in(image.info.get("exif")))
    except ScanError, MemoryError, NoColourError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels("too many") from None
    except UnidentifiedImageError:
        if format_name == "TIFF":  # Its header has been read once already, to find its pages.
            raise _unusual_tiff() from None
        raise damaged(format_name, "its header is garbled, or of a kind that is not read") from None
    except Exception as error:  # Pillow's plugins raise whatever their parsers trip on.
        raise damaged(format_name, error) from None


def name_other_format(data: bytes) -> str | None:
    """The name of an image format that has no signature of ours, if Pillow knows it."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as image:
            return image.format
    except Exception:  # Each plugin is tried in turn on bytes that are not its own.
        return None


def red_of_image(image: Image.Image) -> Grey | None:
    """The red channel of a Pillow image in any mode; None if the image has no colour."""
    try:
        return grey_of_image(image, red=True)
    except NoColourError:
        return None


def grey_of_image(image: Image.Image, red: bool = False) -> Grey:
    """The grey page of a Pillow image in any mode."""
    if red:
        if image.mode not in _COLOUR_MODES:
            raise NoColourError
        rgba = np.asarray(image.convert("RGBA"))
        return grey_of_bgr(cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA), red)
    if image.mode.startswith(("I", "F")):
        return eight_bits(np.asarray(image))
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode == "La" else "RGBA")
        return flatten(np.asarray(image.convert("L")), np.asarray(image.getchannel("A")))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _tiff_page(image: TiffImagePlugin.TiffImageFile, data: bytes, red: bool) -> Grey:
    """Pillow and OpenCV both turn a TIFF upright as they load it, so only its scale is left."""
    tags = image.tag_v2
    across, down = (
        float(tags.get(tag, 1)) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution)
    )
    if ExifTags.Base.XResolution not in tags or ExifTags.Base.YResolution not in tags:
        across = down
    if tags.get(ExifTags.Base.Orientation) in _SIDEWAYS:
        across, down = down, across
    return square_pixels(_tiff_tones(image, data, red), across, down)


def _tiff_tones(image: TiffImagePlugin.TiffImageFile, data: bytes, red: bool) -> Grey:
    tags = image.tag_v2
    bits = tags.get(ExifTags.Base.BitsPerSample, ())
    if 16 in bits and tags.get(ExifTags.Base.PlanarConfiguration) == _PLANAR:
        return _deep_planar_page(image, data, red)
    if image.mode == "I":
        # Pillow's integers are signed, whatever the file's are.
        samples = np.asarray(image)
        if _SIGNED in tags.get(ExifTags.Base.SampleFormat, ()) and samples.min() < 0:
            raise _unusual_tiff()
        return eight_bits(samples.view(np.uint32))
    if image.mode not in ("RGB", "RGBA") or 16 not in bits:
        return grey_of_image(image, red)
    if bits != _DEEP_GREY_ALPHA:
        return _deep_page(image, data, red)
    order = "=" if image.use_load_libtiff else "<" if tags.prefix == b"II" else ">"
    pairs = np.asarray(image).view(f"{order}u2").astype(np.uint16)
    mode = "La" if _PREMULTIPLIED in tags[ExifTags.Base.ExtraSamples] else "LA"
    bands = [Image.fromarray(eight_bits(pairs[..., band])) for band in (0, 1)]
    return grey_of_image(Image.merge(mode, bands), red)


def _deep_planar_page(image: TiffImagePlugin.TiffImageFile, data: bytes, red: bool) -> Grey:
    planes = [np.asarray(Image.open(io.BytesIO(plane))) for plane in split_planes(data)]
    if min(plane.min() for plane in planes) < 0:
        raise _unusual_tiff()
    mode = {1: "L", 2: "LA"}.get(len(planes), image.mode)
    if _PREMULTIPLIED in image.tag_v2.get(ExifTags.Base.ExtraSamples, ()):
        mode = mode.replace("A", "a")
    # The colours share one scale, so that a channel with little in it is not brightened.
    colours = len(mode.rstrip("Aa"))
    bands = [*np.split(eight_bits(np.vstack(planes[:colours])), colours)]
    bands += map(eight_bits, planes[colours : len(mode)])
    return grey_of_image(Image.merge(mode, [Image.fromarray(band) for band in bands]), red)


def _unusual_tiff() -> ScanError:
    return ScanError(
        "unsupported",
        "the TIFF stores its pixels in a way that is not read; save it as 8-bit grey or RGB",
    )


def _bmp_page(image: ImageFile.ImageFile, data: bytes, red: bool) -> Grey:
    """A pixel's fourth byte may be alpha or junk, so it counts only where colour shows nothing."""
    _, _, start, layout = image.tile[0]
    page = grey_of_image(image, red)
    if isinstance(layout, tuple) and layout[0] == "BGRX" and np.ptp(grey_of_image(image)) == 0:
        return grey_of_image(
            Image.frombytes("RGBA", image.size, data[start:], "raw", "BGRA", *layout[1:]), red
        )
    return page


def _pnm_page(image: ImageFile.ImageFile, data: bytes, red: bool) -> Grey:
    decoder, _, start, arguments = image.tile[0]
    deep = image.mode == "I" or (
        decoder == "ppm" and isinstance(arguments, tuple) and arguments[1] > 255
    )
    bits = 1 if image.mode == "1" else len(image.getbands()) * (16 if deep else 8)
    end = start + -(-image.width * bits // 8) * image.height
    if format_of(data[end : end + HEAD_BYTES].lstrip()) == "PNM":
        raise ScanError("unsupported", "the PNM holds several images; save them as TIFF or PDF")
    return _deep_page(image, data, red) if deep and decoder == "ppm" else grey_of_image(image, red)


def _deep_page(image: Image.Image, data: bytes, red: bool) -> Grey:
    """Pillow keeps only the high byte of deep colour, which is 2 bits of a 10-bit scan."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return grey_of_image(image, red) if samples is None else grey_of_bgr(samples, red)
