"""Time as the database tells it, in UTC. Machines' own clocks differ, so leases never use them."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_CLOCK_SLACK_SECONDS = 2.0
"""A clock that is set back by less than this ends no lease."""


class Moment(sa.TypeDecorator[datetime]):
    """A time that is stored in UTC and comes back with its zone. A naive one is taken as UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def time_as_text(moment: datetime) -> str:
    """For JSON, in the form that the rows of `results` have."""
    return f"{_in_utc(moment):%Y-%m-%dT%H:%M:%S.%fZ}"


class _Now(FunctionElement[datetime]):
    type = Moment()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _now_on_sqlite(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    # Padded to microseconds, as SQLAlchemy writes times, so that the two compare as text.
    return f"strftime('%Y-%m-%d %H:%M:%f000', 'now', ({seconds}) || ' seconds')"


@compiles(_Now, "postgresql")
def _now_on_postgres(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    return f"(statement_timestamp() + ({seconds}) * interval '1 second')"


def now(seconds_ahead: float = 0.0) -> sa.ColumnElement[datetime]:
    """The database's present time, or that many seconds from it, as an SQL expression."""
    return _Now(sa.literal(float(seconds_ahead)))


def read_clock(connection: sa.Connection) -> datetime:
    return connection.execute(sa.select(now())).scalar_one()


def lease_holds(until: sa.Column[Any], seconds: sa.Column[Any]) -> sa.ColumnElement[bool]:
    """Whether a lease that was given for so many `seconds` is in force; never null.

    One that ends further ahead than its length was given before the clock was set back. It counts
    as run out, or a dead holder would keep it until the clock had caught up.
    """
    too_far = until > _Now(seconds + _CLOCK_SLACK_SECONDS)
    return sa.func.coalesce(until > now(), sa.false()) & ~sa.func.coalesce(too_far, sa.false())
