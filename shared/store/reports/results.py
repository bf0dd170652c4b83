"""Query the rows of `results`, by job and then in feed order.

The view has no column for that order, so these queries go to the tables behind it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from postsort.shared.exports.tables import Kind, Table
from postsort.shared.names import stored_name
from postsort.shared.store.clock import Moment
from postsort.shared.store.reports.periods import Period
from postsort.shared.store.tables import RESULTS, pieces

ROWS_A_CHUNK = 2000
IN_FEED_ORDER = pieces.c["job_id", "feed_key", "source", "page", "id"]
"""As `feed_order` sorts. Of the contents that one source and page have had, the first is first."""

_AT_A_GLANCE = (
    *("id", "job", "source", "page", "status", "code", "bin"),
    *("guess", "margin", "reason", "detail"),
)


@dataclass(frozen=True, kw_only=True)
class Filter:
    """The rows that match every field that is set, and any one of a field's values."""

    jobs: Sequence[int] = ()
    statuses: Sequence[str] = ()
    codes: Sequence[str] = ()
    bins: Sequence[str] = ()
    sources: Sequence[str] = ()
    """Literal prefixes."""
    max_margin: float | None = None
    since: datetime | None = None
    until: datetime | None = None
    """`updated_at` is from `since` to before `until`."""

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        """On the table `pieces`."""
        for name, values in {
            "job_id": self.jobs,
            "status": self.statuses,
            "code": self.codes,
            "bin": [name.encode(errors="replace").decode() for name in self.bins],
        }.items():
            if values:
                yield pieces.c[name].in_(values)
        if prefixes := [stored_name(source) for source in self.sources]:
            # Not LIKE, which reads % and _ as wildcards, and ignores case on SQLite.
            yield sa.or_(*(sa.func.substr(pieces.c.source, 1, len(p)) == p for p in prefixes))
        if self.max_margin is not None:
            yield pieces.c.margin <= self.max_margin
        yield from Period(self.since, self.until).holds(pieces.c.updated_at)


def count_results(connection: sa.Connection, wanted: Filter) -> int:
    query = sa.select(sa.func.count()).select_from(pieces).where(*wanted.conditions())
    return connection.execute(query).scalar_one()


@contextmanager
def all_results(connection: sa.Connection, wanted: Filter) -> Iterator[Table]:
    """Every row that matches, fetched as it is written. Give it a `snapshot`."""
    columns = list(RESULTS.selected_columns)
    query = RESULTS.with_only_columns(*(as_exported(c, connection.dialect.name) for c in columns))
    query = query.where(*wanted.conditions()).order_by(*IN_FEED_ORDER)
    with connection.execute(query.execution_options(yield_per=ROWS_A_CHUNK)) as rows:
        chunks = rows.partitions(ROWS_A_CHUNK)
        yield Table("results", _kinds(columns), chunks, lambda: count_results(connection, wanted))


def latest_results(connection: sa.Connection, wanted: Filter, limit: int) -> Table:
    """The newest rows that match, with the columns that fit a terminal."""
    columns = [RESULTS.selected_columns[name] for name in _AT_A_GLANCE]
    newest = sa.select(pieces.c.id).where(*wanted.conditions()).order_by(pieces.c.id.desc())
    ids = connection.scalars(newest.limit(limit)).all()
    query = RESULTS.with_only_columns(*columns).where(pieces.c.id.in_(ids))
    rows = connection.execute(query.order_by(*IN_FEED_ORDER)).all()
    return Table("results", _kinds(columns), [rows] if rows else [], rows.__len__)


def as_exported(column: sa.ColumnElement[Any], dialect: str) -> sa.ColumnElement[Any]:
    """The database writes times as text far faster than Python parses and formats them."""
    if _kind(column.type) != "time":
        return column
    if dialect == "sqlite":
        return sa.func.replace(column, " ", "T", type_=sa.Text) + "Z"
    return sa.func.to_char(sa.func.timezone("UTC", column), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')


def _kinds(columns: Sequence[Any]) -> dict[str, Kind]:
    return {column.name: _kind(column.type) for column in columns}


def _kind(column_type: sa.types.TypeEngine[Any]) -> Kind:
    if isinstance(column_type, Moment):
        return "time"
    return "text" if isinstance(column_type, sa.String) else "number"
