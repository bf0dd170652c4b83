"""What people decide about pieces. Each decision is kept, with what it replaced.

Every function that changes something runs in a write transaction. A request is the caller's own
key for a decision: sending it again changes nothing, and `undo` names it.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.statuses import Status
from postsort.shared.store.clock import now
from postsort.shared.store.piece_writes import update_pieces
from postsort.shared.store.review.code_checks import CheckedCode, CodeChecks
from postsort.shared.store.review.review_queue import (
    RELEASED,
    UNCLAIMED,
    WAITING,
    Action,
    Desk,
    Piece,
    in_job,
    load_piece,
)
from postsort.shared.store.tables import decisions, pieces, review_items

_NO_DESK = Desk("", "")
_ANOTHER_LETTER = "That piece's number now belongs to another letter."


@dataclass(frozen=True)
class Request:
    key: str
    keyer: str
    desk: Desk = _NO_DESK


@dataclass(frozen=True)
class Answer:
    piece_id: int
    digest: int
    """Of the content that the keyer saw."""
    code: str | None
    """None for unreadable."""
    insist: bool = False
    compared: bool = False
    """Whether the keyer had both readings of an audit in view."""
    turned: int = 0
    """Degrees clockwise that the keyer turned the image to read it."""


@dataclass(frozen=True)
class Outcome:
    outcome: Literal["saved", "doubted", "disagrees", "refused"]
    """Only `saved` settles a piece. After `doubted` and `disagrees` the keyer answers again."""
    message: str
    checked: CheckedCode | None = None
    guess: CheckedCode | None = None
    """The machine's reading, told once a blind answer has differed from it."""
    reopened: int | None = None
    """The piece that waits for the keyer to answer it again."""


def answer_piece(
    connection: sa.Connection, checks: CodeChecks, request: Request, answer: Answer
) -> Outcome:
    """A desk's answer. It counts only while the piece waits and nobody else holds it."""
    piece = _lock(connection, answer.piece_id)
    if piece.digest != answer.digest:
        return Outcome("refused", _ANOTHER_LETTER)
    check = checks.of(connection, piece)
    checked = None if answer.code is None else check(answer.code)
    earlier = connection.execute(sa.select(decisions).filter_by(request=request.key)).first()
    if earlier is None:
        if obstacle := _obstacle(connection, piece, request.desk):
            return Outcome("refused", obstacle)
        action = _action(piece, answer.code)
        if piece.in_audit and is_same_code(answer.code or "", piece.code or "?"):
            action = Action.AGREED  # The machine may have left out a ZIP+4's last four digits.
        if action == Action.KEYED and checked and checked.problems and not answer.insist:
            return Outcome("doubted", " ".join(checked.problems), checked, reopened=piece.id)
        if piece.in_audit and action != Action.AGREED and (piece.blind or not answer.compared):
            action = Action.DISAGREED
        _decide(connection, pieces.c.id == piece.id, request, action, checked, answer.turned)
    elif (earlier.piece_id, earlier.code) == (piece.id, answer.code):
        action = earlier.action
    else:
        return Outcome("refused", "That request was already used for another answer.")
    if action == Action.DISAGREED:
        guess = check(piece.guess or "")
        return Outcome("disagrees", "The machine read it otherwise.", checked, guess, piece.id)
    return _saved(action, checked)


def correct_piece(
    connection: sa.Connection, checks: CodeChecks, keyer: str, answer: Answer
) -> Outcome:
    """Set or reject a piece whatever was decided before, and whoever holds it."""
    piece = _lock(connection, answer.piece_id)
    if piece.digest != answer.digest:
        return Outcome("refused", _ANOTHER_LETTER)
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


def waiting_blanks(
    connection: sa.Connection, desk: Desk, job_id: int | None, spared: Collection[int], limit: int
) -> tuple[dict[int, int], int]:
    """The first blank pages that no other keyer holds, by id and digest, and a count of all."""
    blanks = _blanks(desk).where(in_job(job_id), pieces.c.id.not_in(spared))
    count = connection.execute(sa.select(sa.func.count()).select_from(blanks.subquery()))
    total = count.scalar_one()
    first = blanks.add_columns(pieces.c.digest).order_by(pieces.c.id).limit(limit)
    return {row.id: row.digest for row in connection.execute(first)}, total


def reject_blanks(connection: sa.Connection, request: Request, shown: Mapping[int, int]) -> int:
    """Reject those of the blank pages, by id and digest, that are still free. Returns how many."""
    lock_pieces(connection, list(shown))
    decided = sa.select(sa.func.count()).where(decisions.c.request == request.key)
    if not connection.scalar(decided):
        free = _blanks(request.desk).add_columns(pieces.c.digest).where(pieces.c.id.in_(shown))
        ids = [row.id for row in connection.execute(free) if row.digest == shown[row.id]]
        _decide(connection, pieces.c.id.in_(ids), request, Action.BLANK)
    return connection.execute(decided).scalar_one()


def history(connection: sa.Connection, piece_id: int) -> Sequence[sa.Row[Any]]:
    """Every decision on a piece, oldest first."""
    query = sa.select(decisions).filter_by(piece_id=piece_id).order_by(decisions.c.id)
    return connection.execute(query).all()


def _lock(connection: sa.Connection, piece_id: int) -> Piece:
    lock_pieces(connection, [piece_id])
    return load_piece(connection, piece_id)


def lock_pieces(connection: sa.Connection, ids: Sequence[int] | sa.Select[Any]) -> None:
    """Rows first and queue entries second, everywhere, so that writers cannot deadlock."""
    for column in (pieces.c.id, review_items.c.piece_id):
        query = sa.select(column).where(column.in_(ids)).order_by(column)
        connection.execute(query.with_for_update(key_share=True)).all()


def _obstacle(connection: sa.Connection, piece: Piece, desk: Desk) -> str | None:
    if not piece.waiting:
        keyers = [past.keyer for past in history(connection, piece.id) if not past.undone_at]
        return f"{keyers[-1]} has already answered it." if keyers else "It is not in the queue."
    ours = desk.held_under_sign_in | UNCLAIMED
    free = sa.exists().where(review_items.c.piece_id == piece.id, ours)
    return None if connection.scalar(sa.select(free)) else "Another keyer holds it now."


def _blanks(desk: Desk) -> sa.Select[int]:
    free = (review_items.c.claimed_by == desk.holder) | UNCLAIMED
    blank = pieces.c.reason == "blank"
    return sa.select(pieces.c.id).join(review_items).where(WAITING, blank, free)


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
