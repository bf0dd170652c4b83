"""The sides of the pieces of --duplex jobs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.piece_writes import Row
from postsort.shared.store.tables import piece_sides, pieces

_NAMES_A_QUERY = 2000
_LONE_SIDES_NAMED = 3

Place = tuple[str, int]
"""A source and a page."""


class Side(NamedTuple):
    source: str
    page: int
    digest: int
    pixel_digest: int | None = None
    failure: str | None = None
    """The reason, if no image could be had of it."""

    @property
    def place(self) -> Place:
        return self.source, self.page

    def is_same_image(self, other: Side) -> bool:
        same_pixels = bool(self.pixel_digest) and self.pixel_digest == other.pixel_digest
        return self.place == other.place and (self.digest == other.digest or same_pixels)


class SidedPiece(NamedTuple):
    id: int
    job_id: int
    has_failed: bool
    has_moved: bool
    sides: list[Side]
    """The first, and the second if it has one."""


class LoneSides(NamedTuple):
    """A job's pieces that have only one side."""

    number: int = 0
    first: Sequence[Place] = ()


def only_side(row: Row) -> Side:
    """The one image of a piece that was read without --duplex."""
    failure = row.reason if row.status == Status.FAILED else None
    return Side(*row.identity, row.pixel_digest, failure)


def pieces_by_place(
    connection: sa.Connection, job_ids: Collection[int], sources: Collection[str]
) -> dict[Place, list[SidedPiece]]:
    """These jobs' pieces that have a side in these files, oldest first, but for closed failures."""
    has_failed = pieces.c.status == Status.FAILED
    named = piece_sides.alias("named")
    wanted = sa.select(named.c.piece_id).where(named.c.source.in_(sa.bindparam("sources")))
    # The job is checked here and not in the query, where it would lure the database into
    # reading the whole job.
    query = (
        sa.select(*pieces.c["id", "job_id"], has_failed, pieces.c.moved_to.is_not(None))
        .add_columns(*piece_sides.c[Side._fields])
        .join_from(piece_sides, pieces)
        .where(piece_sides.c.piece_id.in_(wanted), ~has_failed | pieces.c.trace.is_not(None))
        .order_by(piece_sides.c.piece_id, piece_sides.c.side)
    )
    found: dict[int, SidedPiece] = {}
    ordered, jobs = sorted(set(sources)), set(job_ids)
    for start in range(0, len(ordered), _NAMES_A_QUERY):
        rows = connection.execute(query, {"sources": ordered[start : start + _NAMES_A_QUERY]})
        run: dict[int, SidedPiece] = {}
        for piece_id, job_id, failed, moved, *side in rows:
            if job_id in jobs:
                piece = SidedPiece(piece_id, job_id, failed, moved, [])
                run.setdefault(piece_id, piece).sides.append(Side(*side))
        found |= run
    by_place = defaultdict(list)
    for _, piece in sorted(found.items()):
        for each in piece.sides:
            by_place[each.place].append(piece)
    return dict(by_place)


def sides_of(
    connection: sa.Connection, ids: Collection[int]
) -> dict[int, list[tuple[Side, str | None]]]:
    """Each piece's sides, each with the path that its file was moved to, if it was."""
    query = sa.select(piece_sides.c.piece_id, piece_sides.c.moved_to, *piece_sides.c[Side._fields])
    query = query.where(piece_sides.c.piece_id.in_(ids)).order_by(piece_sides.c.side)
    found = defaultdict(list)
    for piece_id, moved_to, *side in connection.execute(query):
        found[piece_id].append((Side(*side), moved_to))
    return dict(found)


def add_sides(connection: sa.Connection, sides: Mapping[int, Sequence[Side]]) -> None:
    rows = [
        (piece_id, number, *side)
        for piece_id, both in sides.items()
        for number, side in enumerate(both, 1)
    ]
    if rows:
        insert_rows(connection, piece_sides, ("piece_id", "side", *Side._fields), rows, {})


def replace_sides(connection: sa.Connection, piece_id: int, sides: Sequence[Side]) -> None:
    connection.execute(piece_sides.delete().filter_by(piece_id=piece_id))
    add_sides(connection, {piece_id: sides})


def unopened_sides(connection: sa.Connection, job_ids: Collection[int]) -> dict[int, str]:
    """The source of each side whose file could not be opened, by piece."""
    query = sa.select(pieces.c.id, piece_sides.c.source).join_from(pieces, piece_sides)
    query = query.where(pieces.c.status.in_([Status.FAILED, Status.REVIEW]))
    query = query.where(pieces.c.job_id.in_(job_ids), piece_sides.c.failure == "unreadable_file")
    return {row.id: row.source for row in connection.execute(query)}


def lone_sides(connection: sa.Connection, job_id: int) -> LoneSides:
    second = sa.exists().where(piece_sides.c.piece_id == pieces.c.id, piece_sides.c.side == 2)
    lone = sa.select(pieces.c.source, pieces.c.page).where(pieces.c.job_id == job_id, ~second)
    # A file that is no image has a row, but may be no side at all.
    lone = lone.where(pieces.c.status != Status.FAILED)
    count = connection.execute(sa.select(sa.func.count()).select_from(lone.subquery())).scalar_one()
    first = lone.order_by(pieces.c.feed_key, pieces.c.page).limit(_LONE_SIDES_NAMED)
    return LoneSides(count, [(row.source, row.page) for row in connection.execute(first)])
