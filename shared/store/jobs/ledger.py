"""The batch ledger. Each change of state is one guarded UPDATE, so any of them may be repeated.

    unsent ⇄ waiting ⇄ working
       └────────┴─────────┴──→ done, or cancelled (→ unsent, when the job is submitted again)

A batch is recorded before its bytes go anywhere, and is done in the transaction that holds its
rows. The local pool takes batches straight from unsent to done.
"""

import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.tables import batch_files, batches, jobs

UNSENT = "unsent"
"""Its bytes are in the source folder, or in the hands of the job's producer, and nowhere else."""
WAITING = "waiting"
"""Its bytes are in Redis."""
WORKING = "working"
"""A worker has it, for as long as that worker renews the lease."""
DONE = "done"
CANCELLED = "cancelled"

OPEN = (UNSENT, WAITING, WORKING)
IN_REDIS = (WAITING, WORKING)

UPLOADED_KEY = ""
"""An uploaded batch has its bytes in the database, and so no key in Redis."""
IS_UPLOADED = batches.c.key == UPLOADED_KEY

Contents = tuple[Sequence[str], Sequence[int]]
"""The file names and the pages of a batch's images. A second side follows its first, and has its
page negated."""


@dataclass(frozen=True)
class Batch:
    id: int
    job_id: int
    key: str
    """Its name in Redis. It is empty for an upload, whose bytes are in the database."""
    state: str
    pieces: int
    attempts: int
    """How often it was claimed. It tells this claim from a later one."""
    urgent: bool = False
    redo: bool = False
    """Whether its pieces have rows, and are read again."""


_NO_CONTENTS = b"[[], []]"
_BATCH = batches.c["id", "job_id", "key", "state", "pieces", "attempts", "urgent", "redo"]


def add_batch(
    connection: sa.Connection, job_id: int, contents: Contents, size: int, fingerprints: bytes
) -> Batch:
    """Record a batch. One with no pieces only remembers `fingerprints`, and is done at once."""
    count = len([page for page in contents[1] if page > 0])
    values = {"job_id": job_id, "key": uuid.uuid4().hex, "pieces": count, "bytes": size}
    values["state"] = UNSENT if count else DONE
    batch = Batch(*connection.execute(batches.insert().returning(*_BATCH), values).one())
    files = {
        "batch_id": batch.id,
        "contents": json.dumps(contents).encode(),
        "fingerprints": fingerprints,
    }
    connection.execute(batch_files.insert(), files)
    return batch


def add_redo_batch(connection: sa.Connection, job_id: int, pieces: int, size: int) -> Batch:
    """Its contents are not kept, since the list of the `redo` says what is left to read."""
    values = {"job_id": job_id, "key": uuid.uuid4().hex, "pieces": pieces, "bytes": size}
    insert = batches.insert().values(state=UNSENT, redo=True).returning(*_BATCH)
    return Batch(*connection.execute(insert, values).one())


def mark_sent(connection: sa.Connection, ids: Collection[int]) -> None:
    """These batches' bytes are in Redis."""
    _move(connection, batches.c.id.in_(ids), (UNSENT,), WAITING)


def mark_lost(connection: sa.Connection, ids: Collection[int]) -> None:
    """These batches' bytes are no longer in Redis."""
    _move(connection, batches.c.id.in_(ids), (WAITING,), UNSENT)


def claim_next(
    connection: sa.Connection, worker: str, seconds: float, only_urgent: bool = False
) -> Batch | None:
    """Lease a waiting batch: an urgent one, or else the oldest of the highest priority."""
    claim = _CLAIM.where(batches.c.urgent) if only_urgent else _CLAIM
    row = connection.execute(
        claim.values(worker=worker, leased_until=now(seconds), lease_seconds=seconds)
    ).first()
    return Batch(*row) if row else None


_queued = batches.alias("queued")
_CLAIM = (
    batches.update()
    .where(
        batches.c.id
        == sa.select(_queued.c.id)
        .join(jobs, jobs.c.id == _queued.c.job_id)
        .where(_queued.c.state == WAITING)
        .order_by(_queued.c.urgent.desc(), jobs.c.priority.desc(), _queued.c.id)
        .limit(1)
        .with_for_update(of=_queued, skip_locked=True)
        .scalar_subquery()
    )
    .values(state=WORKING, attempts=batches.c.attempts + 1)
    .returning(*_BATCH)
)


