"""The pieces of a `redo` that is under way, and what has become of each.

The list is written together with the job's new settings, and a piece is ticked off together with
its row. So whatever is killed, the list says what is left. It is deleted once nothing is.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.statuses import Status
from postsort.shared.store.clock import now
from postsort.shared.store.jobs.records import Job, store_blobs
from postsort.shared.store.jobs.revising import IS_ANSWERED, Reread, revise_pieces
from postsort.shared.store.jobs.sides import Side, sides_of
from postsort.shared.store.piece_writes import announce_pieces
from postsort.shared.store.tables import jobs, pieces, redo_pieces, review_items


class State(StrEnum):
    TO_READ = "to_read"
    TO_BIN = "to_bin"
    """Only the plan is new."""
    READ = "read"
    BINNED = "binned"
    ANSWERED = "answered"
    """A person's answer stands, so it was only binned. So were those of the next two states."""
    GONE = "gone"
    """Its file is missing or cannot be read."""
    CHANGED = "changed"
    """Its file now holds something else."""


_IS_LEFT = redo_pieces.c.state.in_([State.TO_READ, State.TO_BIN])


class Tally(NamedTuple):
    states: Counter[str]
    changed_bin: int
    without_image: int
    """Pieces that a new plan has put in review, and whose images are only in their files."""


class PieceToRead(NamedTuple):
    id: int
    sides: Sequence[tuple[Side, str | None]]
    """Each with the path that its file was moved to, if it was."""


def begin_redo(
    connection: sa.Connection, job: Job, recipe: Recipe, blobs: Blobs, read_again: bool
) -> None:
    """Give the job its new settings and list its pieces, in an exclusive transaction.

    What an earlier `redo` has left unread is still read.
    """
    # This waits for the batches that are being recorded. Later ones find the job changed.
    connection.execute(sa.select(jobs.c.id).filter_by(id=job.id).with_for_update())
    store_blobs(connection, blobs)
    connection.execute(jobs.update().filter_by(id=job.id).values(**asdict(recipe), redone_at=now()))
    if recipe.model != job.recipe.model:
        announce_pieces(connection, pieces.c.job_id == job.id)
    outdated = sa.true() if read_again else redo_pieces.c.state != State.TO_READ
    connection.execute(redo_pieces.delete().where(redo_pieces.c.job_id == job.id, outdated))
    listed = sa.exists().where(
        redo_pieces.c.job_id == job.id, redo_pieces.c.piece_id == pieces.c.id
    )
    state = sa.literal((State.TO_READ if read_again else State.TO_BIN).value)
    rows = sa.select(pieces.c.job_id, pieces.c.id, state)
    rows = rows.where(pieces.c.job_id == job.id, pieces.c.status != Status.FAILED)
    # Most lists start empty, and Postgres would search an empty table in the slowest way.
    rows = rows.where(~listed) if is_under_way(connection, job.id) else rows
    connection.execute(redo_pieces.insert().from_select(["job_id", "piece_id", "state"], rows))


def is_under_way(connection: sa.Connection, job_id: int) -> bool:
    return bool(connection.scalar(sa.select(has_redo(job_id))))


def has_unread(connection: sa.Connection, job_id: int) -> bool:
    unread = has_redo(job_id).where(redo_pieces.c.state == State.TO_READ)
    return bool(connection.scalar(sa.select(unread)))


def has_redo(job_id: int | sa.Column[int]) -> sa.Exists:
    return sa.exists().where(redo_pieces.c.job_id == job_id)


def pieces_left(connection: sa.Connection, job_id: int) -> tuple[list[int], list[int]]:
    """The ids that are still to be binned, and those still to be read, a file after a file."""
    query = sa.select(redo_pieces.c.piece_id, redo_pieces.c.state)
    rows = connection.execute(query.filter_by(job_id=job_id).where(_IS_LEFT))
    left = {row.piece_id: row.state for row in rows}
    to_read = []
    if State.TO_READ in left.values():
        in_order = sa.select(pieces.c.id).filter_by(job_id=job_id)
        ids = connection.scalars(in_order.order_by(*pieces.c["moved_to", "source", "page"]))
        to_read = [piece_id for piece_id in ids if left.get(piece_id) == State.TO_READ]
    return sorted(left.keys() - set(to_read)), to_read


