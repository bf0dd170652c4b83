"""Failed rows. One is open while its file may yet be mended, and then its row is replaced.

It is closed, and stays for good, once another letter has taken the file's name.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.piece_writes import delete_pieces, update_pieces
from postsort.shared.store.tables import pieces
from postsort.shared.traces import NOTHING_SEEN

IS_OPEN = (pieces.c.status == Status.FAILED) & pieces.c.trace.is_not(None)


class OpenFailure(NamedTuple):
    id: int
    page: int
    digest: int
    trace: str


def open_failures(
    connection: sa.Connection, job_ids: Collection[int]
) -> dict[str, list[OpenFailure]]:
    """The open failures of these jobs, by source."""
    found = defaultdict(list)
    query = failed_sources(job_ids).add_columns(*pieces.c[OpenFailure._fields])
    for source, *failure in connection.execute(query):
        found[source].append(OpenFailure(*failure))
    return dict(found)


def close_failure(connection: sa.Connection, piece_id: int) -> None:
    """Its digest is given up, since the next letter under this name may fail in the same way."""
    detail = pieces.c.detail + "; another file has since taken its name"
    chosen = (pieces.c.id == piece_id) & IS_OPEN
    update_pieces(connection, chosen, trace=None, digest=-piece_id, detail=detail)


def expect_replacement(connection: sa.Connection, piece_id: int) -> None:
    """Let the next row of the same page replace this one, in the transaction that adds it."""
    update_pieces(connection, (pieces.c.id == piece_id) & IS_OPEN, trace=NOTHING_SEEN)


def failed_sources(job_ids: Collection[int]) -> sa.Select[str]:
    return sa.select(pieces.c.source).where(pieces.c.job_id.in_(job_ids), IS_OPEN)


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


def forget_failures(
    connection: sa.Connection, job_ids: Collection[int], sources: Collection[str], past: int = 0
) -> None:
    """Drop failed rows that no page will replace: a subfolder's, or those `past` a file's end."""
    failed = IS_OPEN & pieces.c.source.in_(sources) & (pieces.c.page > past)
    delete_pieces(connection, pieces.c.job_id.in_(job_ids) & failed)
