"""Which pieces each transaction wrote, numbered in the order of the commits.

A transaction notes the ids that it writes. Its last step stores them in `changes`, one row for each
run of ids, so a batch costs one row however many pieces it has. reports/events.py reads them.

Each piece of a run has a `seq` of its own. Two things make a seq an exact place to resume from:

- Seqs are given out under a lock that is held until the commit is visible. Whoever sees one seq
  therefore sees all the lower ones, in whatever order the transactions began.
- A transaction's seqs start at the present microsecond, unless the last seq is past that. Those
  that a restore has lost lie in a span of time in which the restored database wrote nothing, so it
  never gives them out again. Microseconds since 1970 stay under 2**53 until the year 2255.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.store.bulk import TIME_FORMAT
from postsort.shared.store.clock import read_clock
from postsort.shared.store.tables import changes, pieces

_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'changes')})"
_RUNS_A_STATEMENT = 500
_KEY = "postsort.changes"


class Change(StrEnum):
    CHANGED = "changed"
    DELETED = "deleted"


class _Run(NamedTuple):
    kind: Change
    first_id: int
    last_id: int
    updated_at: datetime | None


@dataclass
class _Notes:
    runs: list[_Run] = field(default_factory=list)
    announced: list[sa.ColumnElement[bool]] = field(default_factory=list)
    above: int = 0
    """The seqs must be higher than this, whatever the clock says."""


def begin(connection: sa.Connection) -> None:
    """Start the notes of a transaction that `commit` will end."""
    connection.info[_KEY] = _Notes()


def note_run(
    connection: sa.Connection,
    kind: Change,
    first_id: int,
    last_id: int,
    updated_at: datetime | None = None,
) -> None:
    _notes(connection).runs.append(_Run(kind, first_id, last_id, updated_at))


def note_ids(
    connection: sa.Connection, kind: Change, ids: Iterable[int], updated_at: datetime | None = None
) -> None:
    for first, last in _runs_of(ids):
        note_run(connection, kind, first, last, updated_at)


def note_matching(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    """Note as changed the pieces that match at the commit, also those that others add till then."""
    _notes(connection).announced.append(chosen)


def commit(connection: sa.Connection) -> None:
    """Store the notes and commit."""
    notes = _notes(connection)
    on_postgres = connection.dialect.name == "postgresql"
    if notes.announced and on_postgres:
        connection.exec_driver_sql(_LOCK)
    for chosen in notes.announced:
        note_ids(
            connection, Change.CHANGED, connection.scalars(sa.select(pieces.c.id).where(chosen))
        )
    del connection.info[_KEY]
    if notes.runs:
        moment = notes.runs[-1].updated_at or read_clock(connection)
        above = max(notes.above, int(moment.timestamp() * 1_000_000))
        inserts = _inserts(notes.runs, above, zone="+00" if on_postgres else "")
        if on_postgres:
            # In one message, so that a process that freezes cannot keep every writer waiting.
            connection.exec_driver_sql("; ".join([_LOCK, *inserts, "COMMIT"]))
        else:
            for insert in inserts:
                connection.exec_driver_sql(insert)
    connection.commit()


def restart(connection: sa.Connection) -> None:
    """Forget every seq that was given out, and begin again with the pieces that are there."""
    _notes(connection).above = newest_seq(connection)
    connection.execute(changes.delete())
    first, last = connection.execute(
        sa.select(sa.func.min(pieces.c.id), sa.func.max(pieces.c.id))
    ).one()
    if first is not None:
        note_run(connection, Change.CHANGED, first, last)


def newest_seq(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(changes.c.last_seq))) or 0


def _notes(connection: sa.Connection) -> _Notes:
    notes: _Notes = connection.info[_KEY]
    return notes


def _runs_of(ids: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive ids."""
    ordered = sorted(ids)
    start = 0
    for end, piece_id in enumerate(ordered, 1):
        if end == len(ordered) or ordered[end] != piece_id + 1:
            yield ordered[start], piece_id
            start = end


def _inserts(runs: list[_Run], above: int, zone: str) -> Iterator[str]:
    """Statements with their values written out, as several in one message can bind none."""
    start = f"SELECT coalesce(max(last_seq), {above}) FROM changes WHERE last_seq > {above}"
    for at in range(0, len(runs), _RUNS_A_STATEMENT):
        count, rows = 0, []
        for kind, first, last, updated_at in runs[at : at + _RUNS_A_STATEMENT]:
            count += last - first + 1
            time = f"'{updated_at:{TIME_FORMAT}}{zone}'" if updated_at else "NULL"
            rows.append(f"((SELECT * FROM start) + {count}, '{kind}', {first}, {last}, {time})")
        yield (
            f"WITH start AS MATERIALIZED ({start}) "
            f"INSERT INTO changes (last_seq, kind, first_id, last_id, updated_at) "
            f"VALUES {', '.join(rows)}"
        )
