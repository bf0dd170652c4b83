"""What splitting and rendering a PDF share: opening it, and finding what a page shows."""

from typing import BinaryIO

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from postsort.shared.scans.failures import ScanError, damaged


def open_pdf(source: BinaryIO | bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(source)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise ScanError("unsupported", "the PDF is locked with a password") from None
        raise damaged("PDF", "it is cut short or has no list of pages") from None


def visible_objects(page: pdfium.PdfPage) -> list[pdfium.PdfObject]:
    """The page's images, paths and text, but not the invisible text that OCR lays over a scan."""
    return [
        shown
        for shown in page.get_objects()
        if shown.type != pdfium_c.FPDF_PAGEOBJ_FORM
        and pdfium_c.FPDFTextObj_GetTextRenderMode(shown) != pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
    ]
