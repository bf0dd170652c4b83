"""The most that a file may ask of a process. Each is checked before the memory is taken."""

from postsort.shared.scans.failures import ScanError, archive
from postsort.shared.scans.formats import is_archive

MEBIBYTE = 1 << 20

MAX_PAGE_BYTES = 256 * MEBIBYTE
"""One image or page. An uncompressed A4 page at 600 dpi, in 16-bit colour, takes 200 MiB."""
MAX_FILE_BYTES = 16 * 1024 * MEBIBYTE
"""A TIFF or PDF, which is never held in memory whole."""
MAX_PIXELS = 120_000_000
"""An A4 page at 600 dpi has 35 million."""
MAX_SIDE = 65_000
MAX_PAGES = 20_000


def check_page_bytes(size: int, head: bytes = b"") -> None:
    """Refuse an image, or one page of a file, that takes too many bytes.

    With the file's first bytes in `head`, a large archive gets the same advice as a small one.
    """
    if size > MAX_PAGE_BYTES and is_archive(head):
        raise archive()
    _check_bytes("image", size, MAX_PAGE_BYTES)


def check_file_bytes(size: int) -> None:
    """Refuse a file of many pages that takes too many bytes."""
    _check_bytes("file", size, MAX_FILE_BYTES)


def check_pixels(width: int, height: int) -> None:
    """Refuse a page by the size that its header states."""
    if width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        raise too_many_pixels(f"{width:,} by {height:,}")


def too_many_pixels(size: str) -> ScanError:
    return ScanError(
        "too_large",
        f"the page has {size} pixels; the limit is {MAX_PIXELS:,} in all and {MAX_SIDE:,} a side",
    )


def check_pages(count: int) -> None:
    """Refuse a file that holds too many pages."""
    if count > MAX_PAGES:
        raise ScanError("too_large", f"the file has more pages than the limit of {MAX_PAGES:,}")


def _check_bytes(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ScanError(
            "too_large",
            f"the {what} takes {-(-size // MEBIBYTE):,} MiB; "
            f"the limit is {limit // MEBIBYTE:,} MiB",
        )
