"""The sorting backlog: the batches that have no rows yet, and whether any is being read."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.jobs import ledger
from postsort.shared.store.tables import batches, jobs


@dataclass(frozen=True)
class UnreadBatches:
    """One job's batches in one open state of the ledger."""

    job_id: int
    state: str
    pieces: int
    since: datetime


def unread_batches(connection: sa.Connection, job_id: int | None = None) -> list[UnreadBatches]:
    since = sa.func.min(sa.func.coalesce(batches.c.created_at, jobs.c.created_at))
    query = (
        sa.select(batches.c.job_id, batches.c.state, sa.func.sum(batches.c.pieces), since)
        .join_from(batches, jobs)
        .where(
            batches.c.state.in_(ledger.OPEN), sa.true() if job_id is None else jobs.c.id == job_id
        )
        .group_by(batches.c.job_id, batches.c.state)
        .order_by(batches.c.job_id)
    )
    return [UnreadBatches(*row) for row in connection.execute(query)]


def is_sorting(connection: sa.Connection, seconds: float) -> bool:
    """Whether a worker holds a batch now, or a worker's batch was done in the last `seconds`."""
    held = lease_holds(batches.c.leased_until, batches.c.lease_seconds)
    working = sa.exists().where(batches.c.state == ledger.WORKING, held)
    done = sa.exists().where(batches.c.done_at > now(-seconds), batches.c.worker.is_not(None))
    return bool(connection.scalar(sa.select(working | done)))


def is_reading_uploads(connection: sa.Connection, seconds: float) -> bool:
    """Whether an uploaded batch was done in the last `seconds`."""
    done = sa.exists().where(batches.c.done_at > now(-seconds), ledger.IS_UPLOADED)
    return bool(connection.scalar(sa.select(done)))
