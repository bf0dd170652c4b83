"""Take out of an image file what is no part of its picture, such as where a phone took it."""

from postsort.shared.scans.formats import format_of

_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_JPEG_NOTES = {*range(0xE0, 0xF0), 0xFE} - {0xEE}
"""Comments and all application segments but Adobe's, which says how the colours are stored."""
_JPEG_SCAN, _JPEG_END = 0xDA, b"\xff\xd9"


def without_notes(scan: bytes) -> bytes | None:
    """None for a format whose notes cannot be taken out. The caller checks that it decodes."""
    match format_of(scan):
        case "PNG":
            return _bare_png(scan)
        case "JPEG":
            return _bare_jpeg(scan)
        case "TIFF":
            return scan  # `split_pages` has copied only the tags that decoding needs.
    return None


def _bare_png(scan: bytes) -> bytes:
    kept, start, name = [scan[:8]], 8, b""
    while start < len(scan) and name != b"IEND":
        end = start + 12 + int.from_bytes(scan[start : start + 4])
        if (name := scan[start + 4 : start + 8]) in _PNG_PICTURE:
            kept.append(scan[start:end])
        start = end
    return b"".join(kept)


def _bare_jpeg(scan: bytes) -> bytes | None:
    kept, start = [scan[:2]], 2
    while start + 4 <= len(scan) and scan[start] == 0xFF:
        if scan[start + 1] == _JPEG_SCAN:
            # What follows the end mark is a preview, a depth map or a phone's short film.
            pixels, end_mark, _ = scan[start:].partition(_JPEG_END)
            return b"".join([*kept, pixels, end_mark])
        end = start + 2 + int.from_bytes(scan[start + 2 : start + 4])
        if scan[start + 1] not in _JPEG_NOTES:
            kept.append(scan[start:end])
        start = end
    return None
