"""Turn the files of a submitted folder into scans."""

import errno
import os
import stat
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self

from xxhash import xxh3_64_intdigest

from postsort.shared.intake.fingerprints import fingerprint_of, is_too_fresh
from postsort.shared.intake.splitting import TRACED_BYTES, Splitter, failed_scan, unreadable_scan
from postsort.shared.scans.clutter import has_clutter_name, is_clutter
from postsort.shared.scans.failures import ScanError
from postsort.shared.scans.limits import check_page_bytes
from postsort.shared.scans.pages import HEAD_BYTES, may_hold_many_pages
from postsort.shared.store.jobs.recording import NO_CONTENT
from postsort.shared.traces import UNKNOWN
from postsort.shared.transport.payloads import Scan

# Opening a named pipe would otherwise wait for its writer.
_OPEN = os.O_RDONLY | os.O_NONBLOCK
_READ_AT_ONCE = 1 << 20


class Folder:
    """Paths are plain strings here: pathlib would take longer than reading a small file does."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        self._splitter = Splitter()
        self.passed_over = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._splitter.close()
        os.close(self._descriptor)

    def fingerprint(self, name: str) -> bytes:
        try:
            return fingerprint_of(name, os.stat(name, dir_fd=self._descriptor))
        except OSError:
            return fingerprint_of(name, os.stat_result([0] * 10))

    def load(self, name: str, pages: Container[int] | None = None) -> tuple[bytes, Iterable[Scan]]:
        """A file's fingerprint, empty if none can be trusted, and its pieces, failed ones too.

        With `pages`, the other pages of a TIFF or PDF come empty, which is much quicker.
        """
        try:
            if has_clutter_name(name) and self.is_clutter(name):
                self.passed_over += 1
                return b"", ()
            file = os.open(name, _OPEN, dir_fd=self._descriptor)
            try:
                # The status comes first, so a file that changes while it is read is read again.
                status = os.fstat(file)
                if not stat.S_ISREG(status.st_mode):
                    raise OSError(errno.ENXIO, "not a regular file")
                fingerprint = b"" if is_too_fresh(status) else fingerprint_of(name, status)
                size = status.st_size
                data = os.read(file, size if size <= _READ_AT_ONCE else HEAD_BYTES)
                if may_hold_many_pages(data):
                    return fingerprint, self._splitter.pages(name, self.root / name, pages)
                if len(data) < size:
                    check_page_bytes(size, data)
                    with open(file, "rb", closefd=False) as whole:
                        whole.seek(0)
                        data = whole.read(size)
            finally:
                os.close(file)
        except ScanError as error:
            return fingerprint, [failed_scan(name, 1, error.reason, error.detail, UNKNOWN)]
        except OSError as error:
            # A link to itself, a socket or a pipe is no scan, unless it is named like one.
            if error.errno in (errno.ELOOP, errno.ENXIO) and not _looks_like_mail(name):
                self.passed_over += 1
                return b"", ()
            return b"", [unreadable_scan(name, 1, error)]
        digest = xxh3_64_intdigest(data) >> 1 if data else NO_CONTENT
        return fingerprint, (Scan(name, 1, digest, data),)

    def load_again(
        self, wanted: Iterable[tuple[str, int]], pages: Mapping[str, Container[int]] | None = None
    ) -> Iterator[Scan]:
        """One scan for each name and page, as the file is now. A long file is split only once.

        `pages` has all that will be wanted of each file, if the caller knows that beforehand.
        """
        current = None
        scans: Iterator[Scan] = iter(())
        # A page may have several rows, and is then wanted again after its second side.
        latest: deque[Scan] = deque(maxlen=2)
        for name, page in wanted:
            if name != current or (latest and page < latest[0].page):
                current, scans = name, iter(self.load(name, pages[name] if pages else None)[1])
                latest.clear()
            while (not latest or latest[-1].page < page) and (scan := next(scans, None)):
                latest.append(scan)
            gone = failed_scan(
                name, page, "unreadable_file", "the page was gone before it could be read"
            )
            yield next((scan for scan in latest if scan.page == page), gone)

    def head(self, name: str) -> bytes:
        """The start of a TIFF or PDF, by which it is traced; empty if it cannot be read."""
        with (
            suppress(OSError),
            os.fdopen(os.open(name, _OPEN, dir_fd=self._descriptor), "rb") as file,
        ):
            return file.read(TRACED_BYTES) or b""
        return b""

    def can_read(self, name: str) -> bool:
        return not any(scan.failure for scan in islice(self.load(name)[1], 1))

    def is_clutter(self, name: str) -> bool:
        if not has_clutter_name(name):
            return False
        path = f"{self.root}/{name}"
        return not os.path.isfile(path) or is_clutter(path)  # noqa: PTH113


def _looks_like_mail(name: str) -> bool:
    return name.endswith("/") or bool(Path(name).suffix)
