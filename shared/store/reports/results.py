"""Query the `results` view."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.exports.tables import Kind, Table
from postsort.shared.names import stored_name
from postsort.shared.store.clock import Moment
from postsort.shared.store.tables import results

_ROWS_A_CHUNK = 2000
_AT_A_GLANCE = (
    *("id", "job", "source", "page", "status", "code", "bin"),
    *("guess", "margin", "reason", "detail"),
)
_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Filter:
    """The rows that match every field that is set."""

    job: int | None = None
    statuses: tuple[str, ...] = ()
    code: str | None = None
    bin: str | None = None
    source: str | None = None
    """A literal prefix."""
    max_margin: float | None = None
    since: datetime | None = None

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        if self.job is not None:
            yield results.c.job == self.job
        if self.statuses:
            yield results.c.status.in_(self.statuses)
        if self.code is not None:
            yield results.c.code == self.code
        if self.bin is not None:
            yield results.c.bin == self.bin.encode(errors="replace").decode()
        if self.source:
            # Not LIKE, which reads % and _ as wildcards, and ignores case on SQLite.
            prefix = stored_name(self.source)
            yield sa.func.substr(results.c.source, 1, len(prefix)) == prefix
        if self.max_margin is not None:
            yield results.c.margin <= self.max_margin
        if self.since is not None:
            yield results.c.updated_at >= self.since


def parse_since(text: str) -> datetime:
    """A date or time, in UTC unless it names a zone, or an age such as 2h."""
    try:
        if age := _AGE.fullmatch(text.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            "--since takes a date (2025-01-31), a time in UTC (2025-01-31T09:30) or an age "
            f"(30m, 2h, 7d), not {text!r}."
        ) from None


def count_results(connection: sa.Connection, wanted: Filter) -> int:
    query = sa.select(sa.func.count()).select_from(results).where(*wanted.conditions())
    return connection.execute(query).scalar_one()


@contextmanager
def all_results(connection: sa.Connection, wanted: Filter) -> Iterator[Table]:
    """Every row that matches, oldest first, fetched as it is written. Give it a `snapshot`."""
    columns = [_as_exported(column, connection.dialect.name) for column in results.c]
    query = sa.select(*columns).where(*wanted.conditions()).order_by(results.c.id)
    kinds = _kinds(list(results.c))
    with connection.execute(query.execution_options(yield_per=_ROWS_A_CHUNK)) as rows:
        chunks = rows.partitions(_ROWS_A_CHUNK)
        yield Table("results", kinds, chunks, lambda: count_results(connection, wanted))


def latest_results(connection: sa.Connection, wanted: Filter, limit: int) -> Table:
    """The newest rows that match, oldest first, with the columns that fit a terminal."""
    columns = [results.c[name] for name in _AT_A_GLANCE]
    query = sa.select(*columns).where(*wanted.conditions()).order_by(results.c.id.desc())
    rows = connection.execute(query.limit(limit)).all()[::-1]
    return Table("results", _kinds(columns), [rows] if rows else [], rows.__len__)


def _kinds(columns: Sequence[sa.ColumnClause[Any]]) -> dict[str, Kind]:
    return {column.name: _kind(column.type) for column in columns}


def _kind(column_type: sa.types.TypeEngine[Any]) -> Kind:
    if isinstance(column_type, Moment):
        return "time"
    return "text" if isinstance(column_type, sa.String) else "number"


def _as_exported(column: sa.ColumnClause[Any], dialect: str) -> sa.ColumnElement[Any]:
    """The database writes times as text far faster than Python parses and formats them."""
    if _kind(column.type) != "time":
        return column
    if dialect == "sqlite":
        return sa.func.replace(column, " ", "T", type_=sa.Text) + "Z"
    return sa.func.to_char(sa.func.timezone("UTC", column), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
