"""Work through the list of a `redo`: bin pieces here, and send the others to be read again."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from postsort.shared.intake.batching import cut_batches
from postsort.shared.intake.feeder import TICK_SECONDS, Report
from postsort.shared.intake.lease import JobLease
from postsort.shared.intake.redo.piece_files import load_pieces
from postsort.shared.store.jobs import ledger, redo_list
from postsort.shared.store.jobs.records import Job
from postsort.shared.store.jobs.redo_list import PieceToRead, State
from postsort.shared.store.patient import PatientStore
from postsort.shared.transport.dispatch import Dispatch
from postsort.shared.transport.payloads import Scan, pack

_AT_A_TIME = 2000
"""Pieces binned in one transaction. Keyers and workers get their turn in between."""


class RedoFeeder:
    """Without a `dispatch` the job has no files, and every piece keeps its reading."""

    def __init__(
        self,
        store: PatientStore,
        lease: JobLease,
        job: Job,
        dispatch: Dispatch | None,
        report: Report | None,
    ) -> None:
        self._store, self._lease, self._job = store, lease, job
        self._dispatch, self._report = dispatch, report
        self._total = self._unsent = 0
        self._ticked_at = 0.0

    def finish(self) -> None:
        """The pieces of a batch that gets lost stay on the list, and go in the next round."""
        while True:
            to_bin, to_read = self._store.read(lambda c: redo_list.pieces_left(c, self._job.id))
            self._unsent = len(to_bin) + len(to_read)
            self._total = max(self._total, self._unsent)
            if not self._unsent:
                self._open_batches()
                return
            self._keep_readings(to_bin, State.BINNED)
            if self._dispatch and self._job.folder:
                self._read_again(to_read, self._dispatch, self._job.folder)
            else:
                self._keep_readings(to_read, State.GONE)

    def _keep_readings(self, ids: Sequence[int], state: State) -> None:
        for start in range(0, len(ids), _AT_A_TIME):
            states = dict.fromkeys(ids[start : start + _AT_A_TIME], state)
            keep = partial(redo_list.keep_readings, job=self._job, states=states)
            self._store.write(self._lease.keeping(keep))
            self._unsent -= len(states)
            self._tick()

    def _read_again(self, ids: Sequence[int], dispatch: Dispatch, folder: str) -> None:
        files = ((b"", [scan]) for scan in load_pieces(folder, self._unanswered(ids)))
        for scans, _ in cut_batches(files, len(ids), dispatch):
            for run in _runs_without_twins(scans):
                self._send(run, dispatch)
        while batches := self._open_batches():
            if lost := [batch.id for batch in dispatch.stranded(batches)]:
                self._store.write(partial(ledger.drop_redo_batches, job_id=self._job.id, ids=lost))
            dispatch.wait()

    def _unanswered(self, ids: Sequence[int]) -> Iterator[PieceToRead]:
        """People's answers are binned on the way, and their files stay closed."""
        for start in range(0, len(ids), _AT_A_TIME):
            run = ids[start : start + _AT_A_TIME]
            pieces = self._store.read(partial(redo_list.unanswered, job=self._job, ids=run))
            self._keep_readings(sorted({*run} - {piece.id for piece in pieces}), State.ANSWERED)
            yield from pieces

    def _send(self, scans: Sequence[Scan], dispatch: Dispatch) -> None:
        payload = pack(scans)
        add = partial(
            ledger.add_redo_batch, job_id=self._job.id, pieces=len(scans), size=len(payload)
        )
        batch = self._store.write(self._lease.keeping(add))
        self._unsent -= len(scans)
        dispatch.send(self._job, batch, payload, self._tick)
        self._tick()

    def _tick(self) -> None:
        if time.monotonic() - self._ticked_at > TICK_SECONDS:
            self._open_batches()

    def _open_batches(self) -> list[ledger.Batch]:
        """It reports progress, and raises if the job was taken away."""
        batches = [batch for batch in self._lease.open_batches() if batch.redo]
        self._ticked_at = time.monotonic()
        if self._report:
            left = self._unsent + sum(batch.pieces for batch in batches)
            self._report(self._total - left, self._total)
        return batches


def _runs_without_twins(scans: Sequence[Scan]) -> Iterator[Sequence[Scan]]:
    """A worker tells a batch's pieces apart by their first sides, and two rows may share one."""
    runs: list[dict[tuple[str, int, int], Scan]] = []
    for scan in scans:
        key = scan.name, scan.page, scan.digest
        if (run := next((run for run in runs if key not in run), None)) is None:
            runs.append(run := {})
        run[key] = scan
    return (list(run.values()) for run in runs)
