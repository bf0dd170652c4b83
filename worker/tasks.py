"""The Celery task. It relies on nothing from the parent, so a process may be forked or spawned."""

import math
import time
from functools import cache, partial
from typing import Any

from celery import shared_task, signals

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage
from postsort.shared.processes.timers import renewing
from postsort.shared.store.database import Database, open_database
from postsort.shared.store.jobs import ledger, uploads
from postsort.shared.transport.broker import TASK, Broker
from postsort.shared.transport.payloads import DamagedPayload
from postsort.worker.batch import prepare, sort_batch
from postsort.worker.logs import log, log_event, start_logging, worker_name

signals.setup_logging.connect(start_logging)


@shared_task(name=TASK, bind=True)  # type: ignore[untyped-decorator]
def sort_next_batch(task: Any) -> None:
    """Claim the most urgent batch. After an outage, a sweep makes up for the lost call."""
    _claim_and_sort(worker_name(task.request.hostname))


def _claim_and_sort(worker: str, only_urgent: bool = False) -> None:
    lease = settings.LEASE_SECONDS.number()

    def renew(batch: ledger.Batch) -> None:
        with database.write() as connection:
            ledger.renew_claim(connection, batch, lease)

    try:
        prepare()
        database, broker = _connections()
        if only_urgent:
            with database.read() as connection:
                if not uploads.urgent_batch_waits(connection):
                    return
        with database.write() as connection:
            claim = ledger.claim_next(connection, worker, lease, only_urgent)
        if claim:
            with renewing(lambda: renew(claim), lease):
                _sort(database, broker, claim, worker)
    except PostsortError as error:
        log.warning("%s", error)


@cache
def _connections() -> tuple[Database, Broker]:
    database = open_database()
    return database, Broker(settings.BROKER_URL.text(), database.identity())


def _sort(database: Database, broker: Broker, claim: ledger.Batch, worker: str) -> None:
    def give_back(state: str) -> None:
        with database.write() as connection:
            ledger.give_back(connection, claim, state)

    start = time.monotonic()
    try:
        with database.read() as connection:
            uploaded = b"" if claim.key else uploads.stored_payload(connection, claim.id)
            gives_way = not claim.urgent and uploads.uploads_are_arriving(connection)
        payload = uploaded or broker.get(claim.key) or b""
        give_way = partial(_claim_and_sort, worker, only_urgent=True) if gives_way else None
        counts = sort_batch(
            database, claim.job_id, claim.id, payload, claim.attempts, math.inf, give_way
        )
    except Outage:
        give_back(ledger.WAITING)
        raise
    except DamagedPayload:
        broker.drop([claim.key])
        give_back(ledger.UNSENT)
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
        worker=worker,
    )
    broker.drop([claim.key])
