"""Copy each page of a TIFF into a TIFF of its own, still compressed."""

from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from postsort.shared.scans.failures import ScanError
from postsort.shared.scans.limits import check_pages
from postsort.shared.scans.payloads import Page
from postsort.shared.scans.tiff.structure import (
    OLD_SUBFILE_TYPE,
    SUBFILE_TYPE,
    WIDTH,
    Tag,
    Tiff,
    copy_image,
)

_THUMBNAIL, _MASK = 1, 4
_OLD_THUMBNAIL = 2


def split_tiff(file: BinaryIO, size: int, wanted: Container[int] | None) -> Iterator[Page]:
    """Each page in turn. Raises ScanError where the rest of the file cannot be reached."""
    tiff = Tiff(file, size)
    _check_length(tiff)
    widest = cache(lambda: _widest_page(tiff))
    number = 1
    for directory in tiff.directories():
        try:
            tags = tiff.tags(directory)
            # Some writers mark every page as a thumbnail, so the mark alone is not believed.
            role = _role(tiff, tags)
            if role and widest() and (role & _MASK or tiff.integer(tags.get(WIDTH)) < widest()):
                continue
            is_wanted = wanted is None or number in wanted
            page = Page(number, *copy_image(tiff, tags)) if is_wanted else Page.skipped(number)
        except ScanError as error:
            page = Page.failed(number, error)
        yield page
        number += 1


def _role(tiff: Tiff, tags: dict[int, Tag]) -> int:
    """Whether an image is marked as a thumbnail or a mask; 0 for a page."""
    if tiff.integer(tags.get(OLD_SUBFILE_TYPE)) == _OLD_THUMBNAIL:
        return _THUMBNAIL
    return tiff.integer(tags.get(SUBFILE_TYPE)) & (_THUMBNAIL | _MASK)


def _widest_page(tiff: Tiff) -> int:
    """The width of the widest unmarked image, as far as the file can be read; 0 without one."""
    widest = 0
    with suppress(ScanError):
        for tags in map(tiff.tags, tiff.directories()):
            if not _role(tiff, tags):
                widest = max(widest, tiff.integer(tags.get(WIDTH)))
    return widest


def _check_length(tiff: Tiff) -> None:
    try:
        for count, _ in enumerate(tiff.directories(), 1):
            check_pages(count)
    except ScanError as error:
        # A broken chain is reported when it is reached, after the pages before it.
        if error.reason == "too_large":
            raise
