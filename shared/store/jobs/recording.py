"""Commit a batch: its rows, its review items and its done mark, together and only once."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.feed_order import queue_key
from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.rules import Box
from postsort.shared.statuses import Status
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.database import Conflict, Database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.failures import IS_OPEN, failed_sources
from postsort.shared.store.jobs.records import Job, related_jobs
from postsort.shared.store.piece_writes import Identity, Row, delete_pieces, insert_pieces
from postsort.shared.store.tables import jobs, piece_images, pieces, review_items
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


class ReviewItem(NamedTuple):
    """What a keyer needs of a piece that goes to review or audit. Boxes are on the upright page."""

    kind: str
    picture: Picture
    box: Box | None = None
    doubt: Box | None = None
    one_character: bool = False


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
) -> bool:
    """False, with nothing changed, when the batch is already done, cancelled or deleted.

    `contents` gives the bytes of the rows' scans, which tell whether they mend a failed row.
    """
    for tries in range(_CONFLICT_TRIES):
        try:
            with database.write() as connection:
                if not database.file:
                    connection.exec_driver_sql(_POSTGRES_SETTINGS)
                if not ledger.mark_done(connection, batch_id):
                    return False
                # Nearly every batch holds only new pieces, so its rows are compared with the stored
                # ones only after a conflict, for pages of documents, or where one may have failed.
                related = related_jobs(connection, job)
                paged = any(row.pixel_digest for row in rows)
                compare = tries or paged or _may_replace_failures(connection, related, rows)
                new = _reconcile(connection, related, rows, contents()) if compare else rows
                insert_pieces(connection, job.id, new)
                kept = {row.identity for row in new} if compare else items
                _queue_for_keyers(
                    connection, job, {key: items[key] for key in items if key in kept}
                )
            return True
        except Conflict as error:
            conflict = error
    raise conflict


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


def _queue_for_keyers(
    connection: sa.Connection, job: Job, items: Mapping[Identity, ReviewItem]
) -> None:
    if not items:
        return
    priority = connection.execute(
        sa.select(jobs.c.priority).where(jobs.c.id == job.id)
    ).scalar_one()
    known = known_pieces(connection, [job.id], [source for source, _, _ in items])
    entries, images = [], []
    for (source, page, digest), item in items.items():
        piece_id = next(old.id for old in known[source, page] if old.digest == digest)
        box, doubt = item.box and json.dumps(item.box), item.doubt and json.dumps(item.doubt)
        turn = queue_key(source, page)
        entries.append((piece_id, item.kind, box, doubt, item.one_character, turn))
        images.append((piece_id, *item.picture))
    columns = "piece_id", "kind", "box", "doubt", "one_character", "queue_key"
    insert_rows(
        connection, review_items, columns, entries, {"job_id": job.id, "priority": priority}
    )
    insert_rows(connection, piece_images, ("piece_id", *Picture._fields), images, {})
