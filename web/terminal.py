"""The review queue as text, for the terminal commands."""

import getpass
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.redo.piece_pictures import PiecePictures
from postsort.shared.names import printable
from postsort.shared.statuses import Status
from postsort.shared.store.access.users import parse_name
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.records import find_job
from postsort.shared.store.review.backlog import review_backlog
from postsort.shared.store.review.code_checks import CheckedCode, CodeCheck, CodeChecks, parse_code
from postsort.shared.store.review.decisions import Answer, correct_piece, history
from postsort.shared.store.review.review_queue import (
    AUDIT,
    REVIEW,
    Piece,
    load_piece,
    waiting_pieces,
)
from postsort.web.picture import draw_picture, stacked_png
from postsort.web.wording import job_title

_COLUMNS = ("id", "job", "reason", "guess", "runner_up", "margin", "page", "source")


def list_pieces(
    database: Database, job: str | None, audit: bool, limit: int | None
) -> tuple[str, str]:
    """A table of the waiting pieces, and a line that sums them up."""
    with database.read() as connection:
        job_id = None if job is None else find_job(connection, job).id
        pieces = waiting_pieces(connection, AUDIT if audit else REVIEW, job_id, limit)
        backlog = review_backlog(connection, job_id)
    summary = f"Waiting in {database.name}: {backlog.waiting:,} for review"
    summary += f", {backlog.audits:,} for audit." if backlog.audits else "."
    if len(pieces) < (backlog.audits if audit else backlog.waiting):
        summary += f" These are the first {len(pieces):,}; --limit 0 lists all."
    if not pieces:
        return "", summary
    hint = f"`postsort review show {pieces[0].id}` draws the first."
    return aligned([_COLUMNS, *map(_listed, pieces)]), f"{summary}\n{hint}"


def show_piece(database: Database, piece_id: int, columns: int, shades: bool) -> str:
    with database.read() as connection:
        piece = load_piece(connection, piece_id)
        pictures = PiecePictures.of(connection, piece)
        check = CodeChecks().of(connection, piece)
        past = history(connection, piece_id)
    facts = list(_facts(piece, check))
    for decision in () if piece.blind else past:
        what = f"{decision.action} {decision.code or ''}".strip()
        undone = ", undone" if decision.undone_at else ""
        when = f"{decision.decided_at:%Y-%m-%d %H:%M:%S} UTC"
        facts.append(("decision", f"{what} by {decision.keyer} at {when}{undone}"))
    if not (sides := pictures.load()):
        return aligned([*facts, ("image", _why_no_image(piece))])
    doubt = None if piece.blind else piece.doubt
    columns = max(columns, 20)
    drawing = draw_picture(sides[0].as_png(), doubt, columns, shades, piece.close_up)
    for other in sides[1:]:
        drawing += f"\n\nThe other side:\n{draw_picture(other.as_png(), None, columns, shades)}"
    return f"{drawing}\n{aligned(facts)}"


def save_image(database: Database, piece_id: int, path: Path) -> None:
    with database.read() as connection:
        pictures = PiecePictures.of(connection, load_piece(connection, piece_id))
    if not (sides := pictures.load()):
        raise PostsortError(f"Piece {piece_id} has no stored image to save.")
    path.write_bytes(stacked_png([side.as_png() for side in sides]))


def decide_piece(
    database: Database, piece_id: int, code: str | None, keyer: str | None, insist: bool = False
) -> str:
    """Set a piece's code, or reject it when `code` is None. Returns what was done, in words."""
    code = None if code is None else parse_code(code)
    name = parse_name(_login_name() if keyer is None else keyer)
    with database.write() as connection:
        before = load_piece(connection, piece_id)
        answer = Answer(piece_id, before.digest, code, insist)
        outcome = correct_piece(connection, CodeChecks(), name, answer)
    if outcome.outcome == "doubted":
        raise UsageError(f"{outcome.message} Nothing is changed; --insist takes it all the same.")
    done = _described(outcome.checked) if outcome.checked else "rejected as unreadable"
    if before.status == Status.REVIEW:
        return printable(f"Piece {piece_id} is {done}.")
    if before.in_audit and before.code == answer.code:
        return printable(f"Piece {piece_id} is {done}, as the machine read it.")
    return printable(f"Piece {piece_id} is {done}. It was {_standing(before)}.")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return f"user {os.getuid()}"


def _listed(piece: Piece) -> Sequence[object]:
    if piece.in_audit:
        return piece.id, piece.job_id, "audit", *[None] * 5
    margin = None if piece.margin is None else f"{piece.margin:.3f}"
    readings = piece.reason, piece.guess, piece.runner_up, margin
    return piece.id, piece.job_id, *readings, piece.page, piece.source


def _facts(piece: Piece, check: CodeCheck) -> Iterator[tuple[str, str]]:
    yield "piece", f"{piece.id} of job {piece.job_id} ({job_title(check.job)})"
    if piece.blind:
        yield "status", "waiting for an audit, so the machine's reading is hidden"
        return
    yield "source", f"{piece.source}, page {piece.page}"
    yield "status", _standing(piece)
    if piece.reason:
        yield "reason", f"{piece.reason}: {piece.detail}"
    for label, code in (("guess", piece.guess), ("runner-up", piece.runner_up)):
        if code:
            yield label, _described(check(code))
    if piece.margin is not None:
        yield "margin", f"{piece.margin:.3f}"


def _standing(piece: Piece) -> str:
    code = f" as {piece.code}" if piece.code else ""
    keyer = f" by {piece.reviewed_by}" if piece.reviewed_by else ""
    return f"{piece.status}{code}{keyer}"


def _described(checked: CheckedCode) -> str:
    where = "no bin" if checked.bin is None else f"bin {checked.bin}"
    return f"{checked.code} ({', '.join(filter(None, [checked.place, where]))})"


def _why_no_image(piece: Piece) -> str:
    if piece.image_in_file:
        return "none stored, since a new plan put it in review"
    return "purged" if piece.kind else "none: only pieces in review or audit keep theirs"


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)
