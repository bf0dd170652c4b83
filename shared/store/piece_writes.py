"""Every write to the table `pieces` goes through this module, so it sees each change of a row."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.clock import now, read_clock
from postsort.shared.store.tables import pieces

Identity = tuple[str, int, int]
"""Source, page and digest. A job has one row for each."""


class Row(NamedTuple):
    """The columns of `pieces` that sorting fills."""

    source: str
    page: int
    digest: int
    status: Status
    reason: str | None = None
    detail: str | None = None
    pixel_digest: int | None = None
    code: str | None = None
    bin: str | None = None
    guess: str | None = None
    runner_up: str | None = None
    residual: float | None = None
    margin: float | None = None
    found_by: str | None = None
    trace: str | None = None

    @property
    def identity(self) -> Identity:
        return self.source, self.page, self.digest


def insert_pieces(connection: sa.Connection, job_id: int, rows: Sequence[Row]) -> None:
    moment = read_clock(connection)
    shared = {"created_at": moment, "updated_at": moment}
    insert_rows(connection, pieces, Row._fields, rows, {"job_id": job_id, **shared})


def update_pieces(
    connection: sa.Connection, chosen: sa.ColumnElement[bool], **values: object
) -> None:
    """Set columns of the rows that `chosen` names, and mark those rows as updated now."""
    connection.execute(pieces.update().where(chosen).values(**values, updated_at=now()))


def delete_pieces(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    """Delete rows with their review items, images and decisions. Returns how many."""
    return connection.execute(pieces.delete().where(chosen)).rowcount
