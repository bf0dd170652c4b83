"""Transactions that are tried again while the database is away, locked or full."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.outages import patiently
from postsort.shared.store.database import Database


@dataclass(frozen=True)
class PatientStore:
    database: Database
    patience: float
    """How many seconds an outage is waited out."""

    def read[T](self, query: Callable[[sa.Connection], T]) -> T:
        def attempt() -> T:
            with self.database.read() as connection:
                return query(connection)

        return patiently(attempt, self.patience)

    def write[T](self, change: Callable[[sa.Connection], T], exclusive: bool = False) -> T:
        """`change` may run twice, since a commit can succeed and its answer be lost."""

        def attempt() -> T:
            with self.database.write(exclusive) as connection:
                return change(connection)

        return patiently(attempt, self.patience)
