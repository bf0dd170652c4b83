"""The keying page, and the requests that it makes."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, g, render_template

from postsort.shared.errors import UsageError
from postsort.shared.intake.redo.piece_pictures import PiecePictures
from postsort.shared.store.access.desk_secrets import hash_token
from postsort.shared.store.review import decisions, review_queue, undoing
from postsort.shared.store.review.code_checks import parse_code
from postsort.shared.store.review.decisions import Answer, Outcome, Request
from postsort.shared.store.review.review_queue import Desk, Piece
from postsort.web.fields import Fields
from postsort.web.guard import write_as_signed_in
from postsort.web.images import data_url, most_marked_thumbnail
from postsort.web.service import service
from postsort.web.wording import job_title, keyer_detail, reason_title

routes = Blueprint("keying", __name__)

MOST_CLAIMED = 10
BLANKS_A_SHEET = 48
LONGEST_OUTAGE_SECONDS = 86_400
_BLIND_DETAIL = "Key what you see. The machine's reading is hidden."
_ERASED_DETAIL = "This image was erased. Key the code from the letter itself, or press X."
_NO_FILE_DETAIL = "Its file is out of reach. Key the code from the letter itself, or press S."

Json = dict[str, Any]
Loaded = tuple[Json, PiecePictures]


@routes.get("/")
def page() -> str:
    # Unsaved answers wait in the browser under this name, so none reaches another database or
    # is saved in another person's name.
    scope = hash_token(f"{service().storage_key!r} {g.keyer}")[:16]
    return render_template("keying.html", scope=scope, claim_seconds=service().claim_seconds)


@routes.post("/api/claim")
def claim() -> Json:
    """Keep the pieces in `holding`, give up the desk's others, and claim `want` more."""
    fields, seconds = Fields(), service().claim_seconds
    desk, holding, skipped = _desk(fields), fields.ids("holding"), fields.ids("skipped")
    want, job_id = fields.number("want", MOST_CLAIMED), fields.job()
    # Only the pages can know that the network or the proxy was away.
    outage = fields.number("outage", LONGEST_OUTAGE_SECONDS, default=0)
    service().downtime.make_up()
    with write_as_signed_in() as connection:
        if outage:
            review_queue.make_up_for_outage(connection, outage, seconds)
        kept = review_queue.keep_claims(connection, desk, holding, seconds)
        pieces = review_queue.claim(connection, desk, want, seconds, job_id, skipped)
        loaded = [_load(connection, piece) for piece in pieces]
    return {"pieces": list(map(_with_image, loaded)), "lost": sorted(set(holding) - kept)}


@routes.get("/api/pieces/<int:piece_id>/check")
def check(piece_id: int) -> Json:
    code = parse_code(Fields().text_or_null("code") or "")
    with service().database.read() as connection:
        piece = review_queue.load_piece(connection, piece_id)
        return asdict(service().checks.of(connection, piece)(code))


@routes.post("/api/answer")
def answer() -> Json:
    fields = Fields()
    code, turned = fields.text_or_null("code"), fields.number("turned", 270, default=0)
    if turned % 90:
        raise UsageError("`turned` must be 0, 90, 180 or 270.")
    given = Answer(
        piece_id=fields.number("piece"),
        digest=fields.digest(),
        code=None if code is None else parse_code(code),
        insist=fields.flag("insist"),
        compared=fields.flag("compared"),
        turned=turned,
    )
    request = _request(fields)
    with write_as_signed_in() as connection:
        outcome = decisions.answer_piece(connection, service().checks, request, given)
        reopened = _hand_back(connection, request.desk, outcome)
    return asdict(outcome) | {"reopened": reopened and _with_image(reopened)}


@routes.get("/api/last-answer")
def last_answer() -> Json:
    with service().database.read() as connection:
        last = undoing.last_answer(connection, g.keyer, Fields().keys("passed_over"))
    return {"answer": last and asdict(last)}


