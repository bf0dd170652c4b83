"""Tell whether a file is the completed or mended form of one that failed, or another letter.

A failed row keeps a trace of the bytes that failed: a few checksums, from which no pixel follows.
"""

from zlib import crc32

NOTHING_SEEN = ""
"""The trace of a file that was empty or could not be opened. Whatever comes next completes it."""
UNKNOWN = "unknown"
"""The trace of bytes that were not looked at. No file is known to complete them."""

_PARTS = 16
_PATCHED_BYTES = 16
"""A TIFF's writer comes back to its first bytes, to say where the rest is."""


def trace_of(content: bytes) -> str:
    # A file that is copied to a share often has its full size at once, with zeros for the rest.
    written = len(content.rstrip(b"\0"))
    if not written:
        return NOTHING_SEEN
    numbers = written, _checksum_of_start(content, written), len(content), *_part_sums(content)
    return " ".join(f"{number:x}" for number in numbers)


def is_same_letter(trace: str, content: bytes) -> bool:
    """Whether `content` begins with the traced bytes, or differs from them in one place only."""
    if trace in (NOTHING_SEEN, UNKNOWN):
        return trace == NOTHING_SEEN
    written, start, size, *parts = (int(number, 16) for number in trace.split())
    if len(content) >= written and _checksum_of_start(content, written) == start:
        return True
    return (
        len(content) == size and sum(map(int.__ne__, parts, _part_sums(content), strict=True)) <= 1
    )


def _checksum_of_start(content: bytes, length: int) -> int:
    skipped = _PATCHED_BYTES if length > 4 * _PATCHED_BYTES else 0
    return crc32(memoryview(content)[skipped:length])


def _part_sums(content: bytes) -> list[int]:
    view, size = memoryview(content), len(content)
    return [crc32(view[n * size // _PARTS : (n + 1) * size // _PARTS]) for n in range(_PARTS)]
