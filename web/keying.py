"""The keying page, and the requests that it makes."""

import base64
import hashlib
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, current_app, g, render_template

from postsort.shared.errors import UsageError
from postsort.shared.pictures.upright import Picture
from postsort.shared.scans.failures import ScanError
from postsort.shared.store.review import decisions, review_queue
from postsort.shared.store.review.code_checks import parse_code
from postsort.shared.store.review.decisions import Answer, Request
from postsort.shared.store.review.review_queue import Piece
from postsort.web.fields import Fields
from postsort.web.service import service
from postsort.web.wording import job_title, keyer_detail, reason_title

routes = Blueprint("keying", __name__)

MOST_CLAIMED = 10
_BLIND_DETAIL = "Key what you see. The machine's reading is hidden."

Json = dict[str, Any]


@routes.get("/")
def page() -> str:
    # Unsaved answers wait in the browser under this name, so none reaches another database.
    scope = hashlib.sha256(f"{current_app.secret_key!r} {g.keyer}".encode()).hexdigest()[:16]
    return render_template("keying.html", scope=scope, claim_seconds=service().claim_seconds)


@routes.post("/api/claim")
def claim() -> Json:
    """Keep the pieces in `holding`, give up the desk's others, and claim `want` more."""
    fields, seconds = Fields(), service().claim_seconds
    desk, holding, skipped = fields.key("desk"), fields.ids("holding"), fields.ids("skipped")
    want, job_id = fields.number("want", MOST_CLAIMED), fields.job()
    with service().write() as connection:
        kept = review_queue.keep_claims(connection, desk, holding, seconds)
        pieces = review_queue.claim(connection, desk, want, seconds, job_id, skipped)
        shown = [_as_shown(connection, piece) for piece in pieces]
        pictures = [review_queue.load_picture(connection, piece.id) for piece in pieces]
    # Turning a picture takes a moment, so it is done once the database is free again.
    for piece, picture in zip(shown, pictures, strict=True):
        piece["image"] = _data_url(picture)
    return {"pieces": shown, "lost": sorted(set(holding) - kept)}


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
        code=None if code is None else parse_code(code),
        insist=fields.flag("insist"),
        compared=fields.flag("compared"),
        turned=turned,
        seal=fields.key_or_none("seal"),
    )
    request = _request(fields)
    with service().write() as connection:
        outcome = decisions.answer_piece(connection, service().checks, request, given)
    return asdict(outcome)


@routes.post("/api/undo")
def undo() -> Json:
    request = _request(Fields())
    with service().write() as connection:
        outcome = decisions.undo(connection, request, service().claim_seconds)
    return asdict(outcome)


@routes.get("/api/blanks")
def count_blanks() -> Json:
    fields = Fields()
    with service().database.read() as connection:
        return {"count": decisions.count_blanks(connection, fields.key("desk"), fields.job())}


@routes.post("/api/blanks")
def reject_blanks() -> Json:
    fields = Fields()
    request, job_id = _request(fields), fields.job()
    with service().write() as connection:
        count = decisions.reject_blanks(connection, request, job_id)
    return {"outcome": "saved", "message": f"{count:,} rejected"}


@routes.get("/api/queue")
def queue() -> Json:
    return {"jobs": service().queue.get()}


def _request(fields: Fields) -> Request:
    return Request(fields.key("request"), g.keyer, fields.key("desk"))


def _data_url(picture: Picture | None) -> str:
    """Empty for a picture that is missing or damaged. The page says so, and keying goes on."""
    with suppress(ScanError):
        if picture:
            media_type, content = picture.for_browser()
            return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return "data:,"


def _as_shown(connection: sa.Connection, piece: Piece) -> Json:
    """All that the page needs for a piece, so that showing it takes no request."""
    check = service().checks.of(connection, piece)
    shown = {
        "id": piece.id,
        "seal": piece.seal,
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
