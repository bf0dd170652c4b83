"""What every request to one review server shares."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from flask import current_app

from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.uploads.accepting import Uploader
from postsort.shared.store.access.desk_secrets import storage_key
from postsort.shared.store.database import Database
from postsort.shared.store.review.code_checks import CodeChecks
from postsort.shared.transport.upload_dispatch import open_upload_dispatch
from postsort.web.downtime import Downtime
from postsort.web.figures import count_job, count_overview, count_queue
from postsort.web.http_api.limits import MOST_LARGE_UPLOADS, MOST_WAITING
from postsort.web.remembered import Remembered

_TURN_SECONDS = 1.0


class Service:
    def __init__(
        self,
        database: Database,
        address: str,
        claim_seconds: float,
        options: ReadingOptions | None = None,
    ) -> None:
        self.database = database
        self.address = address
        """Where keyers reach the server."""
        self.claim_seconds = claim_seconds
        self.storage_key = storage_key(database)
        self.downtime = Downtime(database, claim_seconds)
        self.checks = CodeChecks()
        self.queue = Remembered(database, count_queue)
        self.overview = Remembered(database, count_overview)
        self.job_figures = Remembered(database, count_job)
        self.dispatch = open_upload_dispatch(database)
        self.uploader = Uploader(database, self.write, self.dispatch, options or ReadingOptions())
        self.turn_of_large_upload = threading.Semaphore(MOST_LARGE_UPLOADS)
        self._turn = threading.Lock()
        self._places_to_wait = threading.Semaphore(MOST_WAITING)

    @contextmanager
    def write(self, exclusive: bool = False) -> Iterator[sa.Connection]:
        """A transaction. SQLite's waiting writers poll with growing sleeps, so ours queue here."""
        queued = bool(self.database.file) and self._turn.acquire(timeout=_TURN_SECONDS)
        try:
            with self.database.write(exclusive) as connection:
                yield connection
        finally:
            if queued:
                self._turn.release()

    @contextmanager
    def place_to_wait(self) -> Iterator[bool]:
        """Whether this request may wait for rows. Some threads must stay free to take uploads."""
        has_place = self._places_to_wait.acquire(blocking=False)
        try:
            yield has_place
        finally:
            if has_place:
                self._places_to_wait.release()


def service() -> Service:
    running: Service = current_app.extensions["postsort"]
    return running
