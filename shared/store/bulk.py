"""Insert many rows the quickest way that each database has, with no work per row in Python."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from postsort.shared.store.clock import read_clock


def insert_rows(
    connection: sa.Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    shared: Mapping[str, int],
    timed: Sequence[str],
) -> None:
    """`rows` give `columns`; all get the `shared` values, and the present time in `timed`."""
    if not rows:
        return
    names = ", ".join((*columns, *shared, *timed))
    moment = read_clock(connection)
    if connection.dialect.name == "sqlite":
        values = ["?"] * len(columns) + [f"{value:d}" for value in shared.values()]
        values += [f"'{moment:%Y-%m-%d %H:%M:%S.%f}'"] * len(timed)
        statement = f"INSERT INTO {table.name} ({names}) VALUES ({', '.join(values)})"
        connection.exec_driver_sql(statement, list(rows))
    else:
        tail: tuple[int | datetime, ...] = (*shared.values(), *[moment] * len(timed))
        kinds = [table.c[name].type.compile(connection.dialect) for name in names.split(", ")]
        driver: Any = connection.connection.driver_connection
        statement = f"COPY {table.name} ({names}) FROM STDIN (FORMAT BINARY)"
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types([kind.partition(" COLLATE")[0].lower() for kind in kinds])
            for row in rows:
                copy.write_row(row + tail)
