"""Notice that the server or its database was away, and give claims back the time that they lost."""

import threading
import time

import sqlalchemy as sa

from postsort.shared.store.database import Database
from postsort.shared.store.review.review_queue import make_up_for_outage

LOOK_SECONDS = 0.5
_OUTAGE_SECONDS = 2.0
_UNKNOWN_SECONDS = 7 * 86_400
"""A server that starts cannot know for how long there was none, and takes it to be this."""


class Downtime:
    """While all is well, `look` is called every LOOK_SECONDS. A longer silence is an outage.

    That covers a server that was stopped, frozen or asleep, and a database that was away.
    """

    def __init__(self, database: Database, claim_seconds: float) -> None:
        self._database = database
        self._claim_seconds = claim_seconds
        # The monotonic clock stands still while a machine sleeps, and claims do not.
        self._working_at = time.time() - _UNKNOWN_SECONDS
        self._lock = threading.Lock()

    def look(self) -> None:
        with self._database.read() as connection:
            connection.execute(sa.select(1))
        self.make_up()

    def make_up(self) -> None:
        """Call before any claim is judged to have run out."""
        with self._lock:
            moment = time.time()
            if moment - self._working_at > _OUTAGE_SECONDS:
                with self._database.write() as connection:
                    silence = time.time() - self._working_at + LOOK_SECONDS
                    make_up_for_outage(connection, silence, self._claim_seconds)
                moment = time.time()
            self._working_at = moment
