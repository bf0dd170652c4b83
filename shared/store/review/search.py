"""Find pieces for a supervisor, the newest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.tables import pieces

_NEWEST = 10_000
"""So many rows are walked in order first. A common search fills its page among them."""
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

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        equal = {"bin": self.bin, "job_id": self.job, "reviewed_by": self.keyer}
        yield from (pieces.c[name] == value for name, value in equal.items() if value is not None)
        if self.status:
            yield pieces.c.status == self.status
        if self.code:
            yield sa.func.coalesce(pieces.c.code, pieces.c.guess).startswith(self.code)
        if self.since:
            yield pieces.c.updated_at >= self.since
        if self.until:
            yield pieces.c.created_at < self.until
        if self.since and self.until:
            yield (pieces.c.created_at >= self.since) | (pieces.c.updated_at < self.until)


def search_pieces(
    connection: sa.Connection, search: Search, limit: int, before: int | None = None
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The newest `limit` matches, of those with ids below `before` if it is given.

    An index for each field would slow bulk sorting, so a rare match is found by one quick scan.
    """
    query = _FOUND.where(*search.conditions())
    if search.file:
        query = query.where(_name_contains(connection, search.file))
    newest = connection.scalar(sa.select(sa.func.max(pieces.c.id))) or 0
    last = newest if before is None else min(newest, before - 1)
    recent = query.where(pieces.c.id.between(last - _NEWEST + 1, last))
    found = list(connection.execute(recent.order_by(pieces.c.id.desc()).limit(limit)))
    if len(found) < limit and last > _NEWEST:
        found += _scan(connection, query, last - _NEWEST, limit - len(found))
    return found


def _scan(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], last: int, limit: int
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    if connection.dialect.name == "postgresql":
        # Walking the primary key backwards takes several times as long as reading the table.
        off = (sa.func.set_config(name, "off", True) for name in ("enable_indexscan", "jit"))
        connection.execute(sa.select(*off))
    older = query.where(pieces.c.id <= last).order_by(pieces.c.id.desc())
    return connection.execute(older.limit(limit)).all()


def _name_contains(connection: sa.Connection, part: str) -> sa.ColumnElement[bool]:
    escaped = part.translate({ord(special): f"\\{special}" for special in "\\%_"})
    # SQLite's LIKE ignores case by itself, and far quicker than by lowering each name.
    like = pieces.c.source.like if connection.dialect.name == "sqlite" else pieces.c.source.ilike
    return like(f"%{escaped}%", escape="\\")
