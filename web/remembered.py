"""Figures that are slow to count, counted on a thread of their own and served from memory."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.store.database import Database

REST = 19
"""A figure is kept this many times as long as it took, so counting takes 5% of the time."""
PATIENCE_SECONDS = 0.2
"""How long a request waits for a count when there is no recent one to give it."""
QUICK_SECONDS = 0.01
"""How long it waits when there is."""
RECENT_SECONDS = 10
MOST_KEPT = 32


@dataclass
class _Entry[Value]:
    counting: Future[Value] | None = None
    value: Value | None = None
    fresh_until: float = float("-inf")


class Remembered[*Key, Value]:
    """However many pages ask and however large the tables are, keyers keep the database."""

    def __init__(self, database: Database, count: Callable[[sa.Connection, *Key], Value]) -> None:
        self._database = database
        self._count = count
        self._entries: dict[object, _Entry[Value]] = {}
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="figures")

    def get(self, *key: *Key) -> Value | None:
        """The latest value, or None while the first is still being counted."""

        def recount() -> Value:
            started = time.monotonic()
            try:
                with self._database.read() as connection:
                    entry.value = value = self._count(connection, *key)
                entry.fresh_until = time.monotonic() + REST * (time.monotonic() - started)
                return value
            finally:
                with self._lock:
                    entry.counting = None

        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _Entry())
            if len(self._entries) > MOST_KEPT:
                del self._entries[next(iter(self._entries))]
            if entry.counting or time.monotonic() < entry.fresh_until:
                return entry.value
            counting = entry.counting = self._thread.submit(recount)
            recent = time.monotonic() < entry.fresh_until + RECENT_SECONDS
        done = wait([counting], QUICK_SECONDS if recent else PATIENCE_SECONDS).done
        return counting.result() if done else entry.value
