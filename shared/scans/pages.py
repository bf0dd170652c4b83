"""Split a TIFF or PDF into pages that travel alone, without decoding any."""

import io
from collections.abc import Container, Iterator
from typing import BinaryIO

from postsort.shared.scans.failures import ScanError
from postsort.shared.scans.formats import HEAD_BYTES, format_of
from postsort.shared.scans.limits import check_file_bytes
from postsort.shared.scans.payloads import Page
from postsort.shared.scans.tiff.pages import split_tiff

# Loading pikepdf takes time that a folder without PDFs should not pay.
lazy from postsort.shared.scans.pdf.pages import split_pdf

__all__ = ["HEAD_BYTES", "Page", "may_hold_many_pages", "split_pages"]

_PNG_OR_JPEG = {b"\x89", b"\xff"}


def may_hold_many_pages(head: bytes) -> bool:
    """Whether a file that begins with `head` (HEAD_BYTES or more) must go through `split_pages`.

    True of a TIFF or PDF of one page too: that page keeps its digest when a second is added.
    """
    return head[:1] not in _PNG_OR_JPEG and format_of(head) in ("TIFF", "PDF")


def split_pages(file: BinaryIO, wanted: Container[int] | None = None) -> Iterator[Page]:
    """Each page of an open TIFF or PDF in turn, holding one at a time.

    There is always at least one. A broken page comes with its `error`, and so does one page after
    the last whole one when the file's tail is missing. Only OSError is raised.
    With `wanted`, pages of other numbers are only counted, and come empty.
    """
    number = 0
    try:
        size = file.seek(0, io.SEEK_END)
        check_file_bytes(size)
        file.seek(0)
        if format_of(file.read(HEAD_BYTES)) == "PDF":
            pages = split_pdf(file, size, wanted)
        else:
            pages = split_tiff(file, size, wanted)
        for page in pages:
            number = page.number
            yield page
        if not number:
            raise ScanError("undecodable", "the file holds no page")
    except ScanError as error:
        yield Page.failed(number + 1, error)
