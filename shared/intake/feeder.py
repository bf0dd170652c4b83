"""Feed a job: cut files into batches, record each, hand it over, and send again what gets lost."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from postsort.shared.intake.batching import Loaded, cut_batches
from postsort.shared.intake.folder import Folder
from postsort.shared.intake.lease import JobLease
from postsort.shared.intake.mending import Mending
from postsort.shared.intake.paired_before import PairedBefore, without_known_pairs
from postsort.shared.intake.pairing import Pairing
from postsort.shared.names import stored_name
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.recording import has_pieces, known_pieces
from postsort.shared.store.jobs.records import Job, related_jobs
from postsort.shared.store.patient import PatientStore
from postsort.shared.transport.dispatch import Dispatch
from postsort.shared.transport.payloads import Scan, names_and_pages, pack, with_backs

TICK_SECONDS = 0.2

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
        self._lease = JobLease(store, job.id)
        self._ticked_at = 0.0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = stack.enter_context(Folder(self._root))
            stack.enter_context(self._lease)
            self.related_jobs = self._store.read(lambda c: related_jobs(c, self.job))
            self.sent = sum(batch.pieces for batch in self._open_batches())
            # A folder's first listing names each file once, so nothing need be looked up.
            has_rows = self._store.read(lambda c: has_pieces(c, self.related_jobs))
            is_half_paired = self.job.recipe.duplex and bool(self.sent)
            self._may_repeat = has_rows or self.job.watched or is_half_paired
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def add(
        self, names: Sequence[str], listed: Sequence[str] = (), may_wait: Collection[str] = ()
    ) -> set[str]:
        """Put these files into batches, leaving out the pages that already have their row.

        For --duplex, `listed` has all the files of their folders. Those of `may_wait` that lack a
        partner so far are left out and returned.
        """
        self.expected = max(self.expected, len(names))
        after = self.expected - len(names)
        mending = Mending(self._store, self.folder, self.related_jobs) if self._may_repeat else None

        def load(name: str) -> Loaded:
            self.expected = max(after, self.expected - 1)
            fingerprint, pages = self.folder.load(name)
            if mending and name in mending:
                pages = mending.settle(name, pages)
            return fingerprint, pages

        files: Iterator[Loaded] = map(load, names)
        waiting: set[str] = set()
        if self.job.recipe.duplex and names:
            before = PairedBefore(self._store, self.related_jobs) if self._may_repeat else None
            pairing = Pairing(load, before, may_wait, self.job.watched)
            files, waiting = pairing.pieces(names, listed), pairing.waiting
        for scans, fingerprints in cut_batches(files, len(names), self._dispatch):
            self._send_new(scans, fingerprints)
        return waiting

    def mark_listed(self, listed: bool = True) -> None:
        self._lease.mark_listed(listed)

    def resend_lost(self) -> bool:
        """Send each batch whose bytes were lost again, from the source. True if all are done."""
        batches = self._open_batches()
        stranded = self._dispatch.stranded(batches)
        reached: list[tuple[ledger.Batch, Sequence[int]]] = []

        def wanted() -> Iterator[tuple[str, int]]:
            for batch in stranded:
                names, pages = self._store.read(partial(ledger.contents_of, batch_id=batch.id))
                reached.append((batch, pages))
                yield from zip(names, map(abs, pages), strict=True)

        # All lost batches are loaded in one pass, since they often hold pages of the same file.
        images = self.folder.load_again(wanted())
        for first in images:
            batch, pages = reached[-1]
            scans = with_backs([first, *islice(images, len(pages) - 1)], pages)
            self._dispatch.send(self.job, batch, pack(scans), self._tick)
        return not batches

    def finish(self) -> None:
        while not self.resend_lost():
            self._dispatch.wait()

    def _send_new(self, scans: list[Scan], fingerprints: bytes) -> None:
        if self._may_repeat:
            scans = self._without_known(scans)
        if not scans and not fingerprints:
            return
        payload, contents = pack(scans) if scans else b"", names_and_pages(scans)

        def record(connection: sa.Connection) -> ledger.Batch:
            return ledger.add_batch(connection, self.job.id, contents, len(payload), fingerprints)

        batch = self._store.write(self._lease.keeping(record))
        self.sent += len(scans)
        if scans:
            self._dispatch.send(self.job, batch, payload, self._tick)
        self._tick()

    def _without_known(self, scans: list[Scan]) -> list[Scan]:
        """A page with a failed row always goes on, so that the row can be replaced."""
        if self.job.recipe.duplex:
            return self._store.read(lambda c: without_known_pairs(c, self.related_jobs, scans))
        sources = [stored_name(scan.name) for scan in scans]
        known = self._store.read(lambda c: known_pieces(c, self.related_jobs, sources))
        new = []
        for source, scan in zip(sources, scans, strict=True):
            rows = known.get((source, scan.page), ())
            if any(row.failure for row in rows) or all(row.digest != scan.digest for row in rows):
                new.append(scan)
        return new

    def _tick(self) -> None:
        if time.monotonic() - self._ticked_at > TICK_SECONDS:
            self._open_batches()

    def _open_batches(self) -> list[ledger.Batch]:
        """The batches not yet done. It reports progress, and raises if the job was taken away."""
        batches = self._lease.open_batches()
        self._ticked_at = time.monotonic()
        if self._report:
            unread = sum(batch.pieces for batch in batches)
            expected = self.expected // 2 if self.job.recipe.duplex else self.expected
            self._report(self.sent - unread, self.sent + expected)
        return batches
