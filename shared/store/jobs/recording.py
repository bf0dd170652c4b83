"""Commit a batch: its rows, its review items and its done mark, together and only once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.errors import PostsortError
from postsort.shared.statuses import Status
from postsort.shared.store.database import Conflict, Database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.failures import IS_OPEN, failed_sources
from postsort.shared.store.jobs.joining import join_sides
from postsort.shared.store.jobs.queueing import ReviewItem, queue_for_keyers, store_pictures
from postsort.shared.store.jobs.records import Job, related_jobs
from postsort.shared.store.jobs.sides import Side, add_sides
from postsort.shared.store.piece_writes import Identity, Row, delete_pieces, insert_pieces
from postsort.shared.store.tables import jobs, pieces
from postsort.shared.traces import NOTHING_SEEN, is_same_letter

NO_CONTENT = 0
"""The digest of a file that was empty, or of which nothing could be read."""


_FEW_FAILURES = 500
_NAMES_A_QUERY = 5000
_CONFLICT_TRIES = 5
# Postgres's statistics lag by a minute. While they say that `pieces` is small it would scan the
# whole table for each batch, so scanning is turned off.
_POSTGRES_SETTINGS = (
    "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
)


class JobChanged(PostsortError):
    """`redo` has given the job other settings since its batch was read."""


class Known(NamedTuple):
    """A row that a source and page already have."""

    id: int
    digest: int
    pixel_digest: int | None
    failure: str | None
    """The reason, if it failed."""
    trace: str | None


def record_batch(
    database: Database,
    job: Job,
    batch_id: int,
    rows: Sequence[Row],
    items: Mapping[Identity, ReviewItem],
    contents: Callable[[], Mapping[Identity, bytes]] = dict,
    sides: Mapping[Identity, Sequence[Side]] | None = None,
) -> bool:
    """False, with nothing changed, when the batch is already done, cancelled or deleted.

    `contents` gives the bytes of the rows' scans, which tell whether they mend a failed row.
    A --duplex job gives the `sides` of every row.
    """
    for tries in range(_CONFLICT_TRIES):
        try:
            with database.write() as connection:
                if not close_batch(connection, job, batch_id):
                    return False
                related = related_jobs(connection, job)
                new, queued, both = rows, items, sides or {}
                # An upload brings both sides at once, and its names say nothing.
                if sides and not job.takes_uploads:
                    joined = join_sides(connection, related, rows, items, sides)
                    new = [piece.row for piece in joined]
                    queued = {piece.row.identity: piece.item for piece in joined if piece.item}
                    both = {piece.row.identity: piece.sides for piece in joined}
                # Nearly every batch holds only new pieces, so its rows are compared with the stored
                # ones only after a conflict, for pages of documents, or where one may have failed.
                paged = any(row.pixel_digest for row in new)
                if tries or paged or _may_replace_failures(connection, related, new):
                    new = _reconcile(connection, related, new, contents())
                _add_pieces(connection, job, new, queued, both)
            return True
        except Conflict as error:
            conflict = error
    raise conflict


def close_batch(connection: sa.Connection, job: Job, batch_id: int) -> bool:
    """Begin the one transaction that may write a batch's rows. False if they are not wanted."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(_POSTGRES_SETTINGS)
    if not ledger.mark_done(connection, batch_id):
        return False
    # The lock keeps `redo` from changing the job until these rows are there for it to find.
    redone = sa.select(jobs.c.redone_at).filter_by(id=job.id)
    if connection.scalar(redone.with_for_update(read=True, key_share=True)) != job.redone_at:
        raise JobChanged(f"Job {job.id} has been given other settings.")
    return True


