"""Feed a job: cut files into batches, record each, hand it over, and send again what gets lost."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.intake.folder import Folder
from postsort.shared.intake.mending import Mending
from postsort.shared.names import stored_name
from postsort.shared.processes.timers import renewing
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.jobs.recording import (
    has_pieces,
    known_pieces,
)
from postsort.shared.store.jobs.records import Job, related_jobs
from postsort.shared.store.patient import PatientStore
from postsort.shared.transport.dispatch import Dispatch
from postsort.shared.transport.payloads import Scan, pack

log = logging.getLogger("postsort")

BATCH_PIECES = 8000
BATCH_BYTES = 2 << 20
_FEWEST_PIECES = 4
_BATCHES_A_PROCESS = 2
"""A small job is cut into this many batches for each process, so that all end together."""
_PAGE_WEIGHT = BATCH_BYTES // 32
"""A page of a long file counts as at least this many bytes: a fax is tiny, yet slow to read."""
_TICK_SECONDS = 0.2

Report = Callable[[int, int], None]
"""Is told now and then how many pieces are done, and how many there are."""


class Feeder:
    """The job's only producer, from entering the `with` block to leaving it."""

    def __init__(
        self,
        store: PatientStore,
        dispatch: Dispatch,
        job: Job,
        root: Path,
        report: Report | None = None,
    ) -> None:
        self.job = job
        self.sent = 0
        """The pieces that were put into batches, with those that an earlier feeder left undone."""
        self.expected = 0
        """Files that are still to be added, as far as the caller knows."""
        self._store = store
        self._dispatch = dispatch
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
            self.related_jobs = self._store.read(lambda c: related_jobs(c, self.job))
            self.sent = sum(batch.pieces for batch in self._open_batches())
            # A folder's first listing names each file once, so nothing need be looked up.
            has_rows = self._store.read(lambda c: has_pieces(c, self.related_jobs))
            self._may_repeat = has_rows or self.job.watched
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def add(self, names: Sequence[str]) -> None:
        """Put these files into batches, leaving out the pages that already have their row."""
        share = math.ceil(len(names) / _BATCHES_A_PROCESS / self._dispatch.processes)
        most = min(max(share, _FEWEST_PIECES), BATCH_PIECES)
        heaviest = min(self._dispatch.batch_bytes(), BATCH_BYTES)
        self.expected = max(self.expected, len(names))
        mending = Mending(self._store, self.folder, self.related_jobs) if self._may_repeat else None
        scans: list[Scan] = []
        fingerprints: list[bytes] = []
        weight = 0
        for name in names:
            fingerprint, pages = self.folder.load(name)
            if mending and name in mending:
                pages = mending.settle(name, pages)
            for scan in pages:
                if weight >= heaviest:
                    self._send_new(scans, fingerprints)
                    scans, fingerprints, weight = [], [], 0
                scans.append(scan)
                size = len(scan.content)
                weight += size if scan.page == 1 else max(size, _PAGE_WEIGHT)
            # The fingerprint goes with the file's last page, since it marks the file as read.
            fingerprints.append(fingerprint)
            self.expected -= 1
            if len(scans) >= most or weight >= heaviest:
                self._send_new(scans, fingerprints)
                scans, fingerprints, weight = [], [], 0
        self._send_new(scans, fingerprints)

    def mark_listed(self, listed: bool = True) -> None:
        self._store.write(lambda c: control.mark_listed(c, self.job.id, self._name, listed))

    def resend_lost(self) -> bool:
        """Send each batch whose bytes were lost again, from the source. True if all are done."""
        batches = self._open_batches()
        stranded = self._dispatch.stranded(batches)
        reached: list[ledger.Batch] = []

        def wanted() -> Iterator[tuple[str, int]]:
            for batch in stranded:
                reached.append(batch)
                yield from zip(*self._contents(batch), strict=True)

        # All lost batches are loaded in one pass, since they often hold pages of the same file.
        scans = self.folder.load_again(wanted())
        for first in scans:
            batch = reached[-1]
            payload = pack([first, *islice(scans, batch.pieces - 1)])
            self._dispatch.send(self.job, batch, payload, self._tick)
        return not batches

    def finish(self) -> None:
        while not self.resend_lost():
            self._dispatch.wait()

    def _contents(self, batch: ledger.Batch) -> ledger.Contents:
        return self._store.read(lambda c: ledger.contents_of(c, batch.id))

    def _send_new(self, scans: list[Scan], fingerprints: list[bytes]) -> None:
        if self._may_repeat:
            scans = self._without_known(scans)
        fingerprinted = b"".join(fingerprints)
        if not scans and not fingerprinted:
            return
        payload = pack(scans) if scans else b""
        contents = [scan.name for scan in scans], [scan.page for scan in scans]

        def record(connection: sa.Connection) -> ledger.Batch:
            control.keep_job(connection, self.job.id, self._name, self._lease)
            return ledger.add_batch(connection, self.job.id, contents, len(payload), fingerprinted)

        batch = self._store.write(record)
        self.sent += len(scans)
        if scans:
            self._dispatch.send(self.job, batch, payload, self._tick)
        self._tick()

    def _without_known(self, scans: list[Scan]) -> list[Scan]:
        """A page with a failed row always goes on, so that the row can be replaced."""
        sources = [stored_name(scan.name) for scan in scans]
        known = self._store.read(lambda c: known_pieces(c, self.related_jobs, sources))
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
        """The batches not yet done. It reports progress, and raises if the job was taken away."""

        def query(connection: sa.Connection) -> list[ledger.Batch]:
            batches = ledger.batches_in(connection, ledger.OPEN, [self.job.id])
            # This comes second. Otherwise a job cancelled in between would look finished.
            control.check_job(connection, self.job.id, self._name)
            return batches

        batches = self._store.read(query)
        self._ticked_at = time.monotonic()
        if self._report:
            unread = sum(batch.pieces for batch in batches)
            self._report(self.sent - unread, self.sent + self.expected)
        return batches

    def _take(self) -> None:
        def take(connection: sa.Connection) -> bool:
            return control.take_job(connection, self.job.id, self._name, self._lease, waited)

        waited = False
        while not self._store.write(take):
            if not waited:
                log.info("Another process is feeding job %d. Waiting for it.", self.job.id)
                waited = True
            time.sleep(0.3)

    def _renew(self) -> None:
        with self._store.database.write() as connection:
            control.keep_job(connection, self.job.id, self._name, self._lease)

    def _release(self) -> None:
        """Let another feeder start at once. If this fails, the lease runs out by itself."""
        with suppress(PostsortError), self._store.database.write(lock_wait=0) as connection:
            control.release_job(connection, self.job.id, self._name)
