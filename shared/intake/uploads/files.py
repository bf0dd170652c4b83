"""Turn uploaded files into pieces."""

import hashlib
import json
import queue
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from postsort.shared.intake.pairing import pair_files
from postsort.shared.intake.splitting import Splitter, failed_scan
from postsort.shared.intake.uploads.refusals import TooManyBytes
from postsort.shared.names import printable
from postsort.shared.scans.limits import MEBIBYTE
from postsort.shared.scans.pages import may_hold_many_pages
from postsort.shared.traces import UNKNOWN
from postsort.shared.transport.payloads import Scan, file_digest

MOST_SPLIT_BYTES = 256 * MEBIBYTE
"""The pages of a PDF may share one image, which each page then carries for itself."""
_SPLITTERS = 8
_NO_NAME = "unnamed"


@dataclass(frozen=True)
class UploadedFile:
    name: str
    content: bytes
    digest: int

    @classmethod
    def of(cls, name: str, content: bytes) -> Self:
        """The name is only a label. It keeps its folders, which are trays, but leads nowhere."""
        parts = [part for part in printable(name).split("/") if part not in ("", ".", "..")]
        digest = file_digest(hashlib.sha256(content).digest())
        return cls("/".join(parts) or _NO_NAME, content, digest)


def upload_key(files: Sequence[UploadedFile]) -> str:
    return _hash([(file.name, file.digest) for file in files]).hex()[:32]


class Splitters:
    """A few processes that threads take turns with. One is started when all others are busy."""

    def __init__(self) -> None:
        self._idle: queue.LifoQueue[Splitter] = queue.LifoQueue()
        for _ in range(_SPLITTERS):
            self._idle.put(Splitter())

    def split(self, files: Iterable[UploadedFile]) -> list[list[Scan]]:
        """The pages of each file."""
        split: list[list[Scan]] = []
        size = 0
        for file in files:
            split.append([])
            with closing(self._pages(file)) as pages:
                for page in pages:
                    split[-1].append(_as_uploaded(page, file))
                    if (size := size + len(page.content)) > MOST_SPLIT_BYTES:
                        raise TooManyBytes(
                            f"Cut apart, the pages take more than {MOST_SPLIT_BYTES // MEBIBYTE} "
                            "MiB. Send fewer pages at a time."
                        )
        return split

    def _pages(self, file: UploadedFile) -> Generator[Scan]:
        if not file.content.strip(b"\0"):
            yield failed_scan(file.name, 1, "undecodable", "the file is empty")
        elif not may_hold_many_pages(file.content):
            yield Scan(file.name, 1, file.digest, file.content)
        else:
            splitter = self._idle.get()
            try:
                yield from splitter.pages(file.name, file.content)
            finally:
                self._idle.put(splitter)


def pieces_of(split: Sequence[Sequence[Scan]], duplex: bool) -> list[Scan]:
    """One scan for each piece, in the order of the request, and none twice."""
    if duplex:
        scans = [_with_both_digests(scan) for scan in pair_files(split)]
    else:
        scans = [scan for pages in split for scan in pages]
    return list({(scan.name, scan.page, scan.digest): scan for scan in scans}.values())


def _as_uploaded(page: Scan, file: UploadedFile) -> Scan:
    """A page is known by its whole file, since a station may give every file the same name.

    For that reason too, a failed page that left no trace is not mended by the next of its name.
    """
    if page.failure and not page.failure.trace:
        page = page._replace(failure=page.failure._replace(trace=UNKNOWN))
    return page._replace(digest=file.digest)


def _with_both_digests(scan: Scan) -> Scan:
    """Blank first sides may be alike in name and bytes, and yet belong to different letters."""
    if scan.back is None:
        return scan
    return scan._replace(digest=file_digest(_hash([scan.digest, scan.back.digest])))


def _hash(values: object) -> bytes:
    return hashlib.sha256(json.dumps(values).encode()).digest()
