"""Copy each page of a PDF into a PDF of its own, its images still compressed."""

import io
import warnings
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, BinaryIO

import pikepdf

from postsort.shared.scans.failures import ScanError, cut_short, damaged
from postsort.shared.scans.limits import MAX_PAGES, check_page_bytes, check_pages
from postsort.shared.scans.payloads import Page, digest_of
from postsort.shared.scans.pdf.ending import FileUpTo, find_end
from postsort.shared.scans.pdf.resources import keep_what_is_drawn
from postsort.shared.scans.pdf.single_page import write_single_page

_INHERITED = ("/Resources", "/MediaBox", "/CropBox", "/Rotate")
_OWN = ("/Contents", "/Annots", "/Group", "/UserUnit")
_HARMLESS_PADDING = 64
BROKEN = (
    pikepdf.PdfError,
    pikepdf.ForeignObjectError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
"""What pikepdf raises where an object is missing or of the wrong type."""

Entries = dict[str, Any]


def split_pdf(file: BinaryIO, size: int, wanted: Container[int] | None) -> Iterator[Page]:
    """Each page in turn. Raises ScanError where the rest of the file cannot be reached."""
    end = find_end(file, size)
    whole = end is not None
    if end and size - end > _HARMLESS_PADDING:
        file = io.BufferedReader(FileUpTo(file, end))
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            pdf = pikepdf.open(file, inherit_page_attributes=False)
        with pdf:
            check_pages(int(pdf.Root.Pages.get("/Count", 0)))
            pages = list(islice(_list_pages(pdf), MAX_PAGES + 1))
            check_pages(len(pages))
            for number, entries in enumerate(pages, 1):
                is_wanted = wanted is None or number in wanted
                yield _page(pdf, entries, number, whole) if is_wanted else Page.skipped(number)
    except pikepdf.PasswordError:
        raise ScanError("unsupported", "the PDF is locked with a password") from None
    except BROKEN:
        raise damaged("PDF", "it is cut short or has no list of pages") from None
    if not whole:
        raise cut_short("PDF")


def _list_pages(pdf: pikepdf.Pdf) -> Iterator[Entries | None]:
    """What each page is drawn from; None for a broken one, which `pdf.pages` would leave out."""
    waiting: list[tuple[Any, Entries]] = [(pdf.Root.Pages, {})]
    seen = set()
    while waiting:
        node, inherited = waiting.pop()
        if not isinstance(node, pikepdf.Dictionary) or node.objgen in seen:
            yield None
            continue
        entries = inherited | {key: node[key] for key in _INHERITED if key in node}
        if "/Kids" not in node:
            yield entries | {key: node[key] for key in _OWN if key in node}
            continue
        if node.is_indirect:
            seen.add(node.objgen)
        waiting += [(kid, entries) for kid in node.Kids][::-1]


def _page(pdf: pikepdf.Pdf, entries: Entries | None, number: int, whole_file: bool) -> Page:
    try:
        if entries is None:
            raise damaged("PDF page", "it is missing")
        page = pdf.make_indirect(pikepdf.Dictionary(entries))
        with warnings.catch_warnings(action="ignore"):
            images = keep_what_is_drawn(page, _content(pdf, page))
            if not (images or whole_file):
                # What draws the page may be the part that is missing; it would pass for blank.
                raise cut_short("PDF")
            check_page_bytes(sum(int(image.get("/Length", 0)) for image in images))
            data = write_single_page(pdf, page, images)
            return Page(number, data, digest_of(_shown(pdf, page, images)))
    except ScanError as error:
        return Page.failed(number, error)
    except BROKEN:
        return Page.failed(number, damaged("PDF page", "it does not load"))


def _content(pdf: pikepdf.Pdf, page: Any) -> pikepdf.Stream:
    """The page's instructions as one stream."""
    contents = page.get("/Contents", [])
    if isinstance(contents, pikepdf.Stream):
        return contents
    return pdf.make_stream(b"\n".join(part.read_bytes() for part in contents))


def _shown(pdf: pikepdf.Pdf, page: Any, images: list[Any]) -> Iterator[bytes]:
    """What the page shows, free of the names, numbers and dates that a rewrite changes."""
    yield b"%d %d " % (int(page.get("/Rotate", 0)) % 360, len(page.get("/Annots", ())))
    yield from (image.read_raw_bytes() for image in images)
    forms = (each for each in page.Resources.XObject.values() if each.get("/Subtype") == "/Form")
    for content in (_content(pdf, page), *forms):
        # Tools rewrite the instructions that place a scan. So on a page that has an image, only
        # text, lines, curves and inline images count; on any other page, everything does.
        marks = pikepdf.parse_content_stream(content, "Tj TJ c l BI ID EI" if images else "")
        yield pikepdf.unparse_content_stream(marks)
