"""Wait for the rows of an upload."""

import time
from contextlib import suppress

from postsort.shared.outages import Outage
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger, uploads
from postsort.shared.store.jobs.uploads import Upload

_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25


def wait_for_upload(database: Database, upload: Upload, seconds: float) -> set[str]:
    """The states of its batches, once none is open or the time is up.

    The upload is safe whatever happens here, so an outage only means that it is not ready.
    """
    start = time.monotonic()
    while True:
        states = {ledger.WAITING}
        with suppress(Outage), database.read() as connection:
            states = uploads.batch_states(connection, upload)
        waited = time.monotonic() - start
        if states.isdisjoint(ledger.OPEN) or waited >= seconds:
            return states
        # The pause grows with the wait, so one letter is answered promptly and a tray asks seldom.
        pause = min(_SHORTEST_PAUSE_SECONDS + waited / 10, _LONGEST_PAUSE_SECONDS)
        time.sleep(min(pause, seconds - waited))
