"""A worker's main process: it reports itself alive, sweeps for lost batches, and signs off."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from typing import NoReturn

from billiard import active_children

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage
from postsort.shared.processes.children import end_children
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger, roster
from postsort.shared.store.review.retention import Retention
from postsort.shared.transport.broker import Broker
from postsort.shared.transport.sweep import sweep
from postsort.worker.logs import log, log_event

_GRACE_SECONDS = 3
"""How long a worker that is told to stop lets its batches run on. Others then take them over."""


class Heartbeat:
    """Make it before the pool starts. Its methods are the receivers of Celery's signals."""

    def __init__(self, database: Database, broker: Broker, name: str, concurrency: int) -> None:
        self._database, self._broker = database, broker
        self._identity = database.identity()
        self._name, self._concurrency = name, concurrency
        self._host = socket.gethostname()
        self._lease = settings.LEASE_SECONDS.number()
        self._retention = Retention(database)
        self._using_database = threading.Lock()
        self._exit_status = 0
        # An SQLite connection that is open across a fork can corrupt the database.
        os.register_at_fork(
            before=self._close_database_for_fork,
            after_in_parent=self._using_database.release,
            after_in_child=self._using_database.release,
        )

    def start(self, **_: object) -> None:
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def _keep_beating(self) -> None:
        ready, trouble, rescuing = False, None, True
        while True:
            try:
                with self._using_database:
                    self._beat(rescuing)
                trouble, rescuing = None, True
                if not ready:
                    self._report_ready()
                    ready = True
            except Outage as outage:
                if str(outage) != trouble:
                    log.warning("%s Waiting for it.", outage)
                # No worker could renew a lease in the outage, so none is rescued for one beat.
                trouble, rescuing = str(outage), False
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, PostsortError))
                self._exit_status = 1
                os.kill(os.getpid(), signal.SIGTERM)
                return
            time.sleep(self._lease / 4)

    def _report_ready(self) -> None:
        # An idle call makes each process connect before the first batch comes.
        with suppress(Outage):
            for _ in range(self._concurrency):
                self._broker.call_worker()
        places = {"database": self._database.name, "broker": self._broker.name}
        log_event("ready", worker=self._name, concurrency=self._concurrency, **places)

    def _beat(self, rescuing: bool) -> None:
        self._database.check_unchanged(self._identity)
        with self._database.write() as connection:
            roster.report_alive(connection, self._name, self._host, self._concurrency, self._lease)
            if rescuing and (rescued := ledger.rescue(connection)):
                log_event("batches rescued from a silent worker", count=rescued)
        self._broker.announce_worker()
        sweep(self._database, self._broker)
        self._retention.purge_if_due()

    def _close_database_for_fork(self) -> None:
        self._using_database.acquire()
        self._database.close()

    def stop_soon(self, sig: str, **_: object) -> None:
        if sig == "SIGINT":
            self._exit_status = 128 + signal.SIGINT
        timer = threading.Timer(_GRACE_SECONDS, self.exit, [0])
        timer.daemon = True
        timer.start()

    def exit(self, status: int) -> NoReturn:
        """End the pool, hand back its batches and exit, even if the database does not answer."""
        status = self._exit_status or status
        threading.Timer(2, os._exit, [status]).start()
        self._using_database.acquire()
        end_children([child.pid for child in active_children()])
        with suppress(PostsortError):
            if self._database.revision():
                with self._database.write() as connection:
                    ledger.rescue(connection, self._name)
                    roster.sign_off(connection, self._name)
        self._database.close()
        log_event("stopped", worker=self._name)
        os._exit(status)
