"""Dispatch through Redis to Celery workers."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage, patiently
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.records import HIGH, Job
from postsort.shared.store.jobs.roster import live_workers
from postsort.shared.transport.broker import Broker, check_reachable
from postsort.shared.transport.sweep import sweep

log = logging.getLogger("postsort")

_FIRST_WORKER_SECONDS = 10
"""Workers that were started together with the producer have this long to appear."""
_NORMAL_SHARE = 0.75
"""Normal jobs may fill this share of the bound on Redis, so that urgent ones always find room."""
_SMALLEST_BATCH_BYTES = 32_000
_CHECK_SECONDS = 1.0
_ASSUMED_PROCESSES = 4
"""Batches are cut for this many processes while no worker has started."""


class Cluster:
    def __init__(self, url: str, patience: float, needs_workers: bool) -> None:
        """Without `needs_workers`, their absence is reported and waited out."""
        self._bound = settings.BROKER_MEGABYTES.number() * 1e6
        check_reachable(url)
        self._url = url
        self._patience = patience
        self._needs_workers = needs_workers
        self._checked_at = self._sent_at = time.monotonic()
        self._alone_since: float | None = None
        self.processes = _ASSUMED_PROCESSES
        self.description = f"Celery workers, through {settings.public_url(url)}"

    def attach(self, database: Database) -> None:
        self._database = database
        self._broker = Broker(self._url, database.identity())
        self._check_workers(_FIRST_WORKER_SECONDS)
        while self._needs_workers and self._alone_since:
            time.sleep(0.1)
            self._check_workers(_FIRST_WORKER_SECONDS)
        self.processes = patiently(self._live_processes, self._patience) or self.processes
        patiently(lambda: sweep(database, self._broker), self._patience)

    def batch_bytes(self) -> float:
        room = min(self._bound, patiently(self._broker.room, self._patience))
        return max(room / 4, _SMALLEST_BATCH_BYTES)

    def send(self, job: Job, batch: ledger.Batch, payload: bytes, tick: Callable[[], None]) -> None:
        bound = self._bound * (1 if job.priority == HIGH else _NORMAL_SHARE)
        while not patiently(lambda: self._put(batch.key, payload, bound), self._patience):
            self.wait()
            tick()
        patiently(lambda: self._mark_sent(batch.id), self._patience)
        self._sent_at = time.monotonic()
        with suppress(Outage):  # Workers sweep for batches that no call was made for.
            self._broker.call_worker()

    def stranded(self, batches: list[ledger.Batch]) -> list[ledger.Batch]:
        return [batch for batch in batches if batch.state == ledger.UNSENT]

    def wait(self) -> None:
        # The pause grows with the wait, so a small job ends promptly and a long one asks seldom.
        time.sleep(min(0.004 + (time.monotonic() - self._sent_at) / 40, 0.25))
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self._check_workers(self._patience / 2)

    def close(self) -> None:
        """What was sent stays in Redis for the workers."""

    def _put(self, key: str, payload: bytes, bound: float) -> bool:
        with self._database.read() as connection:
            held = ledger.bytes_in_redis(connection)
        if held and held + len(payload) > bound:
            return False
        if len(payload) <= self._broker.room():
            self._broker.put(key, payload)
            return True
        if held:
            return False
        raise Outage(
            f"The broker {self._broker.name} has no room for a batch under its maxmemory limit."
        )

    def _mark_sent(self, batch_id: int) -> None:
        with self._database.write() as connection:
            ledger.mark_sent(connection, [batch_id])

    def _live_processes(self) -> int:
        with self._database.read() as connection:
            return sum(worker.concurrency for worker in live_workers(connection))

    def _check_workers(self, grace: float) -> None:
        ours, others = patiently(self._broker.listeners, self._patience)
        working = ours and patiently(self._live_processes, self._patience)
        self._checked_at = time.monotonic()
        if working:
            self._alone_since = None
            return
        if ours:
            grace = self._patience
            problem = (
                f"The workers on {self._broker.name} are not writing to {self._database.name}. "
                "It may be locked, full or out of their reach: see their logs."
            )
        elif others:
            problem = (
                f"The workers on {self._broker.name} use another database than "
                f"{self._database.name}. Give both the same {settings.DATABASE_URL.name}."
            )
        else:
            problem = (
                f"No worker is listening on {self._broker.name}. Start one with `postsort worker`, "
                f"or unset {settings.BROKER_URL.name} to sort on this machine."
            )
        if self._alone_since is None:
            self._alone_since = self._checked_at
            log.warning("%s", problem)
        if self._needs_workers and self._checked_at - self._alone_since > grace:
            raise PostsortError(problem)
