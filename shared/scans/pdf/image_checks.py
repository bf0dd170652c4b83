"""Refuse a PDF's broken image. PDFium draws what it can, and half a digit may read as another."""

import zlib

import pypdfium2 as pdfium

from postsort.shared.scans.failures import cut_short, damaged
from postsort.shared.scans.jpeg import check_jpeg
from postsort.shared.scans.limits import MEBIBYTE, check_pixels

_ZLIB_HEAD_BYTES = 2
_CHECKSUM_BYTES = 4
_MOST_BYTES_A_PIXEL = 16


def check_image(image: pdfium.PdfImage) -> None:
    """Raise ScanError if the image is too large, or if some of its pixels are plainly lost."""
    width, height = image.get_px_size()
    check_pixels(width, height)
    filters = image.get_filters()
    if filters[-1:] == ["DCTDecode"]:
        check_jpeg(bytes(image.get_data(decode_simple=True)))
    elif filters == ["FlateDecode"]:
        _check_flate(bytes(image.get_data()), _MOST_BYTES_A_PIXEL * width * height)


def _check_flate(stream: bytes, most_bytes: int) -> None:
    """Some writers leave out the checksum, which costs no pixels. One that is there must hold."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    rest, size, checksum = stream[_ZLIB_HEAD_BYTES:], 0, zlib.adler32(b"")
    try:
        while not inflater.eof:
            pixels = inflater.decompress(rest, 8 * MEBIBYTE)
            if not (pixels or inflater.eof):
                raise cut_short("PDF page's image")
            rest, size = inflater.unconsumed_tail, size + len(pixels)
            checksum = zlib.adler32(pixels, checksum)
            if size > most_bytes + MEBIBYTE:
                raise damaged("PDF page's image", "it holds far more than its pixels")
    except zlib.error as error:
        raise damaged("PDF page's image", error) from None
    stated = inflater.unused_data[:_CHECKSUM_BYTES]
    if len(stated) == _CHECKSUM_BYTES and int.from_bytes(stated) != checksum:
        raise damaged("PDF page's image", "bad checksum")