def renew_claim(connection: sa.Connection, claim: Batch, seconds: float) -> None:
    update = batches.update().where(_is(claim), batches.c.state == WORKING)
    connection.execute(update.values(leased_until=now(seconds), lease_seconds=seconds))


def give_back(connection: sa.Connection, claim: Batch, state: str) -> None:
    """Undo a claim on a batch whose bytes could not be had. It does not count as an attempt."""
    _move(connection, _is(claim), (WORKING,), state, attempts=claim.attempts - 1)


def rescue(connection: sa.Connection, worker: str | None = None) -> int:
    """Offer again the batches whose lease ran out, or those of a `worker` that is stopping."""
    leased = lease_holds(batches.c.leased_until, batches.c.lease_seconds)
    abandoned = batches.c.worker == worker if worker else ~leased
    # A batch that is locked is being committed, and waiting for it would stall the sweep.
    free = sa.select(batches.c.id).where(batches.c.state == WORKING, abandoned)
    which = batches.c.id.in_(free.with_for_update(skip_locked=True).correlate(None))
    return _move(connection, which, (WORKING,), WAITING)


def mark_done(connection: sa.Connection, batch_id: int) -> bool:
    """True for the one transaction that may write this batch's rows, whoever holds the lease."""
    if not _move(connection, batches.c.id == batch_id, OPEN, DONE, done_at=now()):
        return False
    update = batch_files.update().where(batch_files.c.batch_id == batch_id)
    connection.execute(update.values(contents=_NO_CONTENTS, payload=None))
    return True


def cancel_batches(connection: sa.Connection, job_id: int) -> None:
    _move(connection, batches.c.job_id == job_id, OPEN, CANCELLED)


def reopen_batches(connection: sa.Connection, job_id: int) -> None:
    _move(connection, batches.c.job_id == job_id, (CANCELLED,), UNSENT, attempts=0)


def drop_redo_batches(
    connection: sa.Connection, job_id: int, ids: Collection[int] | None = None
) -> None:
    """Give up these batches of `redo`, or all. Its list still has their pieces to be read."""
    which = (batches.c.job_id == job_id) & batches.c.redo
    which &= sa.true() if ids is None else batches.c.id.in_(ids)
    _move(connection, which, (*OPEN, CANCELLED), DONE)


def batches_in(
    connection: sa.Connection, states: Collection[str], job_ids: Collection[int] | None = None
) -> list[Batch]:
    query = sa.select(*_BATCH).where(batches.c.state.in_(states)).order_by(batches.c.id)
    if job_ids is not None:
        query = query.where(batches.c.job_id.in_(job_ids))
    return [Batch(*row) for row in connection.execute(query)]


def jobs_left_undone(connection: sa.Connection, path: str) -> list[int]:
    """The jobs of a watched folder that are not fully listed, or have a batch still open."""
    undone = sa.exists().where(batches.c.job_id == jobs.c.id, batches.c.state.in_(OPEN))
    query = sa.select(jobs.c.id).where(jobs.c.path == path, jobs.c.watched, ~jobs.c.cancelled)
    return list(connection.scalars(query.where(~jobs.c.listed | undone).order_by(jobs.c.id)))


def bytes_in_redis(connection: sa.Connection) -> int:
    query = sa.select(sa.func.sum(batches.c.bytes))
    query = query.where(batches.c.state.in_(IN_REDIS), ~IS_UPLOADED)
    return int(connection.scalar(query) or 0)


def contents_of(connection: sa.Connection, batch_id: int) -> Contents:
    """Empty for a batch that is done or gone."""
    query = sa.select(batch_files.c.contents).where(batch_files.c.batch_id == batch_id)
    names, pages = json.loads(connection.scalar(query) or _NO_CONTENTS)
    return names, pages


def fingerprints_of(connection: sa.Connection, job_ids: Collection[int]) -> Iterator[bytes]:
    """The fingerprints of these jobs' batches, the newest first."""
    query = sa.select(batch_files.c.fingerprints).join(batches).where(batches.c.job_id.in_(job_ids))
    query = query.order_by(batches.c.id.desc()).execution_options(yield_per=100)
    with connection.scalars(query) as fingerprints:
        yield from fingerprints


def _is(claim: Batch) -> sa.ColumnElement[bool]:
    return (batches.c.id == claim.id) & (batches.c.attempts == claim.attempts)


def _move(
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    before: Collection[str],
    after: str,
    **values: object,
) -> int:
    update = batches.update().where(which, batches.c.state.in_(before))
    return connection.execute(update.values(state=after, **values)).rowcount
