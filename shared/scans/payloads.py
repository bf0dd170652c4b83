"""One page cut out of a file of many."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from postsort.shared.scans.failures import ScanError

DIGEST_BYTES = 16


@dataclass(frozen=True)
class Page:
    """A page's own bytes, or the reason that they could not be had."""

    number: int
    """From 1."""
    data: bytes
    """A whole file of one page, for `decode_page`. Empty when there is an `error`."""
    digest: bytes
    """Of the page's stored image alone, so it stays the same when the file gains pages."""
    error: ScanError | None = None

    @classmethod
    def skipped(cls, number: int) -> Self:
        return cls(number, b"", b"")

    @classmethod
    def failed(cls, number: int, error: ScanError) -> Self:
        return cls(number, b"", digest_of([error.reason.encode()]), error)


def digest_of(parts: Iterable[bytes | memoryview]) -> bytes:
    """The digest of the parts, joined."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()[:DIGEST_BYTES]
