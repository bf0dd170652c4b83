"""Dispatch to a pool of processes on this machine; worker/local.py is their side of it."""

import threading
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from postsort.shared.cores import usable_cores
from postsort.shared.errors import PostsortError
from postsort.shared.processes.fork_server import ForkServer
lazy from postsort.shared.store.database import Database
lazy from postsort.shared.store.jobs.ledger import Batch
lazy from postsort.shared.store.jobs.records import Job

_QUEUED_BYTES = 32 << 20
"""Enough for the producer to work ahead while the pool is still loading the reader."""
_MOST_ATTEMPTS = 25
_MOMENT = 0.2


class LocalPool:
    """A thread for each process gives it batches one at a time, and replaces it if it dies."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.processes = usable_cores()
        self.description = (
            f"a pool of {self.processes} process{'es' * (self.processes > 1)} on this machine"
        )
        self._changed = threading.Condition()
        self._queue: deque[tuple[int, int, bytes]] = deque()
        self._queued_bytes = 0
        self._in_hand: set[int] = set()
        self._finished: set[int] = set()
        self._error: PostsortError | None = None
        self._closed = False
        self._server = ForkServer("postsort.worker.local")

    def attach(self, database: Database) -> None:
        for _ in range(self.processes):
            threading.Thread(target=self._feed_a_process, args=(database.url,), daemon=True).start()

    def batch_bytes(self) -> float:
        return _QUEUED_BYTES

    def send(self, job: Job, batch: Batch, payload: bytes, tick: Callable[[], None]) -> None:
        while self._queue and self._queued_bytes + len(payload) > _QUEUED_BYTES:
            self.wait()
            tick()
        with self._changed:
            self._queue.append((job.id, batch.id, payload))
            self._queued_bytes += len(payload)
            self._in_hand.add(batch.id)
            self._changed.notify_all()

    def stranded(self, batches: list[Batch]) -> list[Batch]:
        with self._changed:
            # A batch that finished a moment ago may still have been open in the caller's list.
            safe, self._finished = self._in_hand | self._finished, set()
        return [batch for batch in batches if batch.id not in safe]

    def wait(self) -> None:
        with self._changed:
            if self._in_hand and not self._error:
                self._changed.wait(_MOMENT)
            if self._error:
                raise self._error

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.close()

    def _feed_a_process(self, url: str) -> None:
        process = None
        try:
            while taken := self._take():
                job_id, batch_id, payload = taken
                for attempt in range(1, _MOST_ATTEMPTS):
                    try:
                        process = process or self._fork_process(url)
                        process.send((job_id, batch_id, attempt))
                        process.send_bytes(payload)
                        if error := process.recv():
                            raise PostsortError(error)
                        break
                    except EOFError, OSError:
                        process = None
                else:
                    raise PostsortError("The pool's processes keep dying. Is memory short?")
                with self._changed:
                    self._in_hand.remove(batch_id)
                    self._finished.add(batch_id)
                    self._server.failed_starts = 0
                    self._changed.notify_all()
        except PostsortError as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _take(self) -> tuple[int, int, bytes] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            if self._closed:
                return None
            self._queued_bytes -= len(self._queue[0][2])
            return self._queue.popleft()

    def _fork_process(self, url: str) -> Connection[Any, Any]:
        process = self._server.fork()
        process.send((url, self._patience))
        return process
