"""Store an upload for good, and see that it is sorted."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import sqlalchemy as sa

from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.uploads.files import Splitters, UploadedFile, pieces_of, upload_key
from postsort.shared.intake.uploads.recipes import Asked, check_same_options, recipe_to_open
from postsort.shared.intake.uploads.refusals import FolderJob, JobCancelled
from postsort.shared.names import stored_name
from postsort.shared.outages import Outage
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import uploads
from postsort.shared.store.jobs.records import NORMAL, Job
from postsort.shared.store.jobs.uploads import Upload
from postsort.shared.transport.payloads import Scan, pack
from postsort.shared.transport.upload_dispatch import UploadDispatch

URGENT_PIECES = 8
"""An upload of no more pieces is one batch, which goes before all other work."""
_MOST_BATCHES = 250
_TURN_SECONDS = 10
_WRITERS_ON_POSTGRES = 3

Write = Callable[[bool], AbstractContextManager[sa.Connection]]
"""Begins a transaction, which is exclusive if the argument is true."""


class Uploader:
    """Takes the uploads of one server, from any number of threads."""

    def __init__(
        self, database: Database, write: Write, dispatch: UploadDispatch, defaults: ReadingOptions
    ) -> None:
        """`defaults` are the options of a new job, as far as its first request gives none."""
        self._database = database
        self._write = write
        self._dispatch = dispatch
        self._defaults = defaults
        self._splitters = Splitters()
        self._turn = threading.Semaphore(1 if database.file else _WRITERS_ON_POSTGRES)

    def accept(self, name: str, files: Sequence[UploadedFile], asked: Asked) -> Upload:
        """Returns once the files are committed, now or by an earlier call with the same ones."""
        name, key = stored_name(name), upload_key(files)
        split = None
        # A second round is needed only if the job is opened, changed or deleted meanwhile.
        while True:
            with self._database.read() as connection:
                job = uploads.job_named(connection, name)
                known = job and uploads.find_upload(connection, job.id, key)
            if job:
                _check_takes_uploads(job)
                check_same_options(asked, job)
                if known:
                    return known
                if job.cancelled:
                    raise JobCancelled(name)
            split = split or self._splitters.split(files)
            job = job or self._open_job(name, asked)
            if job and (upload := self._store(job, key, pieces_of(split, job.recipe.duplex))):
                return upload

    def resume(self, job: Job) -> None:
        """Undo a `cancel`. What was left unread is sorted, and new uploads are taken."""
        _check_takes_uploads(job)
        with self._transaction() as connection:
            uploads.resume_job(connection, job.id)

    def _open_job(self, name: str, asked: Asked) -> Job | None:
        """None if another request has just opened it."""
        recipe, blobs = recipe_to_open(asked, self._defaults)
        with self._transaction(exclusive=True) as connection:
            if uploads.job_named(connection, name):
                return None
            priority = asked.priority or NORMAL
            return uploads.open_upload_job(connection, name, recipe, blobs, priority)

    def _store(self, job: Job, key: str, scans: Sequence[Scan]) -> Upload | None:
        """None if the job is no longer as it was, or has just got the same upload."""
        identities = [(stored_name(scan.name), scan.page, scan.digest) for scan in scans]
        length = max(URGENT_PIECES, len(scans) // _MOST_BATCHES)
        runs = [scans[start : start + length] for start in range(0, len(scans), length)]
        payloads = [(len(run), pack(run)) for run in runs]
        with self._transaction() as connection:
            unchanged = uploads.lock_job(connection, job.id) == job
            if not unchanged or uploads.find_upload(connection, job.id, key):
                return None
            state = self._dispatch.first_state
            upload = uploads.add_upload(connection, job.id, key, identities, payloads, state)
        self._dispatch.announce(len(payloads))
        return upload

    @contextmanager
    def _transaction(self, exclusive: bool = False) -> Iterator[sa.Connection]:
        """Uploads queue here first, so that a keyer's answer never stands behind many of them."""
        if not self._turn.acquire(timeout=_TURN_SECONDS):
            raise Outage(f"Uploads have waited {_TURN_SECONDS} s for {self._database.name}.")
        try:
            with self._write(exclusive) as connection:
                yield connection
        finally:
            self._turn.release()


def _check_takes_uploads(job: Job) -> None:
    if not job.takes_uploads:
        raise FolderJob(f"The job {job.name or job.id!r} reads a folder. Send to another job.")
