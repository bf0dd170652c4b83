"""Several queries that must agree while workers go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from postsort.shared.store.database import Database


@contextmanager
def snapshot(database: Database) -> Iterator[sa.Connection]:
    """A connection that sees the database as of its first query, and blocks no writer."""
    with database.read() as connection:
        if database.file:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
