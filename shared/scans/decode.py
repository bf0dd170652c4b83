"""One page's bytes in, a faithful grey page out. The reader takes ink of either polarity."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans import png
from postsort.shared.scans.failures import ScanError, archive
from postsort.shared.scans.formats import HEAD_BYTES, SUPPORTED, format_of, is_archive
from postsort.shared.scans.jpeg import decode_jpeg
from postsort.shared.scans.limits import MAX_PAGE_BYTES, check_page_bytes
from postsort.shared.scans.pages import may_hold_many_pages, split_pages
from postsort.shared.scans.payloads import digest_of
from postsort.shared.scans.pillow_formats import decode_with_pillow, name_other_format
from postsort.shared.scans.small_pngs import decode_small_pngs
from postsort.shared.scans.tones import NoColourError
lazy from postsort.shared.scans.heif import decode_heif

# Loading PDFium or libheif takes time that a folder without such files should not pay.
lazy from postsort.shared.scans.pdf.decode import decode_pdf

__all__ = [
    "ScanError",
    "decode_file",
    "decode_page",
    "decode_pages",
    "decode_red",
    "file_pages",
    "pixel_digest",
]

_FILES_AT_ONCE = 256

# A file's faults go in its row, not on standard error.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode_page(data: bytes) -> Grey:
    """Decode an image, or a page from `split_pages`, upright and with square pixels.

    The array may be read-only. Raises ScanError, whatever is wrong with the bytes.
    """
    return _decode(data, red=False)


def decode_red(data: bytes) -> Grey | None:
    """The red channel of the page that `decode_page` gives; None if that page has no colour.

    Red print, such as a stamp or the boxes for a code, is nearly as light as paper in it.
    """
    try:
        return _decode(data, red=True)
    except NoColourError:
        return None


def _decode(data: bytes, red: bool) -> Grey:
    if len(data) > MAX_PAGE_BYTES:
        check_page_bytes(len(data), data)
    try:
        if data.startswith(png.SIGNATURE):
            return png.decode_png(data, red)
        format_name = format_of(data)
        if format_name == "JPEG":
            return decode_jpeg(data, red)
        if format_name == "PDF":
            return decode_pdf(data, red)
        if format_name == "HEIF":
            return decode_heif(data, red)
        if format_name in SUPPORTED:
            return decode_with_pillow(data, format_name, red)
    except MemoryError:
        raise _out_of_memory() from None
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise _out_of_memory() from None
        raise ScanError("undecodable", f"the image is damaged: {error.err}") from None
    raise _not_supported(data, format_name)


def decode_pages(
    files: Sequence[bytes], before_work: Callable[[], object]
) -> Iterator[Grey | ScanError]:
    """What `decode_page` gives or raises for each file.

    Small PNGs are decoded many at a time, the others one by one as they are asked for, so that few
    large pages are in memory at once. `before_work` is called before each such step.
    """
    for start in range(0, len(files), _FILES_AT_ONCE):
        some = files[start : start + _FILES_AT_ONCE]
        before_work()
        for index, page in enumerate(decode_small_pngs(some)):
            yield _decode_or_fail(some[index], before_work) if page is None else page


def _decode_or_fail(data: bytes, before_work: Callable[[], object]) -> Grey | ScanError:
    before_work()
    try:
        return decode_page(data)
    except ScanError as error:
        return error


def decode_file(path: Path) -> Iterator[Grey]:
    """Each page of a file in turn. Raises ScanError at the first that gives no image."""
    return map(decode_page, file_pages(path))


def file_pages(path: Path) -> Iterator[bytes]:
    """The bytes of each page of a file, for `decode_page`. Raises ScanError at a broken one."""
    try:
        with path.open("rb") as file:
            if may_hold_many_pages(head := file.read(HEAD_BYTES)):
                for page in split_pages(file):
                    if page.error:
                        raise page.error
                    yield page.data
            else:
                check_page_bytes(path.stat().st_size, head)
                yield head + file.read()
    except OSError as error:
        raise ScanError("unreadable_file", f"the file cannot be read: {error.strerror}") from None


def pixel_digest(page: Grey) -> bytes:
    """A digest that stays the same when a tool stores the page again in another lossless way."""
    return digest_of([b"%d %d " % page.shape, page.tobytes()])


def _out_of_memory() -> ScanError:
    return ScanError("too_large", "the page does not fit in this process's memory")


def _not_supported(data: bytes, format_name: str | None) -> ScanError:
    if not data:
        return ScanError("undecodable", "the file is empty")
    if is_archive(data):
        return archive()
    supported = ", ".join(SUPPORTED)
    if b"<svg" in data[:1024]:
        format_name = "SVG"
    if other := format_name or name_other_format(data):
        return ScanError("unsupported", f"{other.replace('_', ' ')} is not one of {supported}")
    return ScanError("undecodable", f"the file does not begin as any of {supported}")
