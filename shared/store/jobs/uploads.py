"""Uploads: files that came over HTTP. No folder has them, so their bytes wait in the database.

An upload job has no path and no producer. Its batches are ordinary ones of the ledger, and
`ledger.mark_done` drops a batch's bytes in the transaction that holds its rows.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.store.clock import now
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.records import Job, create_job, latest_job
from postsort.shared.store.piece_writes import Identity
from postsort.shared.store.tables import batch_files, batches, jobs, pieces, uploads

UPLOADS_PATH = ""
_RECENT_SECONDS = 600
"""For this long after an upload, workers break off long batches to look for the next."""


@dataclass(frozen=True)
class Upload:
    job_id: int
    key: str
    """The same for the same names and bytes."""
    pieces: Sequence[Identity]
    batches: Sequence[int]


def job_named(connection: sa.Connection, name: str) -> Job | None:
    return latest_job(connection, jobs.c.name == name)


def open_upload_job(
    connection: sa.Connection, name: str, recipe: Recipe, blobs: Blobs, priority: int
) -> Job:
    """Add the job, in an exclusive transaction. It has no folder to list, so it is listed."""
    job = create_job(connection, UPLOADS_PATH, recipe, blobs, name=name, priority=priority)
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(listed=True))
    return job


def lock_job(connection: sa.Connection, job_id: int) -> Job | None:
    """The job as it is now. Nobody can stop it or add to it until this transaction ends."""
    lock = sa.select(jobs.c.id).where(jobs.c.id == job_id).with_for_update(key_share=True)
    connection.execute(lock)
    return latest_job(connection, jobs.c.id == job_id)


def resume_job(connection: sa.Connection, job_id: int) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(cancelled=False))
    ledger.reopen_batches(connection, job_id)


def add_upload(
    connection: sa.Connection,
    job_id: int,
    key: str,
    identities: Sequence[Identity],
    payloads: Sequence[tuple[int, bytes]],
    state: str,
) -> Upload:
    """`payloads` has each batch's count of pieces and its bytes. A lone batch is urgent."""
    is_urgent = len(payloads) == 1
    shared = {"job_id": job_id, "key": ledger.UPLOADED_KEY, "state": state, "urgent": is_urgent}
    ids = connection.scalars(
        batches.insert().returning(batches.c.id, sort_by_parameter_order=True),
        [{**shared, "pieces": count, "bytes": len(payload)} for count, payload in payloads],
    ).all()
    no_files = {"contents": b"", "fingerprints": b""}
    connection.execute(
        batch_files.insert(),
        [
            {**no_files, "batch_id": batch_id, "payload": payload}
            for batch_id, (_, payload) in zip(ids, payloads, strict=True)
        ],
    )
    connection.execute(
        uploads.insert().values(created_at=now()),
        {"job_id": job_id, "key": key, "pieces": identities, "batches": ids},
    )
    return Upload(job_id, key, identities, ids)


def find_upload(connection: sa.Connection, job_id: int, key: str) -> Upload | None:
    query = sa.select(uploads.c.pieces, uploads.c.batches).filter_by(job_id=job_id, key=key)
    row = connection.execute(query).first()
    return Upload(job_id, key, list(map(tuple, row.pieces)), row.batches) if row else None


def batch_states(connection: sa.Connection, upload: Upload) -> set[str]:
    """Empty once the job has been deleted."""
    query = sa.select(batches.c.state).where(batches.c.id.in_(upload.batches))
    return set(connection.scalars(query))


def piece_ids(connection: sa.Connection, upload: Upload) -> list[int]:
    """In the order of the upload. A failed piece that a later upload has mended is left out."""
    digests = defaultdict(set)
    for source, _, digest in upload.pieces:
        digests[source].add(digest)
    found = {}
    query = sa.select(*pieces.c["page", "digest", "id"]).where(pieces.c.job_id == upload.job_id)
    # One look-up a name, as Postgres would read all of a job that its statistics do not know of.
    for source, wanted in digests.items():
        of_file = query.where(pieces.c.source == source, pieces.c.digest.in_(wanted))
        for page, digest, piece_id in connection.execute(of_file):
            found[source, page, digest] = piece_id
    return [found[identity] for identity in upload.pieces if identity in found]


def stored_payload(connection: sa.Connection, batch_id: int) -> bytes:
    """Empty for a batch that is done or gone."""
    query = sa.select(batch_files.c.payload).where(batch_files.c.batch_id == batch_id)
    return bytes(connection.scalar(query) or b"")


def next_uploaded_batch(
    connection: sa.Connection, other_than: Collection[int] = ()
) -> tuple[int, int] | None:
    """The job and id of the open batch that a worker would take first."""
    query = sa.select(batches.c.job_id, batches.c.id).join(jobs)
    query = query.where(ledger.IS_UPLOADED, batches.c.state.in_(ledger.OPEN))
    query = query.where(batches.c.id.not_in(other_than))
    query = query.order_by(batches.c.urgent.desc(), jobs.c.priority.desc(), batches.c.id)
    row = connection.execute(query.limit(1)).first()
    return (row.job_id, row.id) if row else None


def unsent_uploaded_batches(connection: sa.Connection, most: int) -> Sequence[int]:
    query = sa.select(batches.c.id).where(ledger.IS_UPLOADED, batches.c.state == ledger.UNSENT)
    return connection.scalars(query.order_by(batches.c.id).limit(most)).all()


def urgent_batch_waits(connection: sa.Connection) -> bool:
    waits = sa.exists().where(batches.c.state == ledger.WAITING, batches.c.urgent)
    return bool(connection.scalar(sa.select(waits)))


def uploads_are_arriving(connection: sa.Connection) -> bool:
    is_recent = uploads.c.created_at > now(-_RECENT_SECONDS)
    return bool(connection.scalar(sa.select(is_recent).order_by(uploads.c.id.desc()).limit(1)))
