"""The change feed: what became of the rows of `results`, in the order of the commits.

change_log.py says how the changes are numbered. An event holds its piece as it is now, so the log
keeps no copy of a row, and a change that a later one has overtaken is left out.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.errors import PostsortError
from postsort.shared.outages import patiently
from postsort.shared.store.change_log import Change, newest_seq
from postsort.shared.store.database import Database
from postsort.shared.store.reports.results import as_exported
from postsort.shared.store.snapshots import snapshot
from postsort.shared.store.tables import changes, results

PAGE_EVENTS = 2000
LARGEST_SEQ = 2**53 - 1
_POLL_SECONDS = 0.1

Event = dict[str, Any]
"""`seq`, `kind` and `id`, and for `changed` the other columns of `results`, ready for JSON."""


class UnknownSeq(PostsortError):
    """This database never gave out the seq, or has been restored since."""

    def __init__(self, seq: int) -> None:
        super().__init__(
            f"The change feed has no seq {seq}: the database was restored or replaced since then, "
            "or the number did not come from its events. Discard your copy of the rows, and start "
            "again after 0."
        )


@dataclass(frozen=True)
class EventPage:
    events: list[Event]
    after: int
    """What to ask for next. It is the last event's seq or higher, and never goes back."""
    more: bool
    """False if nothing had happened beyond this page."""


class _Entry(NamedTuple):
    """One piece of one run in the log."""

    seq: int
    kind: str
    id: int
    updated_at: str | None


def read_events(database: Database, after: int = 0, limit: int = PAGE_EVENTS) -> EventPage:
    """Up to `limit` events after a seq; 0 is before the first. Only the last page can be empty."""
    with snapshot(database) as connection:
        _check_seq(connection, after)
        newest = newest_seq(connection)
        events: list[Event] = []
        size = min(limit, PAGE_EVENTS)
        while len(events) < limit and after < newest:
            entries = _entries_after(connection, after, size)
            events += _events_of(connection, entries)
            after, size = entries[-1].seq, min(2 * size, PAGE_EVENTS)
    if len(events) > limit:
        return EventPage(events[:limit], events[limit - 1]["seq"], more=True)
    return EventPage(events, after, more=after < newest)


def stream_events(database: Database, after: int, follow: bool) -> Iterator[list[Event]]:
    """Page after page up to the present. To `follow` is to go on for ever, through any outage."""
    patience = math.inf if follow else settings.PATIENCE_SECONDS.number()
    while True:
        page = patiently(partial(read_events, database, after), patience)
        after = page.after
        if page.events:
            yield page.events
        if not page.more:
            if not follow:
                return
            time.sleep(_POLL_SECONDS)


def _runs_from(seq: int) -> sa.Select[Any]:
    runs = sa.select(*changes.c["last_seq", "kind", "first_id", "last_id"])
    return runs.where(changes.c.last_seq >= seq).order_by(changes.c.last_seq)


def _check_seq(connection: sa.Connection, seq: int) -> None:
    if seq:
        run = (
            connection.execute(_runs_from(seq).limit(1)).first() if 0 < seq <= LARGEST_SEQ else None
        )
        if run is None or seq < run.last_seq - (run.last_id - run.first_id):
            raise UnknownSeq(seq)


def _entries_after(connection: sa.Connection, after: int, size: int) -> list[_Entry]:
    """The next `size` entries, or all that there are."""
    moment = as_exported(changes.c.updated_at, connection.dialect.name)
    entries: list[_Entry] = []
    # A run may hold one piece or thousands, so more are fetched only as they prove to be short.
    wanted = 8
    while runs := connection.execute(_runs_from(after + 1).add_columns(moment).limit(wanted)).all():
        for last_seq, kind, first_id, last_id, updated_at in runs:
            offset = last_seq - last_id
            ids = range(max(first_id, after + 1 - offset), last_id + 1)
            room = size - len(entries)
            entries += [_Entry(n + offset, kind, n, updated_at) for n in ids[:room]]
            if len(ids) >= room:
                return entries
        after, wanted = entries[-1].seq, 4 * wanted
    return entries


def _events_of(connection: sa.Connection, entries: Sequence[_Entry]) -> Iterator[Event]:
    rows = rows_by_id(connection, {entry.id for entry in entries if entry.kind == Change.CHANGED})
    for seq, kind, piece_id, updated_at in entries:
        if kind == Change.DELETED:
            yield {"seq": seq, "kind": kind, "id": piece_id}
        elif (row := rows.get(piece_id)) and not (updated_at and row["updated_at"] > updated_at):
            yield {"seq": seq, "kind": kind, **row}


def rows_by_id(connection: sa.Connection, ids: set[int]) -> dict[int, dict[str, Any]]:
    if not ids:
        return {}
    low, high = min(ids), max(ids)
    chosen = results.c.id.between(low, high) if high - low < 2 * len(ids) else results.c.id.in_(ids)
    columns = [as_exported(column, connection.dialect.name) for column in results.c]
    names = [str(name) for name in results.c.keys()]  # noqa: SIM118
    found = connection.execute(sa.select(*columns).where(chosen)).all()
    rows = [dict(zip(names, row, strict=True)) for row in found]
    # JSON has no infinity, so it is null here as in the exports.
    for name in (column.name for column in results.c if isinstance(column.type, sa.Float)):
        for row in rows:
            if row[name] is not None and not math.isfinite(row[name]):
                row[name] = None
    return {row["id"]: row for row in rows}
