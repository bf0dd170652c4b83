"""Feed a job: cut files into batches, record each, hand it over, and send again what gets lost."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.intake.folder import Folder
from postsort.shared.names import stored_name
from postsort.shared.outages import patiently
from postsort.shared.processes import renewing
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.jobs.recording import (
    broken_documents,
    forget_failures,
    has_pieces,
    known_pieces,
)
from postsort.shared.store.jobs.records import Job, kindred_jobs
from postsort.shared.transport.dispatch import Dispatch
from postsort.shared.transport.payloads import Scan, pack

T = TypeVar("T")
log = logging.getLogger("postsort")

BATCH_PIECES = 8000
BATCH_BYTES = 2 << 20
_FEWEST_PIECES = 4
_BATCHES_A_PROCESS = 2
"""Even a small job is cut so finely, so that all processes have a share and end together."""
_PAGE_WEIGHT = BATCH_BYTES // 32
"""A page of a long file counts as at least this many bytes: a fax is tiny, yet slow to read."""
_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Floor:
    """Where jobs are sorted."""

    database: Database
    dispatch: Dispatch
    patience: float

    def read(self, query: Callable[[sa.Connection], T]) -> T:
        def attempt() -> T:
            with self.database.read() as connection:
                return query(connection)

        return patiently(attempt, self.patience)

    def write(self, change: Callable[[sa.Connection], T], exclusive: bool = False) -> T:
        """`change` may run twice, since a commit can succeed and its answer be lost."""

        def attempt() -> T:
            with self.database.write(exclusive) as connection:
                return change(connection)

        return patiently(attempt, self.patience)


class Feed:
    """One spell as a job's only producer, from entering the block to leaving it."""

    def __init__(
        self, floor: Floor, job: Job, root: Path, report: Callable[[int, int], None] | None = None
    ) -> None:
        """`report` is told now and then how many pieces are done, and how many there are."""
        self.job = job
        self.sent = 0
        """Pieces that this spell has seen to, those left over from an earlier one included."""
        self.expected = 0
        """Files that are still to be added, as far as the caller knows."""
        self._floor = floor
        self._root = root
        self._report = report
        self._name = control.producer_name()
        self._lease = settings.LEASE_SECONDS.number()
        self._ticked_at = 0.0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = stack.enter_context(Folder(self._root))
            self._take()
            stack.callback(self._release)
            stack.enter_context(renewing(self._renew, self._lease))
            self.kin = self._floor.read(lambda c: kindred_jobs(c, self.job))
            self.sent = sum(batch.pieces for batch in self._open_batches())
            # A folder's first listing names each file once, so nothing need be looked up.
            has_rows = self._floor.read(lambda c: has_pieces(c, self.kin))
            self._may_repeat = has_rows or self.job.watched
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def add(self, names: Sequence[str]) -> None:
        """Put these files into batches, leaving out the pages that already have their row."""
        share = math.ceil(len(names) / _BATCHES_A_PROCESS / self._floor.dispatch.width)
        most = min(max(share, _FEWEST_PIECES), BATCH_PIECES)
        heaviest = min(self._floor.dispatch.batch_bytes(), BATCH_BYTES)
        self.expected = max(self.expected, len(names))
        broken = self._may_repeat and self._floor.read(lambda c: broken_documents(c, self.kin))
        scans: list[Scan] = []
        stamps: list[bytes] = []
        weight = 0
        for name in names:
            stamp, pages = self.folder.load(name)
            if broken and stored_name(name) in broken:
                pages = self._forgetting_the_tail(pages)
            for scan in pages:
                if weight >= heaviest:
                    self._send_new(scans, stamps)
                    scans, stamps, weight = [], [], 0
                scans.append(scan)
                size = len(scan.content)
                weight += size if scan.page == 1 else max(size, _PAGE_WEIGHT)
            # It goes with the file's last page: until then the file is not known.
            stamps.append(stamp)
            self.expected -= 1
            if len(scans) >= most or weight >= heaviest:
                self._send_new(scans, stamps)
                scans, stamps, weight = [], [], 0
        self._send_new(scans, stamps)

    def mark_listed(self, listed: bool = True) -> None:
        self._floor.write(lambda c: control.mark_listed(c, self.job.id, self._name, listed))

    def tend(self) -> bool:
        """Send each batch whose bytes were lost again, from the source. True if all are done."""
        batches = self._open_batches()
        stranded = self._floor.dispatch.stranded(batches)
        reached: list[ledger.Batch] = []

        def wanted() -> Iterator[tuple[str, int]]:
            for batch in stranded:
                reached.append(batch)
                yield from zip(*self._contents(batch), strict=True)

        # One pass over all of them, since neighbours often hold pages of the same file.
        scans = self.folder.load_again(wanted())
        for first in scans:
            batch = reached[-1]
            payload = pack([first, *islice(scans, batch.pieces - 1)])
            self._floor.dispatch.send(self.job, batch, payload, self._tick)
        return not batches

    def finish(self) -> None:
        while not self.tend():
            self._floor.dispatch.wait()

    def _forgetting_the_tail(self, pages: Iterable[Scan]) -> Iterator[Scan]:
        """A half-written file has a failed row for its missing tail, which may hold no page."""
        last = None
        for last in pages:
            yield last
        if last and not last.failure:
            source, end = stored_name(last.name), last.page
            self._floor.write(lambda c: forget_failures(c, self.kin, [source], past=end))

    def _contents(self, batch: ledger.Batch) -> ledger.Contents:
        return self._floor.read(lambda c: ledger.contents_of(c, batch.id))

    def _send_new(self, scans: list[Scan], stamps: list[bytes]) -> None:
        if self._may_repeat:
            scans = self._without_known(scans)
        stamped = b"".join(stamps)
        if not scans and not stamped:
            return
        payload = pack(scans) if scans else b""
        contents = [scan.name for scan in scans], [scan.page for scan in scans]

        def record(connection: sa.Connection) -> ledger.Batch:
            control.keep_job(connection, self.job.id, self._name, self._lease)
            return ledger.add_batch(connection, self.job.id, contents, len(payload), stamped)

        batch = self._floor.write(record)
        self.sent += len(scans)
        if scans:
            self._floor.dispatch.send(self.job, batch, payload, self._tick)
        self._tick()

    def _without_known(self, scans: list[Scan]) -> list[Scan]:
        """A page with a failed row always goes on, so that the row can be replaced."""
        sources = [stored_name(scan.name) for scan in scans]
        known = self._floor.read(lambda c: known_pieces(c, self.kin, sources))
        new = []
        for source, scan in zip(sources, scans, strict=True):
            rows = known.get((source, scan.page), ())
            if any(row.failure for row in rows) or all(row.digest != scan.digest for row in rows):
                new.append(scan)
        return new

    def _tick(self) -> None:
        if time.monotonic() - self._ticked_at > _TICK_SECONDS:
            self._open_batches()

    def _open_batches(self) -> list[ledger.Batch]:
        """Also reports progress, and raises if the job is no longer ours to feed."""

        def look(connection: sa.Connection) -> list[ledger.Batch]:
            batches = ledger.batches_in(connection, ledger.OPEN, [self.job.id])
            # Afterwards, or a job that is cancelled in between would look finished.
            control.check_job(connection, self.job.id, self._name)
            return batches

        batches = self._floor.read(look)
        self._ticked_at = time.monotonic()
        if self._report:
            unread = sum(batch.pieces for batch in batches)
            self._report(self.sent - unread, self.sent + self.expected)
        return batches

    def _take(self) -> None:
        def take(connection: sa.Connection) -> bool:
            return control.take_job(connection, self.job.id, self._name, self._lease, waited)

        waited = False
        while not self._floor.write(take):
            if not waited:
                log.info("Another process is feeding job %d. Waiting for it.", self.job.id)
                waited = True
            time.sleep(0.3)

    def _renew(self) -> None:
        with self._floor.database.write() as connection:
            control.keep_job(connection, self.job.id, self._name, self._lease)

    def _release(self) -> None:
        """A courtesy, so it does not wait: the lease runs out by itself."""
        with suppress(PostsortError), self._floor.database.write(lock_wait=0) as connection:
            control.release_job(connection, self.job.id, self._name)
