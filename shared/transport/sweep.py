"""The one way of recovery: bring Redis and the ledger back into step. Anyone may, at any time."""

from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger
from postsort.shared.transport.broker import Broker

_MOST_CALLS_AT_ONCE = 500


def sweep(database: Database, broker: Broker) -> None:
    # The ledger is read both before and after Redis is listed. A batch is lost only if it was
    # already waiting at the first reading, and bytes are left over only if the second lacks them.
    with database.read() as connection:
        waiting = ledger.batches_in(connection, [ledger.WAITING])
    stored = broker.stored()
    with database.read() as connection:
        undone = ledger.batches_in(connection, ledger.OPEN)
    broker.drop(stored - {batch.key for batch in undone})

    lost = [batch.id for batch in waiting if batch.key and batch.key not in stored]
    unmarked = [
        batch.id for batch in undone if batch.state == ledger.UNSENT and batch.key in stored
    ]
    if lost or unmarked:
        with database.write() as connection:
            ledger.mark_lost(connection, lost)
            ledger.mark_sent(connection, unmarked)

    with database.read() as connection:
        wanted = len(ledger.batches_in(connection, [ledger.WAITING]))
    for _ in range(min(wanted - broker.calls_waiting(), _MOST_CALLS_AT_ONCE)):
        broker.call_worker()


def jobs_with_lost_batches(database: Database, broker: Broker) -> set[int]:
    """The jobs that the next sweep will find to have lost bytes from Redis. It changes nothing."""
    with database.read() as connection:
        sent = ledger.batches_in(connection, ledger.IN_REDIS)
    missing = {batch.key for batch in sent if batch.key} - broker.stored()
    # A batch that was done in the meantime has had its bytes dropped, and is not lost.
    with database.read() as connection:
        still_open = ledger.batches_in(connection, ledger.OPEN)
    return {batch.job_id for batch in still_open if batch.key in missing}
