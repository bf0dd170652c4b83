"""Render a PDF of one page at the resolution that it was scanned at."""

import math
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import damaged
from postsort.shared.scans.limits import check_pixels
from postsort.shared.scans.pdf.image_checks import check_image
from postsort.shared.scans.pdf.whole_page_jpeg import whole_page_jpeg
from postsort.shared.scans.tones import NoColourError, grey_of_bgr

_POINTS_AN_INCH = 72
_DRAWING_DPI = 200
"""For a page of text and lines, which has no resolution of its own."""
_PIXELS_TO_SPARE = 36_000_000
"""A page is rendered no larger than this, or than its largest image: A4 at 600 dpi."""


def decode_pdf(data: bytes, red: bool = False) -> Grey:
    """The first page as a viewer shows it, turned by its /Rotate."""
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            # Without this, a field that was filled in but has no stored appearance stays empty.
            document.init_forms()
            page = document[0]
            shown = list(filter(_is_visible, page.get_objects()))
            images = [each for each in shown if isinstance(each, pdfium.PdfImage)]
            drawn = len(images) < len(shown) or pdfium_c.FPDFPage_GetAnnotCount(page) > 0
            if red and not drawn and all(map(_is_grey, images)):
                raise NoColourError
            alone = len(images) == 1 and not drawn
            if alone and (grey := whole_page_jpeg(data, page, images[0], red)) is not None:
                return grey
            for image in images:
                check_image(image)
            grey = _render(page, *_size(page, images, drawn), red)
            if grey.min() == grey.max():
                # An image that PDFium cannot decode is left out without a word.
                for image in images:
                    image.get_bitmap()
    except pdfium.PdfiumError, UnicodeError:
        raise damaged("PDF page", "it does not render") from None
    return grey


def _is_visible(each: pdfium.PdfObject) -> bool:
    """Images, paths and text are, but not the text that OCR lays over a scan."""
    hidden = pdfium_c.FPDFTextObj_GetTextRenderMode(each) == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
    return not (hidden or each.type == pdfium_c.FPDF_PAGEOBJ_FORM)


def _is_grey(image: pdfium.PdfImage) -> bool:
    return bool(image.get_metadata().colorspace == pdfium_c.FPDF_COLORSPACE_DEVICEGRAY)


def _size(page: pdfium.PdfPage, images: list[pdfium.PdfImage], drawn: bool) -> tuple[int, int]:
    """The width and height in pixels at which no image loses detail."""
    width, height = page.get_size()
    scales = [_pixels_a_point(image) for image in images]
    if drawn or not any(scales):
        scales.append(_DRAWING_DPI / _POINTS_AN_INCH)
    most = max([_PIXELS_TO_SPARE, *(math.prod(image.get_px_size()) for image in images)])
    scale = min(max(scales), math.sqrt(most / max(width * height, 1e-6)))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    check_pixels(*size)
    return size


def _pixels_a_point(image: pdfium.PdfImage) -> float:
    matrix, container = image.get_matrix(), image.container
    while container is not None:
        matrix, container = matrix.multiply(container.get_matrix()), container.container
    across, down = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
    width, height = image.get_px_size()
    return float(max(width / across, height / down)) if across and down else 0.0


def _render(page: pdfium.PdfPage, width: int, height: int, red: bool) -> Grey:
    layout = pdfium_c.FPDFBitmap_BGR if red else pdfium_c.FPDFBitmap_Gray
    # `page.render` rounds the size up, which would blur a scan by resampling it one pixel wider.
    with closing(pdfium.PdfBitmap.new_native(width, height, layout)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
        pdfium_c.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, pdfium_c.FPDF_ANNOT)
        if page.formenv:
            pdfium_c.FPDF_SetFormFieldHighlightAlpha(page.formenv, 0)
            pdfium_c.FPDF_FFLDraw(page.formenv, bitmap, page, 0, 0, width, height, 0, 0)
        samples = np.array(bitmap.to_numpy(), np.uint8)
    return grey_of_bgr(samples, red) if red else samples.reshape(height, width)
