"""A batch as one run of bytes: names and failures as JSON, three columns of numbers, and images."""

import json
import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from operator import attrgetter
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
    back: Scan | None = None
    """With --duplex, the second side. It may well be the letter's front."""
    piece_id: int | None = None
    """The row that it has already, if `redo` sent it."""

    @property
    def sides(self) -> tuple[Scan, ...]:
        return (self, self.back) if self.back else (self,)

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


def names_and_pages(scans: Sequence[Scan]) -> tuple[list[str], list[int]]:
    """A batch's contents, as the ledger keeps them."""
    images = _one_by_one(scans)
    return [scan.name for scan in images], [scan.page for scan in images]


def with_backs(images: list[Scan], pages: Sequence[int]) -> list[Scan]:
    """Put each image whose entry in `pages` is negative on the back of the one before it."""
    if min(pages, default=0) >= 0:
        return images
    scans: list[Scan] = []
    for image, page in zip(images, pages, strict=True):
        scans.append(image if page > 0 else scans.pop()._replace(back=image._replace(page=-page)))
    return scans


def _one_by_one(scans: Sequence[Scan]) -> Sequence[Scan]:
    """Each second side follows its first, with its page negated."""
    if not any(map(attrgetter("back"), scans)):
        return scans
    return [
        side._replace(page=-side.page) if number else side
        for scan in scans
        for number, side in enumerate(scan.sides)
    ]


def pack(scans: Sequence[Scan]) -> bytes:
    names, pages, digests, images, whys, _, ids = zip(*_one_by_one(scans), strict=True)
    failures = [(at, *why) for at, why in enumerate(whys) if why]
    header = json.dumps([names, failures, ids] if ids[0] else [names, failures]).encode()
    numbers = struct.pack(f"<{3 * len(names)}q", *pages, *digests, *map(len, images))
    return b"".join([_MAGIC, header, b"\n", numbers, *images])


def unpack(payload: bytes) -> list[Scan]:
    with suppress(LookupError, TypeError, ValueError, struct.error):
        start = payload.index(b"\n", len(_MAGIC)) + 1
        names, failures, *redone = json.loads(payload[len(_MAGIC) : start])
        column = struct.Struct(f"<{len(names)}q")
        pages, digests, sizes = (
            column.unpack_from(payload, start + n * column.size) for n in range(3)
        )
        ends = list(accumulate(sizes, initial=start + 3 * column.size))
        if payload.startswith(_MAGIC) and ends[-1] == len(payload):
            images = [payload[begin:end] for begin, end in pairwise(ends)]
            scans = list(map(Scan, names, pages, digests, images, strict=True))
            for at, *why in failures:
                scans[at] = scans[at]._replace(failure=Failure(*why))
            for ids in redone:
                scans = [scan._replace(piece_id=n) for scan, n in zip(scans, ids, strict=True)]
            return with_backs(scans, pages)
    raise DamagedPayload("A batch's bytes are damaged, or come from another version of postsort.")
