"""Copy each page of a PDF into a PDF of its own, its images still compressed."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import pikepdf

from postsort.shared.scans.failures import ScanError, cut_short, damaged
from postsort.shared.scans.limits import MAX_PAGES, check_page_bytes, check_pages
from postsort.shared.scans.payloads import Page, digest_of

_INHERITED = ("/Resources", "/MediaBox", "/CropBox", "/Rotate")
_OWN = ("/Contents", "/Annots", "/Group", "/UserUnit")
_DEEPEST_FORM = 8
_TAIL_BYTES = 4096
_BROKEN = (pikepdf.PdfError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""What pikepdf raises where an object is missing or of the wrong type."""

Entries = dict[str, Any]


def split_pdf(file: BinaryIO, size: int) -> Iterator[Page]:
    """Each page in turn. Raises ScanError where the rest of the file cannot be reached."""
    file.seek(max(0, size - _TAIL_BYTES))
    _, end_mark, rest = file.read().rpartition(b"%%EOF")
    # A file whose appended pages are cut off opens as if they had never been added.
    whole = bool(end_mark) and b" obj" not in rest
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            pdf = pikepdf.open(file, inherit_page_attributes=False)
        with pdf:
            check_pages(int(pdf.Root.Pages.get("/Count", 0)))
            pages = list(islice(_list_pages(pdf), MAX_PAGES + 1))
            check_pages(len(pages))
            for number, entries in enumerate(pages, 1):
                yield _page(pdf, entries, number, whole)
    except pikepdf.PasswordError:
        raise ScanError("unsupported", "the PDF is locked with a password") from None
    except _BROKEN:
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
            images = list(_keep_what_is_drawn(page, _content(pdf, page), page.get("/Resources")))
            if not (images or whole_file):
                # What draws the page may be the part that is missing; it would pass for blank.
                raise cut_short("PDF")
            check_page_bytes(sum(int(image.get("/Length", 0)) for image in images))
            return Page(number, _copy(page), digest_of(_shown(pdf, page, images)))
    except ScanError as error:
        return Page.failed(number, error)
    except _BROKEN:
        return Page.failed(number, damaged("PDF page", "it does not load"))


def _content(pdf: pikepdf.Pdf, page: Any) -> pikepdf.Stream:
    """The page's instructions as one stream."""
    contents = page.get("/Contents", [])
    if isinstance(contents, pikepdf.Stream):
        return contents
    return pdf.make_stream(b"\n".join(part.read_bytes() for part in contents))


def _keep_what_is_drawn(owner: Any, content: Any, resources: Any, depth: int = 0) -> Iterator[Any]:
    """The images of a page or form, once its resources list no others.

    Some writers list every image on every page, and a plain copy would take them all along.
    """
    kept = {name: resources[name] for name in resources or ()}
    listed, drawn = kept.pop("/XObject", {}), {}
    for instruction in pikepdf.parse_content_stream(content, "Do"):
        name = str(instruction.operands[0])
        if name in drawn:
            continue
        drawn[name] = each = listed.get(name)
        if not isinstance(each, pikepdf.Stream) or depth > _DEEPEST_FORM:
            raise damaged("PDF page", "its image is missing")
        if each.get("/Subtype") == "/Form":
            yield from _keep_what_is_drawn(each, each, each.get("/Resources", resources), depth + 1)
        else:
            yield each
            if isinstance(mask := each.get("/SMask"), pikepdf.Stream):
                yield mask
    owner.Resources = pikepdf.Dictionary(kept | {"/XObject": pikepdf.Dictionary(drawn)})


def _copy(page: Any) -> bytes:
    with pikepdf.new() as single:
        copy = single.copy_foreign(page)
        copy.Type, copy.Parent = pikepdf.Name.Page, single.Root.Pages
        single.Root.Pages.Kids, single.Root.Pages.Count = [copy], 1
        single.save(
            buffer := io.BytesIO(),
            compress_streams=False,
            stream_decode_level=pikepdf.StreamDecodeLevel.none,
            fix_metadata_version=False,
            static_id=True,
        )
    return buffer.getvalue()


def _shown(pdf: pikepdf.Pdf, page: Any, images: list[Any]) -> Iterator[bytes]:
    """What the page shows, free of the names, numbers and dates that a rewrite changes."""
    yield b"%d %d " % (int(page.get("/Rotate", 0)) % 360, len(page.get("/Annots", ())))
    yield from (image.read_raw_bytes() for image in images)
    forms = (each for each in page.Resources.XObject.values() if each.get("/Subtype") == "/Form")
    for content in (_content(pdf, page), *forms):
        # Tools place a scan in many ways, so beside one only text and curves count.
        marks = pikepdf.parse_content_stream(content, "Tj TJ c l BI ID EI" if images else "")
        yield pikepdf.unparse_content_stream(marks)
