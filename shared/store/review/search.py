"""Find pieces for a supervisor, the newest first."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from string import ascii_uppercase
from typing import Any

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.tables import pieces

_NEWEST = 10_000
"""So many rows are walked in order first. A common search fills its page among them."""
_AS_PATTERN = str.maketrans(
    {special: f"\\{special}" for special in "\\%_"}
    | {letter: letter.lower() for letter in ascii_uppercase}
)
_FOUND = sa.select(
    *pieces.c["id", "job_id", "source", "page", "status", "code", "guess", "bin"],
    *pieces.c["reviewed_by", "updated_at"],
)


@dataclass(frozen=True)
class Search:
    """The pieces that match every field that is set."""

    code: str | None = None
    """The first digits of the code, or of the guess where there is no code."""
    bin: str | None = None
    file: str | None = None
    """Any part of the file's path under its job. A to Z match in either case."""
    job: int | None = None
    status: Status | None = None
    keyer: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """A piece matches if it was read, or last changed, from `since` to before `until`."""


def search_pieces(
    connection: sa.Connection, search: Search, limit: int, before: int | None = None
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The newest `limit` matches, of those with ids below `before` if it is given.

    An index for each field would slow bulk sorting, so a rare match is found by one quick scan.
    """
    on_sqlite = connection.dialect.name == "sqlite"
    matches = sa.select(pieces.c.id).where(*_conditions(search, on_sqlite))
    matches = matches.order_by(pieces.c.id.desc())
    newest = connection.scalar(sa.select(sa.func.max(pieces.c.id))) or 0
    last = newest if before is None else min(newest, before - 1)
    recent = matches.where(pieces.c.id.between(last - _NEWEST + 1, last))
    ids = list(connection.scalars(recent.limit(limit)))
    if len(ids) < limit and last > _NEWEST:
        older = matches.where(pieces.c.id <= last - _NEWEST).limit(limit - len(ids))
        with nullcontext() if on_sqlite else _reading_the_table(connection):
            ids += connection.scalars(older)
    return connection.execute(_FOUND.where(pieces.c.id.in_(ids)).order_by(pieces.c.id.desc())).all()


@contextmanager
def _reading_the_table(connection: sa.Connection) -> Iterator[None]:
    """Postgres would walk the primary key backwards, which takes longer than reading the table."""
    connection.exec_driver_sql("SET LOCAL enable_indexscan = off")
    connection.exec_driver_sql("SET LOCAL jit = off")
    yield
    connection.exec_driver_sql("SET LOCAL enable_indexscan TO DEFAULT")


def _conditions(search: Search, on_sqlite: bool) -> Iterator[sa.ColumnElement[bool]]:
    def column(name: str) -> sa.ColumnElement[Any]:
        # A plus keeps SQLite from sorting a whole job by way of an index, and from trying each
        # time as a number.
        plain = pieces.c[name]
        return sa.literal_column(f"+{name}", plain.type) if on_sqlite else plain

    equal: dict[str, object] = {"job_id": search.job, "status": search.status}
    equal |= {"bin": search.bin, "reviewed_by": search.keyer}
    yield from (column(name) == value for name, value in equal.items() if value is not None)
    if search.code:
        yield sa.func.coalesce(pieces.c.code, pieces.c.guess).like(f"{search.code}%")
    if search.until:
        yield column("created_at") < search.until
    if search.since:
        yield column("updated_at") >= search.since
    if search.since and search.until:
        yield (column("created_at") >= search.since) | (column("updated_at") < search.until)
    if search.file and on_sqlite:
        yield _contains(pieces.c.source, search.file)  # Its LIKE ignores case by itself.
    elif search.file:
        # Lowering each name doubles the time, so a part without letters weeds most out first.
        if caseless := max(re.split("[A-Za-z]+", search.file), key=len):
            yield _contains(pieces.c.source, caseless)
        yield _contains(sa.func.lower(pieces.c.source), search.file)


def _contains(name: sa.ColumnElement[str], part: str) -> sa.ColumnElement[bool]:
    return name.like(f"%{part.translate(_AS_PATTERN)}%", escape="\\")
