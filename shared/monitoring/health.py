"""Whether the database and the broker answer."""

import threading
from concurrent.futures import Future

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage
from postsort.shared.store.database import Database
lazy from postsort.shared.transport.broker import ping

ANSWER_SECONDS = 2.0
"""A server that takes longer counts as away. Probes commonly give up after a few seconds."""


def broker_fault() -> str | None:
    """Why the broker cannot be used; None if it can, or if none is set."""
    if url := settings.BROKER_URL.text():
        try:
            ping(url, ANSWER_SECONDS)
        except Outage as outage:
            return str(outage)
    return None


class HealthProbe:
    """Asks on a thread of its own, since a frozen Postgres never answers.

    Callers share the question that is under way, so any number of them hold one connection.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._asking: Future[bool] | None = None
        self._overdue = False

    def is_healthy(self) -> bool:
        with self._lock:
            if self._asking is None or self._asking.done():
                self._asking, self._overdue = Future(), False
                threading.Thread(target=self._ask, args=(self._asking,), daemon=True).start()
            asking, seconds = self._asking, 0 if self._overdue else ANSWER_SECONDS
        try:
            return asking.result(seconds)
        except TimeoutError:
            self._overdue = asking is self._asking
            return False

    def _ask(self, answer: Future[bool]) -> None:
        healthy = False
        try:
            self._database.check_schema()
            healthy = broker_fault() is None
        except PostsortError:
            pass
        finally:
            answer.set_result(healthy)
