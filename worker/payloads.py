"""A batch as one run of bytes: a JSON header, then the images end to end."""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from postsort.shared.errors import PostsortError

_MAGIC = b"postsort batch 1\n"


class Failure(NamedTuple):
    """Why a piece has no image."""

    reason: str
    detail: str


Scan = tuple[str, int, int, bytes | Failure]
"""A piece on its way: file name, page, digest, and image. A plain tuple, for speed."""


class DamagedPayload(PostsortError):
    """These are not the bytes that a producer of this version packed."""


def file_digest(full_hash: bytes) -> int:
    """A hash cut to fit the `digest` column. It need only tell apart the contents of one path."""
    return int.from_bytes(full_hash[:8]) >> 1


def page_digest(full_hash: bytes) -> int:
    """Below zero, which marks a page that was cut out of a TIFF or PDF."""
    return ~file_digest(full_hash)


def pack(scans: Sequence[Scan]) -> bytes:
    names, pages, digests, images = zip(*scans, strict=True)
    sizes = [len(image) if type(image) is bytes else image for image in images]
    header = json.dumps([names, pages, digests, sizes], separators=(",", ":")).encode()
    return b"".join([_MAGIC, header, b"\n", *(image for image in images if type(image) is bytes)])


def unpack(payload: bytes) -> list[Scan]:
    try:
        start = payload.index(b"\n", len(_MAGIC)) + 1
        names, pages, digests, sizes = json.loads(payload[len(_MAGIC) : start])
        ends = list(accumulate((size if type(size) is int else 0 for size in sizes), initial=start))
        if payload.startswith(_MAGIC) and ends[-1] == len(payload):
            images = [
                payload[begin:end] if type(size) is int else Failure(*size)
                for size, (begin, end) in zip(sizes, pairwise(ends), strict=True)
            ]
            return list(zip(names, pages, digests, images, strict=True))
    except (TypeError, ValueError):
        pass
    raise DamagedPayload("A batch's bytes are damaged, or come from another version of postsort.")
