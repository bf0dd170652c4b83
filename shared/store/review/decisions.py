"""What people decide about pieces. Each decision is kept, with what it replaced.

Every function that changes something runs in a write transaction. A request is the caller's own
key for a decision: sending it again changes nothing, and `undo` names it.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.statuses import Status
from postsort.shared.store.clock import now
from postsort.shared.store.piece_writes import update_pieces
from postsort.shared.store.review.code_checks import CheckedCode, CodeChecks
from postsort.shared.store.review.review_queue import (
    RELEASED,
    UNCLAIMED,
    WAITING,
    Action,
    Piece,
    claimed_by,
    in_job,
    load_piece,
)
from postsort.shared.store.tables import decisions, piece_images, pieces, review_items

LONGEST_NAME = 60


@dataclass(frozen=True)
class Request:
    key: str
    keyer: str
    desk: str = ""


@dataclass(frozen=True)
class Answer:
    piece_id: int
    code: str | None
    """None for unreadable."""
    insist: bool = False
    compared: bool = False
    """Whether the keyer had both readings of an audit in view."""
    turned: int = 0
    """Degrees clockwise that the keyer turned the image to read it."""
    seal: str | None = None
    """The `Piece.seal` of the piece that the keyer saw."""


@dataclass(frozen=True)
class Outcome:
    outcome: Literal["saved", "doubted", "disagrees", "refused"]
    """Only `saved` settles a piece. After `doubted` and `disagrees` the keyer answers again."""
    message: str
    checked: CheckedCode | None = None
    guess: CheckedCode | None = None
    """The machine's reading, told once a blind answer has differed from it."""


def parse_keyer(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.replace("\u200c", "").isprintable():
        raise UsageError(f"A keyer's name is 1 to {LONGEST_NAME} printable characters.")
    return name


def answer_piece(
    connection: sa.Connection, checks: CodeChecks, request: Request, answer: Answer
) -> Outcome:
    """A desk's answer. It counts only while the piece waits and nobody else holds it."""
    piece = _lock(connection, answer.piece_id)
    if answer.seal not in (None, piece.seal):
        return Outcome("refused", "The database was restored, and this piece is no longer in it.")
    check = checks.of(connection, piece)
    checked = None if answer.code is None else check(answer.code)
    earlier = connection.execute(sa.select(decisions).filter_by(request=request.key)).first()
    if earlier is None:
        if obstacle := _obstacle(connection, piece, request.desk):
            return Outcome("refused", obstacle)
        action = _action(piece, answer.code)
        if action == Action.KEYED and checked and checked.problems and not answer.insist:
            return Outcome("doubted", " ".join(checked.problems), checked)
        if piece.in_audit and action != Action.AGREED and (piece.blind or not answer.compared):
            action = Action.DISAGREED
        _decide(connection, pieces.c.id == piece.id, request, action, checked, answer.turned)
    elif (earlier.piece_id, earlier.code) == (piece.id, answer.code):
        action = earlier.action
    else:
        return Outcome("refused", "That request was already used for another answer.")
    if action == Action.DISAGREED:
        return Outcome(
            "disagrees", "The machine read it otherwise.", checked, check(piece.guess or "")
        )
    return _saved(action, checked)


def correct_piece(
    connection: sa.Connection, checks: CodeChecks, keyer: str, answer: Answer
) -> Outcome:
    """Set or reject a piece whatever was decided before, and whoever holds it."""
    piece = _lock(connection, answer.piece_id)
    if piece.status == Status.FAILED:
        raise UsageError(
            f"Piece {piece.id} failed: no image could be had from its file. Scan it again and "
            "submit the folder."
        )
    checked = None if answer.code is None else checks.of(connection, piece)(answer.code)
    if checked and checked.problems and not answer.insist:
        return Outcome("doubted", " ".join(checked.problems), checked)
    action = _action(piece, answer.code)
    _decide(
        connection, pieces.c.id == piece.id, Request(secrets.token_hex(16), keyer), action, checked
    )
    return _saved(action, checked)


def count_blanks(connection: sa.Connection, desk: str, job_id: int | None) -> int:
    query = sa.select(sa.func.count()).select_from(_blanks(desk, job_id).subquery())
    return connection.execute(query).scalar_one()


def reject_blanks(connection: sa.Connection, request: Request, job_id: int | None) -> int:
    """Reject every waiting blank page that no other keyer holds. Returns how many."""
    decided = sa.select(sa.func.count()).where(decisions.c.request == request.key)
    if not connection.scalar(decided):
        blanks = _blanks(request.desk, job_id).with_for_update(skip_locked=True)
        _decide(connection, pieces.c.id.in_(blanks.correlate(None)), request, Action.BLANK)
    return connection.execute(decided).scalar_one()


def undo(connection: sa.Connection, request: Request, claim_seconds: float) -> Outcome:
    """Take back the keyer's own request, and give its pieces to their desk again.

    A piece that someone has decided since, or whose image is purged, stays as it is.
    """
    standing = sa.and_(
        decisions.c.request == request.key,
        decisions.c.keyer == request.keyer,
        decisions.c.undone_at.is_(None),
        decisions.c.action != Action.DISAGREED,
    )
    _lock_all(connection, sa.select(decisions.c.piece_id).where(standing))
    later = decisions.alias()
    undoable = sa.and_(
        standing,
        ~sa.exists().where(
            later.c.piece_id == decisions.c.piece_id,
            later.c.id > decisions.c.id,
            later.c.undone_at.is_(None),
        ),
        sa.exists().where(piece_images.c.piece_id == decisions.c.piece_id),
    )
    update_pieces(
        connection,
        (pieces.c.id == decisions.c.piece_id) & undoable & (decisions.c.action != Action.AGREED),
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
            **claimed_by(request.desk, claim_seconds),
        )
    )
    connection.execute(decisions.update().where(undoable).values(undone_at=now()))
    if connection.scalar(sa.select(sa.exists().where(standing))):
        return Outcome("refused", "Too late to undo: it has been corrected or purged since.")
    return Outcome("saved", "Undone")