@routes.post("/api/undo")
def undo() -> Json:
    request = _request(Fields())
    with write_as_signed_in() as connection:
        outcome = undoing.undo(connection, request, service().claim_seconds)
        reopened = _hand_back(connection, request.desk, outcome)
    return asdict(outcome) | {"reopened": reopened and _with_image(reopened)}


@routes.post("/api/blanks/list")
def list_blanks() -> Json:
    """One sheet of the blank pages, those with the most marks first."""
    fields = Fields()
    service().downtime.make_up()
    with service().database.read() as connection:
        digests, count = decisions.waiting_blanks(
            connection, _desk(fields), fields.job(), fields.ids("spared"), BLANKS_A_SHEET
        )
        pictures = {piece: review_queue.load_pictures(connection, piece) for piece in digests}
    thumbnails = {piece: most_marked_thumbnail(sides) for piece, sides in pictures.items()}
    sheet = [
        {"id": piece, "digest": str(digests[piece]), "image": thumbnails[piece][0]}
        for piece in sorted(digests, key=lambda piece: -thumbnails[piece][1])
    ]
    return {"pieces": sheet, "count": count}


@routes.post("/api/blanks")
def reject_blanks() -> Json:
    fields = Fields()
    request, shown = _request(fields), fields.digests_by_id("pieces")
    with write_as_signed_in() as connection:
        count = decisions.reject_blanks(connection, request, shown)
    if not count:
        return asdict(Outcome("refused", "Others have taken or answered those pages."))
    return asdict(Outcome("saved", f"{count:,} rejected"))


@routes.get("/api/queue")
def queue() -> Json:
    return {"jobs": service().queue.get()}


def _desk(fields: Fields) -> Desk:
    return Desk(g.sign_in.id, fields.key("desk"))


def _request(fields: Fields) -> Request:
    return Request(fields.key("request"), g.keyer, _desk(fields))


def _hand_back(connection: sa.Connection, desk: Desk, outcome: Outcome) -> Loaded | None:
    """The piece to answer again. The page that asks may have been opened after the answer."""
    piece_id, seconds = outcome.reopened, service().claim_seconds
    if piece_id is None or not review_queue.take_over(connection, desk, piece_id, seconds):
        return None
    return _load(connection, review_queue.load_piece(connection, piece_id))


def _load(connection: sa.Connection, piece: Piece) -> Loaded:
    return _as_shown(connection, piece), PiecePictures.of(connection, piece)


def _with_image(loaded: Loaded) -> Json:
    """Turning a picture takes a moment, so it is done once the database is free again."""
    shown, pictures = loaded
    sides = pictures.load()
    if not sides:
        # A guess cannot be confirmed against an image that is not there.
        shown |= dict.fromkeys(["guess", "runner_up", "box", "doubt"])
        shown["detail"] = _NO_FILE_DETAIL if pictures.in_file else _ERASED_DETAIL
    elif len(sides) > 1:
        shown["other_image"] = data_url(sides[1])
    return shown | {"image": data_url(sides[0] if sides else None)}


def _as_shown(connection: sa.Connection, piece: Piece) -> Json:
    """All that the page needs for a piece, so that showing it takes no request."""
    check = service().checks.of(connection, piece)
    shown = {
        "id": piece.id,
        "digest": str(piece.digest),  # Too long for a JavaScript number.
        "job": piece.job_id,
        "job_name": job_title(check.job),
        "urgent": bool(piece.priority),
        "audit": piece.in_audit,
        "lengths": check.lengths,
        "title": reason_title(piece.reason),
    }
    if piece.blind:
        # Not even the file's name, which may hold the code.
        return shown | {"detail": _BLIND_DETAIL}
    if piece.in_audit:
        shown["keyed"] = check(piece.blind_code) if piece.blind_code else {"code": None}
    return shown | {
        "source": piece.source,
        "page": piece.page,
        "reason": piece.reason,
        "detail": keyer_detail(piece.reason, piece.detail),
        "box": piece.close_up,
        "doubt": piece.doubt,
        "guess": check(piece.guess) if piece.guess else None,
        "runner_up": check(piece.runner_up) if piece.runner_up and not piece.in_audit else None,
    }
