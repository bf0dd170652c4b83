"""The two ways in which uploaded batches reach a process that sorts them.

Their bytes are in the database, so nothing here can lose one, and no request waits for any of it.
"""

import logging
import math
import threading
import time
from contextlib import suppress
from typing import Protocol

from postsort.shared import settings
from postsort.shared.outages import Outage
from postsort.shared.store.access.users import has_systems
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger, uploads
from postsort.shared.transport.pool import LocalPool
lazy from postsort.shared.transport.broker import Broker

log = logging.getLogger("postsort")

_LOOK_SECONDS = 1.0
_PAUSE_AFTER_ERROR_SECONDS = 10
_MOST_AT_ONCE = 500


class UploadDispatch(Protocol):
    first_state: str
    """The state in which a new batch is recorded."""

    def announce(self, count: int) -> None:
        """So many batches have just been committed."""

    def catch_up(self) -> None:
        """Call it every second, for batches that were resumed or that another server left."""

    def close(self) -> None: ...


def open_upload_dispatch(database: Database) -> UploadDispatch:
    """To Celery workers if a broker is set, else to a pool of this server's own."""
    url = settings.BROKER_URL.text()
    return _ToWorkers(database, url) if url else _ToPool(database)


class _ToWorkers:
    """Redis carries only the calls. If one is lost, the workers' next sweep makes it again."""

    first_state = ledger.WAITING

    def __init__(self, database: Database, url: str) -> None:
        self._database = database
        self._broker = Broker(url, database.identity())
        self._calls = threading.Semaphore(0)
        threading.Thread(target=self._keep_calling, daemon=True).start()

    def announce(self, count: int) -> None:
        self._calls.release(count)

    def catch_up(self) -> None:
        with self._database.read() as connection:
            unsent = uploads.unsent_uploaded_batches(connection, _MOST_AT_ONCE)
        if unsent:
            with self._database.write() as connection:
                ledger.mark_sent(connection, unsent)
            self.announce(len(unsent))

    def close(self) -> None:
        """The workers need nothing more of this server."""

    def _keep_calling(self) -> None:
        self._broker.celery  # noqa: B018  Importing Celery now spares the first letter the wait.
        while self._calls.acquire():
            try:
                self._broker.call_worker()
            except Outage:
                while self._calls.acquire(blocking=False):
                    pass


class _ToPool:
    """The pool starts once a system has a key, so that a server for keyers alone stays small."""

    first_state = ledger.UNSENT

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pool: _UploadPool | None = None
        self._starting = threading.Lock()

    def announce(self, count: int) -> None:
        self._started().wake()

    def catch_up(self) -> None:
        if self._pool is None:
            with self._database.read() as connection:
                wanted = has_systems(connection) or uploads.next_uploaded_batch(connection)
            if wanted:
                self._started()

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _started(self) -> _UploadPool:
        with self._starting:
            if self._pool is None:
                self._pool = _UploadPool(self._database)
            return self._pool


class _UploadPool(LocalPool):
    """A pool whose queue is the ledger. It outlives any error, as the server does."""

    def __init__(self, database: Database) -> None:
        super().__init__(patience=math.inf)
        self._database = database
        self._woken = threading.Event()
        self._choosing = threading.Lock()
        self._own = threading.local()
        self.attach(database)

    def wake(self) -> None:
        self._woken.set()

    def _feed_a_process(self, url: str) -> None:
        while True:
            self._own.batch = None
            super()._feed_a_process(url)
            if self._closed:
                return
            log.error("Uploads cannot be sorted: %s", self._error)
            time.sleep(_PAUSE_AFTER_ERROR_SECONDS)
            with self._changed:
                self._in_hand.discard(self._own.batch)
                self._server.failed_starts = 0

    def _take(self) -> tuple[int, int, bytes] | None:
        self._own.batch = None
        with self._choosing:
            while not self._closed:
                self._woken.clear()
                with suppress(Outage):
                    if taken := self._next():
                        return taken
                self._woken.wait(_LOOK_SECONDS)
        return None

    def _next(self) -> tuple[int, int, bytes] | None:
        with self._changed:
            in_hand = list(self._in_hand)
            self._finished.clear()
        with self._database.read() as connection:
            found = uploads.next_uploaded_batch(connection, other_than=in_hand)
            payload = found and uploads.stored_payload(connection, found[1])
        if not (found and payload):
            return None
        with self._changed:
            self._own.batch = found[1]
            self._in_hand.add(found[1])
        return *found, payload
