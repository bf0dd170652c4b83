"""Count the pieces of each status by job, by tray or by local day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import filterfalse, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared.feed_order import TOP_TRAY, tray_of
from postsort.shared.statuses import Status
from postsort.shared.store.reports.periods import Period
from postsort.shared.store.review.audit import MISSORTED
from postsort.shared.store.review.review_queue import AUDIT, WAITING
from postsort.shared.store.tables import pieces, review_items

_IDS_A_QUERY = 50_000
_BETWEEN_SOURCES = "\\x;"
r"""In a stored name, \x is always followed by two hexadecimal digits."""
_COUNT_EACH_STATUS = [sa.func.count().filter(pieces.c.status == status) for status in Status]


class Chosen(NamedTuple):
    """The pieces of these jobs, or of all if none is named, that were first read in the period."""

    jobs: Sequence[int]
    period: Period

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        yield from self.period.holds(pieces.c.created_at)
        if self.jobs:
            # With the statuses named, the index of the statuses finds the jobs' rows.
            yield pieces.c.job_id.in_(self.jobs) & pieces.c.status.in_(Status)


class Audit(NamedTuple):
    job: int
    tray: str
    day: date
    missorted: bool


def count_by_job(connection: sa.Connection, chosen: Chosen) -> Counter[tuple[int, str]]:
    query = sa.select(pieces.c.job_id, pieces.c.status, sa.func.count()).where(*chosen.conditions())
    rows = connection.execute(query.group_by(pieces.c.status, pieces.c.job_id))
    return Counter({(job, status): count for job, status, count in rows})


def count_by_day(connection: sa.Connection, chosen: Chosen) -> Counter[tuple[date, str]]:
    """By the day on which a piece was first read, in this machine's time zone."""
    # The database does not know that zone, but no day begins in the middle of a minute.
    minute: sa.ColumnElement[str | datetime]
    if connection.dialect.name == "sqlite":
        minute = sa.func.substr(pieces.c.created_at, 1, len("2025-01-31 09:30"))
    else:
        minute = sa.func.date_trunc("minute", sa.func.timezone("UTC", pieces.c.created_at))
    query = sa.select(minute.label("minute"), *_COUNT_EACH_STATUS).where(*chosen.conditions())
    counts: Counter[tuple[date, str]] = Counter()
    for moment, *numbers in connection.execute(query.group_by("minute")):
        day = datetime.fromisoformat(str(moment)).replace(tzinfo=UTC).astimezone().date()
        for status, count in zip(Status, numbers, strict=True):
            counts[day, status] += count
    return +counts


def count_by_tray(
    connection: sa.Connection, chosen: Chosen
) -> Counter[tuple[tuple[int, str], str]]:
    """By job and tray."""
    counts: Counter[tuple[tuple[int, str], str]] = Counter()
    many_pages: defaultdict[int, set[str]] = defaultdict(set)
    for job, source, status, count in _later_pages(connection, chosen):
        many_pages[job].add(source)
        counts[(job, source), status] += count
    for job, status, sources in _first_pages(connection, chosen):
        # This is `tray_of`, with the loop over the folders' many files kept in C.
        is_tray = many_pages[job].__contains__
        trays = Counter(filter(is_tray, sources))
        paths = map(str.rpartition, filterfalse(is_tray, sources), repeat("/"))
        trays.update(map(itemgetter(0), paths))
        for tray, count in trays.items():
            counts[(job, tray or TOP_TRAY), status] += count
    return +counts


def finished_audits(connection: sa.Connection, chosen: Chosen) -> Iterator[Audit]:
    """People key each of these, so they are few enough to be counted one by one."""
    done = sa.select(review_items.c.piece_id).where(review_items.c.kind == AUDIT, ~WAITING)
    other = pieces.alias()
    has_later_pages = sa.exists().where(
        other.c.job_id == pieces.c.job_id, other.c.source == pieces.c.source, other.c.page > 1
    )
    query = sa.select(
        pieces.c.job_id, pieces.c.source, pieces.c.created_at, has_later_pages, MISSORTED
    )
    rows = connection.execute(query.where(pieces.c.id.in_(done), *chosen.conditions()))
    for job, source, read_at, many_pages, missorted in rows:
        yield Audit(job, tray_of(source, many_pages), read_at.astimezone().date(), bool(missorted))


def _first_pages(connection: sa.Connection, chosen: Chosen) -> Iterator[tuple[int, str, list[str]]]:
    """Sources by job and status. SQLite takes twice as long to group them by folder itself."""
    ends = [
        sa.select(end(pieces.c.id)).where(*chosen.conditions())
        for end in (sa.func.min, sa.func.max)
    ]
    low, high = (connection.scalar(query) or 0 for query in ends)
    sources = sa.func.aggregate_strings(pieces.c.source, _BETWEEN_SOURCES)
    query = sa.select(pieces.c.job_id, pieces.c.status, sources).where(pieces.c.page == 1)
    query = query.where(*chosen.conditions()).group_by(pieces.c.status, pieces.c.job_id)
    for start in range(low, high + 1, _IDS_A_QUERY):
        some = query.where(pieces.c.id.between(start, start + _IDS_A_QUERY - 1))
        for job, status, joined in connection.execute(some):
            yield job, status, joined.split(_BETWEEN_SOURCES)


def _later_pages(connection: sa.Connection, chosen: Chosen) -> Iterable[Sequence[Any]]:
    """Counts by job, source and status. A file is listed even if none of them is in the period."""
    in_period = sa.and_(sa.true(), *chosen.period.holds(pieces.c.created_at))
    groups = pieces.c["job_id", "source", "status"]
    query = sa.select(*groups, sa.func.count().filter(in_period)).where(pieces.c.page > 1)
    query = query.where(pieces.c.job_id.in_(chosen.jobs) if chosen.jobs else sa.true())
    return connection.execute(query.group_by(*groups))
