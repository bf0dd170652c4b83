"""Tell that a file is as it was without opening it."""

import os
import struct
import time
from collections.abc import Iterable, Sequence
from typing import Any

from xxhash import xxh3_128_digest
lazy import numpy as np

_BYTES = 16
_MOST = 4_000_000
"""Older fingerprints are forgotten. Such a file is opened once more, and known by its digest."""
_FINE_TICK, _COARSE_TICK = 0.02, 2.0
_pack_facts = struct.Struct("<qddQ").pack


def fingerprint_of(name: str, status: os.stat_result) -> bytes:
    """It includes the ctime, since tools that copy a file can preserve its size and mtime."""
    facts = _pack_facts(status.st_size, status.st_mtime, status.st_ctime, status.st_ino)
    return xxh3_128_digest(facts + name.encode("utf-8", "surrogatepass"))


def is_too_fresh(status: os.stat_result) -> bool:
    """Whether the file could change again within the same tick of its file system's clock."""
    changed = status.st_ctime
    age = abs(time.time() - changed)
    return age < _COARSE_TICK and (age < _FINE_TICK or changed.is_integer())


class Fingerprints:
    """A set of fingerprints, in 16 bytes each."""

    def __init__(self, runs: Iterable[bytes] = ()) -> None:
        """Each run is any number of fingerprints end to end."""
        joined = bytearray()
        for run in runs:
            joined += run
            if len(joined) >= _MOST * _BYTES:
                break
        self._joined = joined
        if joined:
            _as_array(joined).sort()

    def __bool__(self) -> bool:
        return bool(self._joined)

    def to_bytes(self) -> bytes:
        return bytes(self._joined)

    def has(self, fingerprints: Sequence[bytes]) -> list[bool]:
        if not self:
            return [False] * len(fingerprints)
        known, asked = _as_array(self._joined), _as_array(b"".join(fingerprints))
        return list((known.take(known.searchsorted(asked), mode="clip") == asked).tolist())


def _as_array(fingerprints: bytes | bytearray) -> Any:
    return np.frombuffer(fingerprints, f"S{_BYTES}")