def known_pieces(
    connection: sa.Connection, job_ids: Collection[int], sources: Collection[str]
) -> dict[tuple[str, int], list[Known]]:
    """These sources' rows in these jobs, by source and page, but for closed failures."""
    failure = sa.case((pieces.c.status == Status.FAILED, pieces.c.reason)).label("failure")
    query = sa.select(
        *pieces.c["source", "page", "id", "digest", "pixel_digest"], failure, pieces.c.trace
    )
    query = query.where(
        pieces.c.job_id.in_(job_ids), failure.is_(None) | pieces.c.trace.is_not(None)
    )
    if connection.dialect.name == "sqlite":
        query = query.where(pieces.c.source.in_(sa.bindparam("sources", expanding=True)))
    else:
        # One look-up a name. Postgres's statistics never know of the newest job, so with a
        # plain IN it would read all of that job for every batch.
        name = sa.func.unnest(sa.bindparam("sources", type_=sa.ARRAY(sa.Text))).alias("name")
        rows = query.where(pieces.c.source == name.column).offset(0).correlate(name).lateral()
        query = sa.select(rows).select_from(name.join(rows, sa.true()))
    known = defaultdict(list)
    ordered = sorted(set(sources))
    for start in range(0, len(ordered), _NAMES_A_QUERY):
        found = connection.execute(query, {"sources": ordered[start : start + _NAMES_A_QUERY]})
        for source, page, *rest in found.all():
            known[source, page].append(Known(*rest))
    return dict(known)


def count_pieces(connection: sa.Connection, job_id: int, under: str | None = None) -> int:
    """Of a job, or only of its file or subfolder `under`."""
    query = sa.select(sa.func.count()).where(pieces.c.job_id == job_id)
    if under is not None:
        # The digit 0 is the character after the slash. Unlike LIKE, a range uses the index.
        in_folder = (pieces.c.source >= f"{under}/") & (pieces.c.source < f"{under}0")
        query = query.where((pieces.c.source == under) | in_folder)
    return connection.execute(query).scalar_one()


def has_pieces(connection: sa.Connection, job_ids: Collection[int]) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(pieces.c.job_id.in_(job_ids)))))


def _may_replace_failures(
    connection: sa.Connection, job_ids: Collection[int], rows: Sequence[Row]
) -> bool:
    failed = connection.scalars(failed_sources(job_ids).limit(_FEW_FAILURES)).all()
    if len(failed) in (0, _FEW_FAILURES):
        return bool(failed)
    return not set(failed).isdisjoint(row.source for row in rows)


def _reconcile(
    connection: sa.Connection,
    job_ids: Collection[int],
    rows: Sequence[Row],
    contents: Mapping[Identity, bytes],
) -> list[Row]:
    """Delete the failed rows that `rows` replace, and return those of `rows` that are new."""
    known = known_pieces(connection, job_ids, [row.source for row in rows])
    new, replaced = [], []
    for identity, row in {row.identity: row for row in rows}.items():
        is_new = True
        for old in known.get((row.source, row.page), ()):
            same_pixels = bool(row.pixel_digest) and old.pixel_digest == row.pixel_digest
            same = old.digest == row.digest or same_pixels
            if old.failure is None or (same and old.failure == row.reason):
                is_new &= not same
            elif same or is_same_letter(old.trace or NOTHING_SEEN, contents.get(identity, b"")):
                replaced.append(old.id)
        if is_new:
            new.append(row)
    if replaced:
        delete_pieces(connection, pieces.c.id.in_(replaced) & IS_OPEN)
    return new


def _add_pieces(
    connection: sa.Connection,
    job: Job,
    rows: Sequence[Row],
    items: Mapping[Identity, ReviewItem],
    sides: Mapping[Identity, Sequence[Side]],
) -> None:
    """Insert the rows, and what `items` and `sides` have for them."""
    insert_pieces(connection, job.id, rows)
    if not (items or sides):
        return
    wanted = [row for row in rows if sides or row.identity in items]
    known = known_pieces(connection, [job.id], [row.source for row in wanted])
    numbered = [
        (next(old.id for old in known[row.source, row.page] if old.digest == row.digest), row)
        for row in wanted
    ]
    queued = [(n, row, items[row.identity]) for n, row in numbered if row.identity in items]
    queue_for_keyers(connection, job.id, queued)
    store_pictures(connection, [(n, item) for n, _, item in queued])
    add_sides(connection, {n: sides[row.identity] for n, row in numbered if sides})