def unanswered(connection: sa.Connection, job: Job, ids: Sequence[int]) -> list[PieceToRead]:
    """Those of these pieces that no person has answered, in the same order."""
    query = sa.select(*pieces.c["id", "moved_to", "source", "page", "digest", "pixel_digest"])
    query = query.add_columns(IS_ANSWERED).outerjoin_from(pieces, review_items)
    found = {
        piece_id: [(Side(*side), moved_to)]
        for piece_id, moved_to, *side, is_answered in connection.execute(
            query.where(pieces.c.id.in_(ids))
        )
        if not is_answered
    }
    if job.recipe.duplex:
        found |= sides_of(connection, found.keys())
    return [PieceToRead(piece_id, found[piece_id]) for piece_id in ids if piece_id in found]


def keep_readings(connection: sa.Connection, job: Job, states: Mapping[int, State]) -> None:
    """Bin these pieces by the readings that they have, and tick them off."""
    _revise(connection, job, dict.fromkeys(states), states)


def record_rereads(
    connection: sa.Connection, job: Job, rereads: Mapping[int, tuple[Reread, Sequence[Side]]]
) -> None:
    """Give pieces their new readings, unless these are of other images, and tick them off."""
    states = dict.fromkeys(rereads, State.ANSWERED)
    for piece in unanswered(connection, job, list(rereads)):
        reread, sides = rereads[piece.id]
        old = [side for side, _ in piece.sides]
        pairs = zip(old, sides, strict=False)
        others = [new for before, new in pairs if not before.is_same_image(new)]
        if any(new.failure == "unreadable_file" for new in others):
            states[piece.id] = State.GONE
        elif others or len(old) != len(sides):
            states[piece.id] = State.CHANGED
        else:
            states[piece.id] = State.GONE if reread.row.status == Status.FAILED else State.READ
    taken = {n: reread if states[n] == State.READ else None for n, (reread, _) in rereads.items()}
    _revise(connection, job, taken, states)


def end_redo(connection: sa.Connection, job_id: int) -> Tally:
    """Count what became of the pieces, and delete the list."""
    count = sa.func.count()
    query = sa.select(redo_pieces.c.state, count, count.filter(redo_pieces.c.changed_bin))
    rows = connection.execute(query.filter_by(job_id=job_id).group_by(redo_pieces.c.state)).all()
    connection.execute(redo_pieces.delete().filter_by(job_id=job_id))
    states = Counter({state: number for state, number, _ in rows})
    unseen = sa.select(count).where(review_items.c.job_id == job_id, review_items.c.waiting)
    without_image = connection.execute(unseen.where(review_items.c.image_in_file)).scalar_one()
    return Tally(states, sum(changed for _, _, changed in rows), without_image)


def _revise(
    connection: sa.Connection,
    job: Job,
    rereads: Mapping[int, Reread | None],
    states: Mapping[int, State],
) -> None:
    moved, answered = revise_pieces(connection, job, rereads)
    groups: dict[tuple[State, bool], list[int]] = {}
    for piece_id, state in states.items():
        outcome = State.ANSWERED if piece_id in answered else state, piece_id in moved
        groups.setdefault(outcome, []).append(piece_id)
    for (state, changed_bin), ids in groups.items():
        _tick_off(connection, job.id, ids, state, changed_bin)


def _tick_off(
    connection: sa.Connection, job_id: int, ids: Collection[int], state: State, changed_bin: bool
) -> None:
    update = redo_pieces.update().filter_by(job_id=job_id)
    update = update.where(redo_pieces.c.piece_id.in_(ids), _IS_LEFT)
    connection.execute(update.values(state=state, changed_bin=changed_bin))
