"""The Celery worker: pool processes that sort batches, and a thread that sweeps for lost ones."""

import math
import os
import signal
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import NoReturn

from billiard import active_children
from celery import signals

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage
from postsort.shared.processes.timers import renewing
from postsort.shared.store.database import Database, open_database
from postsort.shared.store.jobs import ledger, roster
from postsort.shared.transport.broker import TASK, Broker, check_reachable
from postsort.shared.transport.payloads import DamagedPayload
from postsort.shared.transport.sweep import sweep
from postsort.worker.batch import prepare, sort_batch
from postsort.worker.celery_app import celery_app
from postsort.worker.logs import log, log_event, start_logging

_GRACE_SECONDS = 3
"""How long a worker that is told to stop lets its batches run on. Others then take them over."""


class Worker:
    def __init__(self, broker_url: str, concurrency: int) -> None:
        self._lease = settings.LEASE_SECONDS.number()
        settings.HANG_SECONDS.number()
        check_reachable(broker_url)
        self._database: Database = open_database(create=True)
        self._identity = self._database.identity()
        self._broker = Broker(broker_url, self._identity)
        self._concurrency = concurrency
        self._host = socket.gethostname()
        self._name = f"{self._host}-{uuid.uuid4().hex[:6]}"
        self._using_database = threading.Lock()
        self._exit_status = 0

    def run(self) -> NoReturn:
        start_logging()
        prepare()
        # An SQLite connection that is open across a fork can corrupt the database.
        os.register_at_fork(
            before=self._put_database_down,
            after_in_parent=self._using_database.release,
            after_in_child=self._using_database.release,
        )
        signals.setup_logging.connect(start_logging)
        signals.worker_ready.connect(self._on_ready)
        signals.worker_shutting_down.connect(self._on_stopping)
        app = celery_app(self._broker)

        def sort_next_batch() -> None:
            self._sort_next_batch()

        app.task(name=TASK)(sort_next_batch)
        worker = app.Worker(
            hostname=f"postsort@{self._name}",
            pool="prefork",
            concurrency=self._concurrency,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
            redirect_stdouts=False,
        )
        worker.start()
        self._leave(worker.exitcode or 0)

    def _sort_next_batch(self) -> None:
        """The Celery task. A call that meets an outage is dropped: the sweep makes another."""
        try:
            with self._database.write() as connection:
                claim = ledger.claim_next(connection, self._name, self._lease)
            if claim:
                with renewing(lambda: self._renew(claim), self._lease):
                    self._sort(claim)
        except PostsortError as error:
            log.warning("%s", error)

    def _sort(self, claim: ledger.Batch) -> None:
        start = time.monotonic()
        try:
            payload = self._broker.get(claim.key) or b""
            counts = sort_batch(
                self._database, claim.job_id, claim.id, payload, claim.attempts, math.inf
            )
        except Outage:
            self._give_back(claim, ledger.WAITING)
            raise
        except DamagedPayload:
            self._broker.drop([claim.key])
            self._give_back(claim, ledger.UNSENT)
            log_event("batch lost from Redis", job=claim.job_id, batch=claim.id)
            return
        log_event(
            "batch done" if counts else "batch no longer wanted",
            job=claim.job_id,
            batch=claim.id,
            attempt=claim.attempts,
            pieces=claim.pieces,
            **counts,
            seconds=round(time.monotonic() - start, 3),
            worker=self._name,
        )
        self._broker.drop([claim.key])

    def _renew(self, claim: ledger.Batch) -> None:
        with self._database.write() as connection:
            ledger.renew_claim(connection, claim, self._lease)

    def _give_back(self, claim: ledger.Batch, state: str) -> None:
        with self._database.write() as connection:
            ledger.give_back(connection, claim, state)

    def _on_ready(self, **_: object) -> None:
        threading.Thread(target=self._keep_watch, daemon=True).start()

    def _keep_watch(self) -> None:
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
                # No one could renew a lease meanwhile, so the living get one beat to do it.
                trouble, rescuing = str(outage), False
            except Exception as error:
                log.error("%s", error if isinstance(error, PostsortError) else repr(error))
                self._exit_status = 1
                os.kill(os.getpid(), signal.SIGTERM)
                return
            time.sleep(self._lease / 4)

    def _report_ready(self) -> None:
        # Each process then has its connection before the first batch comes.
        with suppress(Outage):
            for _ in range(self._concurrency):
                self._broker.call_worker()
        places = {"database": self._database.name, "broker": self._broker.name}
        log_event("ready", worker=self._name, concurrency=self._concurrency, **places)

    def _beat(self, rescuing: bool) -> None:
        self._database.check_schema()
        if self._database.identity() != self._identity:
            raise PostsortError("The database was replaced. Start the worker again.")
        with self._database.write() as connection:
            roster.report_alive(connection, self._name, self._host, self._concurrency, self._lease)
            if rescuing and (rescued := ledger.rescue(connection)):
                log_event("batches rescued from a silent worker", count=rescued)
        self._broker.announce_worker()
        sweep(self._database, self._broker)

    def _put_database_down(self) -> None:
        self._using_database.acquire()
        self._database.close()

    def _on_stopping(self, sig: str, **_: object) -> None:
        if sig == "SIGINT":
            self._exit_status = 128 + signal.SIGINT
        timer = threading.Timer(_GRACE_SECONDS, self._leave, [0])
        timer.daemon = True
        timer.start()

    def _leave(self, status: int) -> NoReturn:
        """End the pool, hand back its batches and exit, even if the database does not answer."""
        status = self._exit_status or status
        threading.Timer(2, os._exit, [status]).start()
        self._using_database.acquire()
        for child in active_children():
            with suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)
        with suppress(PostsortError):
            if self._database.revision():
                with self._database.write() as connection:
                    ledger.rescue(connection, self._name)
                    roster.sign_off(connection, self._name)
        self._database.close()
        log_event("stopped", worker=self._name)
        os._exit(status)
