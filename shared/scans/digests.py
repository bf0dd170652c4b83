"""Tell a one-page file by its bytes, as its row does."""

from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_intdigest

from postsort.shared.scans.limits import MAX_PAGE_BYTES


def digest_of_file(path: Path) -> int | None:
    """The `digest` that a piece read from this file has; None if the file cannot be read."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_PAGE_BYTES:
            return xxh3_64_intdigest(path.read_bytes()) >> 1
    return None
