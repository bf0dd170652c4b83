"""What changes in a job's life: who feeds it, whether it is fully listed, and its end."""

import os
import socket
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from postsort.shared.errors import PostsortError
from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.jobs import ledger
from postsort.shared.store.piece_writes import delete_pieces
from postsort.shared.store.tables import (
    batches,
    blobs,
    decisions,
    jobs,
    move_targets,
    piece_images,
    pieces,
    review_items,
)

IS_LEASED = lease_holds(jobs.c.leased_until, jobs.c.lease_seconds)
_RELEASED: dict[str, Any] = dict.fromkeys(("producer", "leased_until", "lease_seconds"))


class JobStopped(PostsortError):
    """Someone cancelled or deleted the job that this process was feeding."""


class JobTaken(PostsortError):
    """This process was silent for so long that another now feeds its job."""


def producer_name() -> str:
    """A new name for a job's feeder. It tells the machine and the process."""
    return f"{_process_space()}/{os.getpid()}/{uuid.uuid4().hex[:8]}"


def has_died(producer: str) -> bool:
    """Whether a producer ran on this machine and is gone, so that its lease need not run out."""
    space, pid, _ = producer.rsplit("/", 2)
    if space == _process_space():
        try:
            os.kill(int(pid), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


def _process_space() -> str:
    """Containers on one host may share its name, but not its process ids."""
    with suppress(OSError):
        return f"{socket.gethostname()}:{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()


def take_job(
    connection: sa.Connection,
    job_id: int,
    producer: str,
    seconds: float,
    waited: bool = False,
    resume: bool = True,
) -> bool:
    """Become the job's one producer, unless another lives. Until `mark_listed` it is unfinished.

    That resumes a cancelled job, unless it was cancelled while this producer `waited` its turn.
    `redo` adds no file, so it takes the job without `resume` and leaves it as it stands.
    """
    query = sa.select(jobs.c.producer, IS_LEASED, jobs.c.cancelled)
    query = query.where(jobs.c.id == job_id)
    row = connection.execute(query.with_for_update(key_share=True)).first()
    if row is None:
        raise JobStopped(f"Job {job_id} was deleted.")
    holder, leased, cancelled = row
    if cancelled and waited and resume:
        raise JobStopped(f"Job {job_id} was cancelled.")
    if holder not in (None, producer) and leased and not has_died(holder):
        return False
    _set(connection, job_id, producer=producer, leased_until=now(seconds), lease_seconds=seconds)
    ledger.drop_redo_batches(connection, job_id)
    if resume:
        _set(connection, job_id, listed=False, cancelled=False)
        ledger.reopen_batches(connection, job_id)
    return True


def keep_job(connection: sa.Connection, job_id: int, producer: str, seconds: float) -> None:
    """Renew the lease, or raise. Nobody can stop or take the job until this transaction ends."""
    update = jobs.update().where(jobs.c.id == job_id, jobs.c.producer == producer)
    if not connection.execute(
        update.values(leased_until=now(seconds), lease_seconds=seconds)
    ).rowcount:
        check_job(connection, job_id, producer)


def check_job(connection: sa.Connection, job_id: int, producer: str) -> None:
    """Raise unless `producer` still feeds the job."""
    query = sa.select(jobs.c.producer, jobs.c.cancelled).where(jobs.c.id == job_id)
    row = connection.execute(query).first()
    if row is None or (row.cancelled and row.producer != producer):
        raise JobStopped(f"Job {job_id} was {'cancelled' if row else 'deleted'}.")
    if row.producer != producer:
        raise JobTaken(f"Another process has taken over job {job_id}.")


def mark_listed(connection: sa.Connection, job_id: int, producer: str, listed: bool) -> None:
    _set(connection, job_id, jobs.c.producer == producer, listed=listed)


def release_job(connection: sa.Connection, job_id: int, producer: str) -> None:
    _set(connection, job_id, jobs.c.producer == producer, **_RELEASED)


def move_job(connection: sa.Connection, job_id: int, path: str) -> None:
    _set(connection, job_id, path=path)


def set_priority(connection: sa.Connection, job_id: int, priority: int) -> None:
    _set(connection, job_id, priority=priority)
    waiting = review_items.update().where(review_items.c.job_id == job_id)
    connection.execute(waiting.values(priority=priority))


def cancel_job(connection: sa.Connection, job_id: int) -> None:
    """No row is added after this commits. The rows that are there stay."""
    _set(connection, job_id, cancelled=True, **_RELEASED)
    ledger.cancel_batches(connection, job_id)


def count_keyers_work(connection: sa.Connection, job_id: int) -> tuple[int, int]:
    """How many stored images and how many decisions a job has. Undone decisions do not count."""
    of_job = sa.select(sa.func.count()).select_from(pieces).where(pieces.c.job_id == job_id)
    images = connection.execute(of_job.join(piece_images)).scalar_one()
    standing = of_job.join(decisions).where(decisions.c.undone_at.is_(None))
    return images, connection.execute(standing).scalar_one()


def delete_job(connection: sa.Connection, job_id: int) -> int:
    """Remove a job with all that is its own, in an exclusive transaction. Counts its pieces."""
    # Cancelling waits for the producer, and deleting the batches waits for the workers. So no
    # piece can be added after the pieces are deleted.
    cancel_job(connection, job_id)
    connection.execute(batches.delete().where(batches.c.job_id == job_id))
    deleted = delete_pieces(connection, pieces.c.job_id == job_id)
    connection.execute(jobs.delete().where(jobs.c.id == job_id))
    used = sa.exists().where(blobs.c.hash.in_([jobs.c.model, jobs.c.plan, jobs.c.directory]))
    connection.execute(blobs.delete().where(~used))
    connection.execute(
        move_targets.delete().where(move_targets.c.path.not_in(sa.select(jobs.c.path)))
    )
    return deleted


def _set(
    connection: sa.Connection, job_id: int, *guards: sa.ColumnElement[bool], **values: object
) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job_id, *guards).values(**values))
