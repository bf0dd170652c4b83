"""One piece's page, on which a supervisor sees its story, corrects it or erases its image."""

from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsort.shared.errors import UsageError
from postsort.shared.intake.redo.piece_pictures import PiecePictures
from postsort.shared.intake.whereabouts import check_file, stored_path
from postsort.shared.store.review import decisions, review_queue
from postsort.shared.store.review.code_checks import parse_code
from postsort.shared.store.review.purging import erase_image
from postsort.shared.store.review.review_queue import NoSuchPiece
from postsort.web.fields import Fields
from postsort.web.guard import write_as_signed_in
from postsort.web.images import data_url
from postsort.web.service import service

routes = Blueprint("piece", __name__)


@routes.get("/pieces/<int:piece_id>")
def page(piece_id: int, **refusal: Any) -> str:
    with service().database.read() as connection:
        try:
            piece = review_queue.load_piece(connection, piece_id)
        except NoSuchPiece:
            abort(404, f"There is no piece {piece_id}.")
        check = service().checks.of(connection, piece)
        pictures = PiecePictures.of(connection, piece)
        history = decisions.history(connection, piece_id)
        path = stored_path(connection, piece_id)
    return render_template(
        "piece.html",
        piece=piece,
        job=check.job,
        check=check,
        images=list(map(data_url, pictures.load())),
        history=history,
        file=check_file(path, piece.digest),
        **refusal,
    )


@routes.post("/pieces/<int:piece_id>/correct")
def correct(piece_id: int) -> ResponseReturnValue:
    choice, typed = request.form.get("choice"), request.form.get("code", "")
    try:
        code = None if choice == "reject" else parse_code(typed)
        answer = decisions.Answer(piece_id, Fields().digest(), code, insist=choice == "insist")
        with write_as_signed_in() as connection:
            outcome = decisions.correct_piece(connection, service().checks, g.keyer, answer)
    except UsageError as error:
        return page(piece_id, problem=str(error), typed=typed), 400
    if outcome.outcome == "saved":
        return redirect(url_for("piece.page", piece_id=piece_id), 303)
    doubted = outcome.outcome == "doubted"
    return page(piece_id, problem=outcome.message, typed=typed * doubted, doubted=doubted), 409


@routes.post("/pieces/<int:piece_id>/erase")
def erase(piece_id: int) -> ResponseReturnValue:
    if not erase_image(service().database, piece_id, Fields().digest()):
        return page(piece_id, problem="The image that you saw is no longer stored here."), 409
    return redirect(url_for("piece.page", piece_id=piece_id), 303)
