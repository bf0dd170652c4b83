"""Purge old images from time to time, as POSTSORT_IMAGE_DAYS asks."""

import logging
import math
import time
from contextlib import suppress

from postsort.shared import settings
from postsort.shared.outages import Outage
from postsort.shared.store.database import Database
from postsort.shared.store.review.purging import purge_images

log = logging.getLogger("postsort")

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 600
_MOST_AT_A_TURN = 500
"""The caller has other duties, so years of images are deleted over many turns."""


class Retention:
    """A process that runs for long calls `purge_if_due` every few seconds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._days = settings.image_days()
        self._due = -math.inf

    def purge_if_due(self) -> None:
        if self._days is None or time.monotonic() < self._due:
            return
        with suppress(Outage):  # The next turn tries again.
            purged = purge_images(self._database, self._days, _MOST_AT_A_TURN)
            if purged:
                log.info("Deleted %d stored images older than %g days.", purged, self._days)
            if purged < _MOST_AT_A_TURN:
                pause = min(self._days * 86_400 / 10, _LONGEST_PAUSE_SECONDS)
                self._due = time.monotonic() + max(pause, _SHORTEST_PAUSE_SECONDS)
