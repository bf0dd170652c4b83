"""Count the pieces of each status by job, by tray or by local day."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared.feed_order import TOP_TRAY, tray_of
from postsort.shared.statuses import Status
from postsort.shared.store.review.audit import MISSORTED
from postsort.shared.store.review.review_queue import AUDIT, WAITING
from postsort.shared.store.tables import pieces, review_items

Conditions = Sequence[sa.ColumnElement[bool]]

_IDS_A_QUERY = 50_000
_BETWEEN_SOURCES = "\\x;"
r"""In a stored name, \x is always followed by two hexadecimal digits."""
_FIRST_PAGE = pieces.c.page == 1
_LATER = pieces.alias("later")
_LATER_PAGES = sa.select(_LATER.c.job_id, _LATER.c.source).where(_LATER.c.page > 1)
_COUNT_EACH_STATUS = [sa.func.count().filter(pieces.c.status == status) for status in Status]


class Audit(NamedTuple):
    job: int
    tray: str
    day: date
    missorted: bool


def count_by_job(connection: sa.Connection, chosen: Conditions) -> Counter[tuple[int, str]]:
    query = sa.select(pieces.c.job_id, pieces.c.status, sa.func.count()).where(*chosen)
    rows = connection.execute(query.group_by(pieces.c.status, pieces.c.job_id))
    return Counter({(job, status): count for job, status, count in rows})


def count_by_day(connection: sa.Connection, chosen: Conditions) -> Counter[tuple[date, str]]:
    """By the day on which a piece was first read, in this machine's time zone."""
    # The database does not know that zone, but no day begins in the middle of a minute.
    minute: sa.ColumnElement[str | datetime]
    if connection.dialect.name == "sqlite":
        minute = sa.func.substr(pieces.c.created_at, 1, len("2025-01-31 09:30"))
    else:
        minute = sa.func.date_trunc("minute", sa.func.timezone("UTC", pieces.c.created_at))
    query = sa.select(minute.label("minute"), *_COUNT_EACH_STATUS).where(*chosen)
    counts: Counter[tuple[date, str]] = Counter()
    for moment, *numbers in connection.execute(query.group_by("minute")):
        day = datetime.fromisoformat(str(moment)).replace(tzinfo=UTC).astimezone().date()
        for status, count in zip(Status, numbers, strict=True):
            counts[day, status] += count
    return +counts


def count_by_tray(
    connection: sa.Connection, chosen: Conditions
) -> Counter[tuple[tuple[int, str], str]]:
    """By job and tray."""
    counts: Counter[tuple[tuple[int, str], str]] = Counter()
    for job, status, sources in _first_pages(connection, chosen):
        folders = Counter(map(itemgetter(0), map(str.rpartition, sources, repeat("/"))))
        for folder, count in folders.items():
            counts[(job, folder or TOP_TRAY), status] += count
    # A file of many pages is a tray of its own, so its first page leaves its folder's count.
    for job, source, status, count, first_pages in _files_of_many_pages(connection, chosen):
        counts[(job, tray_of(source, many_pages=True)), status] += count
        counts[(job, tray_of(source, many_pages=False)), status] -= first_pages
    return +counts


def finished_audits(connection: sa.Connection, chosen: Conditions) -> Iterator[Audit]:
    """People key each of these, so they are few enough to be counted one by one."""
    done = sa.select(review_items.c.piece_id).where(review_items.c.kind == AUDIT, ~WAITING)
    has_later_pages = _LATER_PAGES.where(_same_file(_LATER)).exists()
    query = sa.select(
        pieces.c.job_id, pieces.c.source, pieces.c.created_at, has_later_pages, MISSORTED
    )
    rows = connection.execute(query.where(pieces.c.id.in_(done), *chosen))
    for job, source, read_at, many_pages, missorted in rows:
        yield Audit(job, tray_of(source, many_pages), read_at.astimezone().date(), bool(missorted))


def _same_file(other: sa.FromClause) -> sa.ColumnElement[bool]:
    return (pieces.c.job_id == other.c.job_id) & (pieces.c.source == other.c.source)


def _first_pages(
    connection: sa.Connection, chosen: Conditions
) -> Iterator[tuple[int, str, list[str]]]:
    """Sources by job and status. SQLite takes twice as long to group them by folder itself."""
    ends = [sa.select(end(pieces.c.id)).where(*chosen) for end in (sa.func.min, sa.func.max)]
    low, high = (connection.scalar(query) or 0 for query in ends)
    sources = sa.func.aggregate_strings(pieces.c.source, _BETWEEN_SOURCES)
    query = sa.select(pieces.c.job_id, pieces.c.status, sources).where(_FIRST_PAGE, *chosen)
    query = query.group_by(pieces.c.status, pieces.c.job_id)
    for start in range(low, high + 1, _IDS_A_QUERY):
        some = query.where(pieces.c.id.between(start, start + _IDS_A_QUERY - 1))
        for job, status, joined in connection.execute(some):
            yield job, status, joined.split(_BETWEEN_SOURCES)


def _files_of_many_pages(connection: sa.Connection, chosen: Conditions) -> Iterable[Sequence[Any]]:
    """By job, source and status: how many pieces there are, and how many are on page 1."""
    files = _LATER_PAGES.distinct().subquery()
    groups = pieces.c["job_id", "source", "status"]
    query = sa.select(*groups, sa.func.count(), sa.func.count().filter(_FIRST_PAGE))
    query = query.join_from(files, pieces, _same_file(files)).where(*chosen)
    return connection.execute(query.group_by(*groups))
