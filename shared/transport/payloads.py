"""A batch as one run of bytes: names and failures as JSON, three columns of numbers, and images."""

import json
import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

from postsort.shared.errors import PostsortError
from postsort.shared.traces import NOTHING_SEEN

_MAGIC = b"postsort batch 1\n"


class Failure(NamedTuple):
    """Why a piece has no image."""

    reason: str
    detail: str
    trace: str = NOTHING_SEEN
    """What `trace_of` gave for the file that failed."""


class Scan(NamedTuple):
    """A piece on its way from its file to the reader."""

    name: str
    """The file's path under the job's folder."""
    page: int
    digest: int
    """Tells apart the contents that this name and page have had."""
    content: bytes
    """An image file of one page; empty if there is a failure."""
    failure: Failure | None = None

    @property
    def is_cut_from_document(self) -> bool:
        return self.digest < 0


class DamagedPayload(PostsortError):
    """These are not the bytes that a producer of this version packed."""


def file_digest(full_hash: bytes) -> int:
    """A hash cut to fit the `digest` column. It need only tell apart the contents of one path."""
    return int.from_bytes(full_hash[:8]) >> 1


def page_digest(full_hash: bytes) -> int:
    """The digest of a page that was cut out of a TIFF or PDF. Only those are negative."""
    return ~file_digest(full_hash)


def pack(scans: Sequence[Scan]) -> bytes:
    names, pages, digests, images, whys = zip(*scans, strict=True)
    failures = [(at, *why) for at, why in enumerate(whys) if why]
    header = json.dumps([names, failures]).encode()
    numbers = struct.pack(f"<{3 * len(names)}q", *pages, *digests, *map(len, images))
    return b"".join([_MAGIC, header, b"\n", numbers, *images])


def unpack(payload: bytes) -> list[Scan]:
    with suppress(LookupError, TypeError, ValueError, struct.error):
        start = payload.index(b"\n", len(_MAGIC)) + 1
        names, failures = json.loads(payload[len(_MAGIC) : start])
        column = struct.Struct(f"<{len(names)}q")
        pages, digests, sizes = (
            column.unpack_from(payload, start + n * column.size) for n in range(3)
        )
        ends = list(accumulate(sizes, initial=start + 3 * column.size))
        if payload.startswith(_MAGIC) and ends[-1] == len(payload):
            images = [payload[begin:end] for begin, end in pairwise(ends)]
            scans = list(map(Scan, names, pages, digests, images))
            for at, *why in failures:
                scans[at] = scans[at]._replace(failure=Failure(*why))
            return scans
    raise DamagedPayload("A batch's bytes are damaged, or come from another version of postsort.")
