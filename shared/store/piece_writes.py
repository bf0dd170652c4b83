"""Every write to the table `pieces` goes through this module, which tells the change feed of it."""

from collections.abc import Sequence
from datetime import datetime
from operator import add
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared.feed_order import feed_keys
from postsort.shared.statuses import Status
from postsort.shared.store import change_log
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.change_log import Change
from postsort.shared.store.clock import read_clock
from postsort.shared.store.tables import pieces

_ID_LOCK = int.from_bytes(b"ids")
_ARRAY_OF: dict[type, Any] = {int: sa.BigInteger, float: sa.Double, str: sa.Text}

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
    """The rows get consecutive ids."""
    if not rows:
        return
    moment = read_clock(connection)
    shared: dict[str, int | datetime] = {
        "job_id": job_id,
        "created_at": moment,
        "updated_at": moment,
    }
    columns, keys = (*Row._fields, "feed_key"), feed_keys([row.source for row in rows])
    if connection.dialect.name == "sqlite":
        insert_rows(
            connection, pieces, columns, list(map(add, rows, zip(keys), strict=True)), shared
        )
        last = connection.exec_driver_sql("SELECT last_insert_rowid()").scalar_one()
    else:
        last = _reserve_ids(connection, len(rows))
        ids = range(last - len(rows) + 1, last + 1)
        numbered = list(map(add, rows, zip(keys, ids, strict=True), strict=True))
        insert_rows(connection, pieces, (*columns, "id"), numbered, shared)
    change_log.note_run(connection, Change.CHANGED, last - len(rows) + 1, last, moment)


def update_pieces(
    connection: sa.Connection, chosen: sa.ColumnElement[bool], **values: object
) -> None:
    """Set columns of the rows that `chosen` names, and mark those rows as updated now."""
    moment = read_clock(connection)
    update = pieces.update().where(chosen).values(**values, updated_at=moment)
    ids = connection.scalars(update.returning(pieces.c.id))
    change_log.note_ids(connection, Change.CHANGED, ids, moment)


def update_each_piece(
    connection: sa.Connection,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    guard: sa.ColumnElement[bool] | None = None,
) -> list[int]:
    """Each of `rows` is an id and its values of `columns`. Returns the ids that met `guard`."""
    query = sa.select(pieces.c.id).where(pieces.c.id.in_([row[0] for row in rows]))
    query = query.where(sa.true() if guard is None else guard).order_by(pieces.c.id)
    ids = list(connection.scalars(query.with_for_update(key_share=True)))
    if ids:
        moment, met = read_clock(connection), set(ids)
        _update_rows(connection, columns, [row for row in rows if row[0] in met], moment)
        change_log.note_ids(connection, Change.CHANGED, ids, moment)
    return ids


def announce_pieces(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    """Tell the change feed of rows of `results` that changed through another table, as `jobs`."""
    change_log.note_matching(connection, chosen)


def delete_pieces(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    """Delete rows with their review items, images and decisions. Returns how many."""
    ids = list(connection.scalars(pieces.delete().where(chosen).returning(pieces.c.id)))
    change_log.note_ids(connection, Change.DELETED, ids)
    return len(ids)


def _update_rows(
    connection: sa.Connection,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    moment: datetime,
) -> None:
    update = pieces.update().values(updated_at=moment)
    if connection.dialect.name == "sqlite":
        values = [dict(zip(("piece", *columns), row, strict=True)) for row in rows]
        connection.execute(update.where(pieces.c.id == sa.bindparam("piece")), values)
        return
    # One statement with an array for each column is several times as fast as one for each row.
    names = "id", *columns
    arrays = [
        _array(cells, pieces.c[name].type.python_type)
        for name, cells in zip(names, zip(*rows, strict=True), strict=True)
    ]
    new = sa.func.unnest(*arrays).table_valued(*names).render_derived("new")
    # The range keeps Postgres from reading the whole table to find these rows.
    near = pieces.c.id.between(min(row[0] for row in rows), max(row[0] for row in rows))
    update = update.where(pieces.c.id == new.c.id, near)
    connection.execute(update.values({name: new.c[name] for name in columns}))


def _array(cells: Sequence[Any], kind: type) -> sa.BindParameter[Any]:
    """The driver refuses a list of mixed types, such as a `Status` beside a plain string."""
    values = [None if cell is None else kind(cell) for cell in cells]
    return sa.literal(values, sa.ARRAY(_ARRAY_OF[kind]))


def _reserve_ids(connection: sa.Connection, count: int) -> int:
    """The last of `count` consecutive ids on Postgres. Workers would otherwise draw in turns."""
    driver: Any = connection.connection.driver_connection
    # Going back to the savepoint frees the lock at once, and leaves the ids drawn.
    with driver.cursor() as cursor:
        cursor.execute(
            f"SAVEPOINT ids; SELECT pg_advisory_xact_lock({_ID_LOCK}); "
            f"SELECT max(nextval('pieces_id_seq')) FROM generate_series(1, {count:d}); "
            "ROLLBACK TO ids; RELEASE ids"
        )
        cursor.nextset()
        cursor.nextset()
        return int(cursor.fetchone()[0])
