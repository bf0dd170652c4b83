"""Split a TIFF or PDF in another process, since its parser may crash or hang."""

import io
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from postsort.shared.processes.sandbox import TRIES, Crashed, Sandbox
from postsort.shared.scans.pages import split_pages
from postsort.shared.store.jobs.recording import NO_CONTENT
from postsort.shared.traces import NOTHING_SEEN, trace_of
from postsort.shared.transport.payloads import Failure, Scan, page_digest

TRACED_BYTES = 1 << 20
"""A TIFF or PDF that fails is traced by this much of its start."""


class Splitter:
    """It keeps its process from one file to the next, until it is closed."""

    def __init__(self) -> None:
        self._sandbox = Sandbox(_split)

    def pages(
        self, name: str, document: Path | bytes, wanted: Container[int] | None = None
    ) -> Iterator[Scan]:
        """A scan for each page, failed ones too. With `wanted`, other pages come empty."""
        done = tries = 0
        while True:
            try:
                for scan in self._sandbox.run((name, document, done, wanted)):
                    done, tries = done + 1, 0
                    yield scan
                return
            except Crashed as crash:
                tries += crash.tries
                if tries >= TRIES:
                    detail = f"the process that split the file {crash}; no later page was reached"
                    yield failed_scan(name, done + 1, "crashed", detail, _trace(document))
                    return

    def close(self) -> None:
        self._sandbox.close()


def unreadable_scan(name: str, page: int, error: OSError) -> Scan:
    what = "the file cannot be read"
    if name.endswith("/"):
        what = "the folder cannot be listed, and any files in it were not read"
    elif error.strerror:
        what = f"{what}: {error.strerror}"
    return failed_scan(name, page, "unreadable_file", what)


def failed_scan(name: str, page: int, reason: str, detail: str, trace: str = NOTHING_SEEN) -> Scan:
    return Scan(name, page, NO_CONTENT, b"", Failure(reason, detail, trace))


def _split(task: tuple[str, Path | bytes, int, Container[int] | None]) -> Iterator[Scan]:
    name, document, done, wanted = task
    try:
        with _opened(document) as file:
            head = file.read(TRACED_BYTES)
            for page in islice(split_pages(file, wanted), done, None):
                done = page.number
                failure = None
                if error := page.error:
                    failure = Failure(error.reason, error.detail, trace_of(head))
                yield Scan(name, done, page_digest(page.digest), page.data, failure)
    except OSError as fault:
        yield unreadable_scan(name, done + 1, fault)


def _opened(document: Path | bytes) -> BinaryIO:
    return io.BytesIO(document) if isinstance(document, bytes) else document.open("rb")


def _trace(document: Path | bytes) -> str:
    with suppress(OSError), _opened(document) as file:
        return trace_of(file.read(TRACED_BYTES))
    return NOTHING_SEEN
