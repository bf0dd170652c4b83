"""Tell that a file is as it was without opening it."""

import os
import time
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np

_BYTES = 16
_MOST = 4_000_000
"""Older stamps are forgotten. Such a file is opened once more, and known by its digest."""
_SECOND = 10**9


def stamp_of(name: str, status: os.stat_result) -> bytes:
    """Tools preserve size and mtime, but none can preserve the ctime."""
    facts = f"{name}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return blake2b(facts.encode(errors="surrogatepass"), digest_size=_BYTES).digest()


def is_too_fresh(status: os.stat_result) -> bool:
    """Whether the file could change again within the same tick of its file system's clock."""
    tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - status.st_ctime_ns) < tick


class Stamps:
    """A set of stamps, in 16 bytes each."""

    def __init__(self, runs: Iterable[bytes] = ()) -> None:
        """Each run is any number of stamps end to end."""
        joined = bytearray()
        for run in runs:
            joined += run
            if len(joined) >= _MOST * _BYTES:
                break
        self._sorted = np.frombuffer(joined, f"S{_BYTES}")
        self._sorted.sort()

    def __bool__(self) -> bool:
        return len(self._sorted) > 0

    def to_bytes(self) -> bytes:
        return self._sorted.tobytes()

    def has(self, stamps: Sequence[bytes]) -> list[bool]:
        if not self:
            return [False] * len(stamps)
        asked = np.frombuffer(b"".join(stamps), self._sorted.dtype)
        nearest = self._sorted.take(self._sorted.searchsorted(asked), mode="clip")
        return list((nearest == asked).tolist())
