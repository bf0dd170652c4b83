"""Commit a batch: its rows, its review items and its done mark, together and only once."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.rules import Box
from postsort.shared.statuses import Status
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.database import Conflict, Database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.records import Job, related_jobs
from postsort.shared.store.piece_writes import Identity, Row, delete_pieces, insert_pieces
from postsort.shared.store.tables import jobs, piece_images, pieces, review_items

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


def record_batch(
    database: Database,
    job: Job,
    batch_id: int,
    rows: Sequence[Row],
    items: Mapping[Identity, ReviewItem],
) -> bool:
    """False, with nothing changed, when the batch is already done, cancelled or deleted."""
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
                new = _reconcile(connection, related, rows) if compare else rows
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
    """The rows that these sources have in these jobs, by source and page."""
    failure = sa.case((pieces.c.status == Status.FAILED, pieces.c.reason)).label("failure")
    query = sa.select(*pieces.c["source", "page", "id", "digest", "pixel_digest"], failure)
    query = query.where(pieces.c.job_id.in_(job_ids))
    if connection.dialect.name == "sqlite":
        query = query.where(pieces.c.source.in_(sa.bindparam("sources", expanding=True)))
    else:
        # One look-up a name. Its statistics never know of the newest job, so Postgres would
        # rather read all of that job, for every batch.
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


def has_pieces(connection: sa.Connection, job_ids: Collection[int]) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(pieces.c.job_id.in_(job_ids)))))


def failed_sources(job_ids: Collection[int]) -> sa.Select[str]:
    return sa.select(pieces.c.source).where(
        pieces.c.job_id.in_(job_ids), pieces.c.status == Status.FAILED
    )


def doubtful_failures(connection: sa.Connection, job_ids: Collection[int]) -> dict[int, str]:
    """The source of each failed row that may be out of date though its file is unchanged, by id.

    A share may have held the file locked. Or a half-written file was committed after the whole
    one, so that the page also has a good row, or lies past the file's real end.
    """
    good = pieces.alias("good")
    also_read = sa.exists().where(
        good.c.job_id.in_(job_ids),
        good.c.source == pieces.c.source,
        good.c.page == pieces.c.page,
        good.c.status != Status.FAILED,
    )
    doubtful = (pieces.c.reason == "unreadable_file") | (pieces.c.page > 1) | also_read
    query = failed_sources(job_ids).add_columns(pieces.c.id).where(doubtful)
    return {piece_id: source for source, piece_id in connection.execute(query)}


def broken_documents(connection: sa.Connection, job_ids: Collection[int]) -> set[str]:
    """The sources that have a failed row after their first page."""
    return set(connection.scalars(failed_sources(job_ids).where(pieces.c.page > 1)))


def forget_failures(
    connection: sa.Connection, job_ids: Collection[int], sources: Collection[str], past: int = 0
) -> None:
    """Drop failed rows that no page will replace: a subfolder's, or those `past` a file's end."""
    failed = (
        (pieces.c.status == Status.FAILED) & pieces.c.source.in_(sources) & (pieces.c.page > past)
    )
    delete_pieces(connection, pieces.c.job_id.in_(job_ids) & failed)


def _may_replace_failures(
    connection: sa.Connection, job_ids: Collection[int], rows: Sequence[Row]
) -> bool:
    failed = connection.scalars(failed_sources(job_ids).limit(_FEW_FAILURES)).all()
    if len(failed) in (0, _FEW_FAILURES):
        return bool(failed)
    return not set(failed).isdisjoint(row.source for row in rows)


def _reconcile(
    connection: sa.Connection, job_ids: Collection[int], rows: Sequence[Row]
) -> list[Row]:
    """Delete the failed rows that `rows` replace, and return those of `rows` that are new."""
    known = known_pieces(connection, job_ids, [row.source for row in rows])
    new, replaced = [], []
    for row in {row.identity: row for row in rows}.values():
        failed = row.status == Status.FAILED
        is_new = True
        for old in known.get((row.source, row.page), ()):
            same = old.digest == row.digest or bool(
                row.pixel_digest and old.pixel_digest == row.pixel_digest
            )
            if old.failure is None or (same and failed and old.failure == row.reason):
                is_new &= not same
            elif not failed or same or old.digest == NO_CONTENT:
                replaced.append(old.id)
        if is_new:
            new.append(row)
    if replaced:
        delete_pieces(connection, pieces.c.id.in_(replaced) & (pieces.c.status == Status.FAILED))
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
        entries.append((piece_id, item.kind, box, doubt, item.one_character))
        images.append((piece_id, *item.picture))
    columns = "piece_id", "kind", "box", "doubt", "one_character"
    insert_rows(
        connection, review_items, columns, entries, {"job_id": job.id, "priority": priority}
    )
    insert_rows(connection, piece_images, ("piece_id", *Picture._fields), images, {})
