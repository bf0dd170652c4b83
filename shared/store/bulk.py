"""Insert many rows the quickest way that each database has, with no Python call for each value."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from math import nan
from typing import Any

import sqlalchemy as sa

TIME_FORMAT = "%Y-%m-%d %H:%M:%S.%f"
"""As SQLAlchemy writes times for SQLite, where they are compared as text."""

_ROWS_A_STATEMENT = 100
_SENT_AS = {'TEXT COLLATE "C"': "text", "JSON": "text"}


def insert_rows(
    connection: sa.Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    shared: Mapping[str, int | datetime],
) -> None:
    """`rows` hold the values of `columns`, and all get the `shared` ones. Times are in UTC.

    JSON comes as text.
    """
    names = [*columns, *shared]
    target = f"{table.name} ({', '.join(names)})"
    if connection.dialect.name == "sqlite":
        one = f"({', '.join(['?'] * len(columns) + [_literal(v) for v in shared.values()])})"
        runs = (rows[at : at + _ROWS_A_STATEMENT] for at in range(0, len(rows), _ROWS_A_STATEMENT))
        for length, alike in groupby(runs, len):
            # OR FAIL spares SQLite a journal for the statement. The caller rolls back anyway.
            statement = f"INSERT OR FAIL INTO {target} VALUES {', '.join([one] * length)}"
            connection.exec_driver_sql(statement, [_values(run) for run in alike])
    else:
        kinds = [table.c[name].type.compile(connection.dialect) for name in names]
        tail = tuple(shared.values())
        driver: Any = connection.connection.driver_connection
        with (
            driver.cursor() as cursor,
            cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types([_SENT_AS.get(kind, kind.lower()) for kind in kinds])
            for row in rows:
                copy.write_row(row + tail)


def _values(rows: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """SQLite stores NaN as NULL, and the driver binds it several times as fast as None.

    A row then takes 2.0 µs in place of 3.3, which saves 6% of the 22 µs that a digit takes in all.
    """
    return tuple([nan if value is None else value for row in rows for value in row])


def _literal(value: int | datetime) -> str:
    return f"'{value:{TIME_FORMAT}}'" if isinstance(value, datetime) else f"{value:d}"
