"""Copy each page of a PDF into a PDF of its own, its images still compressed."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from postsort.shared.scans.failures import ScanError, cut_short, damaged
from postsort.shared.scans.limits import MEBIBYTE, check_page_bytes, check_pages
from postsort.shared.scans.payloads import Page, digest_of
from postsort.shared.scans.pdf_documents import open_pdf, visible_objects

_BYTES_BEFORE_REOPENING = 48 * MEBIBYTE
"""PDFium keeps every stream that it has read until the document is closed."""
_SPARE_BYTES = 32 * 1024
"""What a page may take beyond its images before it is suspected of carrying other pages'."""
_TAIL_BYTES = 4096


def split_pdf(file: BinaryIO, size: int) -> Iterator[Page]:
    """Each page in turn. Raises ScanError where the rest of the file cannot be reached."""
    splitter = _Splitter(file)
    try:
        check_pages(splitter.count)
        for index in range(splitter.count):
            yield splitter.page(index)
    finally:
        splitter.close()
    # PDFium opens a file whose appended pages are cut off as if they had never been added.
    file.seek(max(0, size - _TAIL_BYTES))
    _, mark, rest = file.read().rpartition(b"%%EOF")
    if not mark or b" obj" in rest:
        raise cut_short("PDF")


class _Splitter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._document = open_pdf(file)
        self._bytes_read = 0
        self._shares_images = False
        self.count = len(self._document)

    def close(self) -> None:
        self._document.close()

    def page(self, index: int) -> Page:
        if self._bytes_read > _BYTES_BEFORE_REOPENING:
            self._document.close()
            self._document, self._bytes_read = open_pdf(self._file), 0
        try:
            with closing(self._document[index]) as page:
                shown = visible_objects(page)
                images = [each for each in shown if isinstance(each, pdfium.PdfImage)]
                stored = sum(pdfium_c.FPDFImageObj_GetImageDataRaw(i, None, 0) for i in images)
                self._bytes_read += stored
                check_page_bytes(stored)
                digest = digest_of(_content(page, shown))
                return Page(index + 1, self._copy(page, index, stored), digest)
        except pdfium.PdfiumError:
            return Page.failed(index + 1, damaged("PDF page", "it does not load"))
        except ScanError as error:
            return Page.failed(index + 1, error)

    def _copy(self, page: pdfium.PdfPage, index: int, image_bytes: int) -> bytes:
        """Some writers list every image on every page, and a plain copy takes them all along."""
        if not self._shares_images:
            data = self._export(index)
            if len(data) <= 2 * image_bytes + _SPARE_BYTES or not image_bytes:
                return data
        _drop_unused_resources(page)
        pruned = self._export(index)
        self._shares_images = self._shares_images or 2 * len(pruned) < len(data)
        return pruned if self._shares_images else data

    def _export(self, index: int) -> bytes:
        with closing(pdfium.PdfDocument.new()) as single:
            single.import_pages(self._document, [index])
            single.save(buffer := io.BytesIO())
        return buffer.getvalue()


def _drop_unused_resources(page: pdfium.PdfPage) -> None:
    """PDFium does this when it rewrites a page, and rewrites only one that was touched."""
    for shown in page.get_objects(max_depth=1):
        shown.transform(pdfium.PdfMatrix())
    page.gen_content()


def _content(page: pdfium.PdfPage, shown: list[pdfium.PdfObject]) -> Iterator[bytes | memoryview]:
    """What the page shows, free of the object numbers and dates that a rewrite changes."""
    yield b"%d %d " % (page.get_rotation(), pdfium_c.FPDFPage_GetAnnotCount(page))
    for each in shown:
        if isinstance(each, pdfium.PdfImage):
            yield memoryview(each.get_data())
        else:
            yield b"%.1f %.1f %.1f %.1f " % each.get_bounds()
    if any(each.type == pdfium_c.FPDF_PAGEOBJ_TEXT for each in shown):
        with closing(page.get_textpage()) as text:
            yield text.get_text_range().encode(errors="replace")
