"""Find what a keyer last did, and take it back."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.store.clock import now
from postsort.shared.store.piece_writes import update_pieces
from postsort.shared.store.review.decisions import Outcome, Request, lock_pieces
from postsort.shared.store.review.review_queue import UNCLAIMED, Action, claimed_by
from postsort.shared.store.tables import decisions, piece_images, pieces, review_items

_UNDO_SECONDS = 16 * 3600
"""The letters of an earlier shift have left, so a stray key must not reach back to them."""
_STANDING = decisions.c.undone_at.is_(None)


@dataclass(frozen=True)
class PastAnswer:
    request: str
    code: str | None
    blanks: bool
    """Whether it rejected blank pages together."""


def last_answer(
    connection: sa.Connection, keyer: str, passed_over: Collection[str] = ()
) -> PastAnswer | None:
    """The keyer's latest answer to a waiting piece that still stands, from whichever page."""
    query = (
        sa.select(*decisions.c["request", "code", "action"])
        .add_columns((decisions.c.decided_at > now(-_UNDO_SECONDS)).label("recent"))
        .where(decisions.c.keyer == keyer, _STANDING, decisions.c.was_waiting)
        .where(decisions.c.request.not_in(passed_over))
        .order_by(decisions.c.keyer.desc(), decisions.c.id.desc())
        .limit(1)
    )
    row = connection.execute(query).first()
    if row is None or not row.recent:
        return None
    return PastAnswer(row.request, row.code, row.action == Action.BLANK)


def undo(connection: sa.Connection, request: Request, claim_seconds: float) -> Outcome:
    """Take back the keyer's own request, and give its pieces to their desk again.

    A piece that someone has decided or taken since, or whose image is purged, stays as it is.
    """
    own = (decisions.c.request == request.key) & (decisions.c.keyer == request.keyer)
    standing = own & _STANDING
    lock_pieces(connection, sa.select(decisions.c.piece_id).where(standing))
    undoable = standing & _is_latest() & _can_be_shown_to(request)
    kept_the_row = decisions.c.action.in_([Action.AGREED, Action.DISAGREED])
    update_pieces(
        connection,
        (pieces.c.id == decisions.c.piece_id) & undoable & ~kept_the_row,
        status=decisions.c.before_status,
        code=decisions.c.before_code,
        bin=decisions.c.before_bin,
        reviewed_by=decisions.c.before_keyer,
    )
    connection.execute(
        review_items.update()
        .where(review_items.c.piece_id == decisions.c.piece_id, undoable)
        .values(
            waiting=decisions.c.was_waiting,
            blind_code=_earlier_blind_code(),
            **claimed_by(request.desk, claim_seconds),
        )
    )
    connection.execute(decisions.update().where(undoable).values(undone_at=now()))
    if connection.scalar(sa.select(sa.exists().where(standing))):
        return Outcome("refused", "Too late to undo: it has been taken, corrected or purged since.")
    alone = sa.select(decisions.c.piece_id).where(own, decisions.c.action != Action.BLANK)
    return Outcome("saved", "Undone", reopened=connection.scalar(alone))


def _is_latest() -> sa.ColumnElement[bool]:
    later = decisions.alias()
    return ~sa.exists().where(
        later.c.piece_id == decisions.c.piece_id,
        later.c.id > decisions.c.id,
        later.c.undone_at.is_(None),
    )


def _can_be_shown_to(request: Request) -> sa.ColumnElement[bool]:
    """An audit waits on after a blind answer that differed, so another keyer may hold it."""
    taken = sa.exists().where(
        review_items.c.piece_id == decisions.c.piece_id,
        ~(UNCLAIMED | request.desk.held_under_sign_in),
    )
    has_image = sa.exists().where(piece_images.c.piece_id == decisions.c.piece_id)
    has_file = sa.exists().where(
        review_items.c.piece_id == decisions.c.piece_id, review_items.c.image_in_file
    )
    return (has_image | has_file.correlate(decisions)) & ~taken.correlate(decisions)


def _earlier_blind_code() -> sa.ScalarSelect[str]:
    earlier = decisions.alias()
    query = sa.select(sa.func.coalesce(earlier.c.code, "")).where(
        earlier.c.piece_id == decisions.c.piece_id,
        earlier.c.id < decisions.c.id,
        earlier.c.action == Action.DISAGREED,
        earlier.c.undone_at.is_(None),
    )
    return query.order_by(earlier.c.id.desc()).limit(1).correlate(decisions).scalar_subquery()
