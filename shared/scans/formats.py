"""Tell a file's format from its first bytes. Names lie; signatures do not."""

import re

HEAD_BYTES = 64
"""How much of a file `format_of` needs."""

SUPPORTED = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WebP", "PNM", "HEIF", "PDF")

_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "CR2": rb"II\*\0.{4}CR\x02",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF.{4}WEBP",
    "PNM": rb"P[1-6]\s+(?:#|\d+\s+[\d#])",
    "PDF": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "AVIF": rb".{4}ftypavi[fs]",
    "HEIF": rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG_2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG_XL": rb"\0\0\0\x0cJXL |\xff\x0a",
    "JPEG_XR": rb"II\xbc",
    "JBIG2": rb"\x97JB2",
    "DjVu": rb"AT&TFORM",
    "PAM": rb"P7\s+[A-Z#]",
    "PostScript": rb"%!PS",
    "SVG": rb"\s*<svg",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()),
    re.DOTALL,
)
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x1f\x8b\x08|.{257}ustar", re.DOTALL)


def is_archive(head: bytes) -> bool:
    """Whether a file begins as a zip, 7z, RAR, gzip or tar archive does."""
    return _ARCHIVE.match(head) is not None


def format_of(head: bytes) -> str | None:
    """The name of the image format that `head` begins, supported or not; None if unknown."""
    match = _SIGNATURE.match(head, 0, HEAD_BYTES)
    return match.lastgroup if match else None