def history(connection: sa.Connection, piece_id: int) -> Sequence[sa.Row[Any]]:
    """Every decision on a piece, oldest first."""
    query = sa.select(decisions).filter_by(piece_id=piece_id).order_by(decisions.c.id)
    return connection.execute(query).all()


def _lock(connection: sa.Connection, piece_id: int) -> Piece:
    _lock_all(connection, [piece_id])
    return load_piece(connection, piece_id)


def _lock_all(connection: sa.Connection, ids: Sequence[int] | sa.Select[Any]) -> None:
    """Rows first and queue entries second, everywhere, so that writers cannot deadlock."""
    for column in (pieces.c.id, review_items.c.piece_id):
        query = sa.select(column).where(column.in_(ids)).order_by(column)
        connection.execute(query.with_for_update(key_share=True)).all()


def _obstacle(connection: sa.Connection, piece: Piece, desk: str) -> str | None:
    if not piece.waiting:
        keyers = [past.keyer for past in history(connection, piece.id) if not past.undone_at]
        return f"{keyers[-1]} has already answered it." if keyers else "It is not in the queue."
    free = sa.exists().where(review_items.c.piece_id == piece.id, _free_for(desk))
    return None if connection.scalar(sa.select(free)) else "Another keyer holds it now."


def _free_for(desk: str) -> sa.ColumnElement[bool]:
    return (review_items.c.claimed_by == desk) | UNCLAIMED


def _blanks(desk: str, job_id: int | None) -> sa.Select[Any]:
    blank = pieces.c.reason == "blank"
    return (
        sa.select(pieces.c.id)
        .join(review_items)
        .where(WAITING, blank, in_job(job_id), _free_for(desk))
    )


def _action(piece: Piece, code: str | None) -> Action:
    if code is None:
        return Action.REJECTED
    return Action.AGREED if piece.in_audit and code == piece.code else Action.KEYED


def _saved(action: Action, checked: CheckedCode | None) -> Outcome:
    if checked is None:
        return Outcome("saved", "rejected")
    where = "no bin" if checked.bin is None else f"bin {checked.bin}"
    return Outcome("saved", "audit agrees" if action == Action.AGREED else where, checked)


def _decide(
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    request: Request,
    action: Action,
    checked: CheckedCode | None = None,
    turned: int = 0,
) -> None:
    """Record a decision on the locked pieces that `which` names, and carry it out."""
    code, bin_name = (checked.code, checked.bin) if checked else (None, None)
    record: dict[str, sa.ColumnElement[Any]] = {
        "piece_id": pieces.c.id,
        "request": sa.literal(request.key),
        "action": sa.literal(action.value),
        "code": sa.literal(code, sa.Text),
        "turned": sa.literal(turned),
        "keyer": sa.literal(request.keyer),
        "decided_at": now(),
        "before_status": pieces.c.status,
        "before_code": pieces.c.code,
        "before_bin": pieces.c.bin,
        "before_keyer": pieces.c.reviewed_by,
        "was_waiting": sa.func.coalesce(review_items.c.waiting, sa.false()),
    }
    rows = sa.select(*record.values()).outerjoin_from(pieces, review_items).where(which)
    connection.execute(decisions.insert().from_select(list(record), rows))

    decided = sa.select(decisions.c.piece_id).filter_by(request=request.key)
    entries = review_items.update().where(review_items.c.piece_id.in_(decided))
    if action == Action.DISAGREED:
        connection.execute(entries.values(blind_code=code or ""))
        return
    connection.execute(entries.values(waiting=False, **RELEASED))
    if action != Action.AGREED:
        update_pieces(
            connection,
            pieces.c.id.in_(decided),
            status=Status.REVIEWED if checked else Status.REJECTED,
            code=code,
            bin=bin_name,
            reviewed_by=request.keyer,
        )
