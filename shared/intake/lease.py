"""Be a job's only producer."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.processes.timers import renewing
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.patient import PatientStore

log = logging.getLogger("postsort")


class JobLease:
    """Held from entering the `with` block to leaving it. `control.take_job` explains `resume`."""

    def __init__(self, store: PatientStore, job_id: int, resume: bool = True) -> None:
        self._store, self._job_id, self._resume = store, job_id, resume
        self._name = control.producer_name()
        self._seconds = settings.LEASE_SECONDS.number()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._take()
            stack.callback(self._release)
            stack.enter_context(renewing(self._renew, self._seconds))
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def keep(self, connection: sa.Connection) -> None:
        """Raise unless it is still held. Nobody can stop or take the job in this transaction."""
        control.keep_job(connection, self._job_id, self._name, self._seconds)

    def keeping[T](self, write: Callable[[sa.Connection], T]) -> Callable[[sa.Connection], T]:
        """A transaction that does `write` only if the lease is still held."""

        def guarded(connection: sa.Connection) -> T:
            self.keep(connection)
            return write(connection)

        return guarded

    def mark_listed(self, listed: bool) -> None:
        self._store.write(lambda c: control.mark_listed(c, self._job_id, self._name, listed))

    def open_batches(self) -> list[ledger.Batch]:
        """The job's batches that are not yet done. It raises if the job was taken away."""

        def query(connection: sa.Connection) -> list[ledger.Batch]:
            batches = ledger.batches_in(connection, ledger.OPEN, [self._job_id])
            # This comes second. Otherwise a job cancelled in between would look finished.
            control.check_job(connection, self._job_id, self._name)
            return batches

        return self._store.read(query)

    def _take(self) -> None:
        def take(connection: sa.Connection) -> bool:
            return control.take_job(
                connection, self._job_id, self._name, self._seconds, waited, self._resume
            )

        waited = False
        while not self._store.write(take):
            if not waited:
                log.info("Another process is feeding job %d. Waiting for it.", self._job_id)
                waited = True
            time.sleep(0.3)

    def _renew(self) -> None:
        with self._store.database.write() as connection:
            self.keep(connection)

    def _release(self) -> None:
        """Let another producer start at once. If this fails, the lease runs out by itself."""
        with suppress(PostsortError), self._store.database.write(lock_wait=0) as connection:
            control.release_job(connection, self._job_id, self._name)
