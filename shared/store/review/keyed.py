"""The pieces that people have keyed, as samples for a site's own model."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from PIL import Image

from postsort.shared.store.review.audit import SAMPLING_WEIGHT
from postsort.shared.store.review.review_queue import AUDIT, WAITING, Action
from postsort.shared.store.tables import decisions, jobs, piece_images, pieces, review_items


@dataclass(frozen=True)
class KeyedPiece:
    id: int
    source: str
    page: int
    png: bytes
    """The framed page, turned upright if the keyer turned it."""
    code: str
    weight: float
    """How many pieces of the mail it stands for."""
    audited: bool


def keyed_pieces(connection: sa.Connection) -> Iterator[KeyedPiece]:
    """Every piece with a person's code and a stored image, oldest first.

    Reviewed pieces are the hard ones, and each stands for itself alone. The audited ones share
    out between them all the pieces that the machine accepted.
    """
    turned = (
        sa.select(decisions.c.turned)
        .where(
            decisions.c.piece_id == pieces.c.id,
            decisions.c.undone_at.is_(None),
            decisions.c.action != Action.DISAGREED,
        )
        # A correction in the terminal turns nothing, so the keyer's turn before it holds.
        .order_by(decisions.c.turned == 0, decisions.c.id.desc())
        .limit(1)
    )
    query = (
        sa.select(
            *pieces.c["id", "source", "page", "code"],
            piece_images.c.png,
            review_items.c.kind,
            SAMPLING_WEIGHT.label("drawn_from"),
            turned.scalar_subquery().label("turned"),
        )
        .join_from(review_items, pieces)
        .join(piece_images, piece_images.c.piece_id == pieces.c.id)
        .join(jobs, jobs.c.id == pieces.c.job_id)
        .where(~WAITING, pieces.c.code.is_not(None))
        .order_by(pieces.c.id)
    )
    scale = _audit_scale(connection)
    for row in connection.execute(query.execution_options(yield_per=200)):
        audited = row.kind == AUDIT
        weight = scale * float(row.drawn_from) if audited else 1.0
        png = _turn(row.png, row.turned) if row.turned else row.png
        yield KeyedPiece(row.id, row.source, row.page, png, row.code, weight, audited)


def _audit_scale(connection: sa.Connection) -> float:
    """Makes the weights of the finished audits add up to the number of accepted pieces."""
    drawn_from = connection.scalar(
        sa.select(sa.func.sum(SAMPLING_WEIGHT))
        .join_from(review_items, jobs, jobs.c.id == review_items.c.job_id)
        .where(review_items.c.kind == AUDIT, ~WAITING)
    )
    if not drawn_from:
        return 0.0
    # Only the machine's accepting leaves a row without a reason, whatever people did to it later.
    accepted = sa.select(sa.func.count()).where(pieces.c.reason.is_(None))
    return connection.execute(accepted).scalar_one() / float(drawn_from)


def _turn(png: bytes, degrees: int) -> bytes:
    turned = io.BytesIO()
    with Image.open(io.BytesIO(png)) as image:
        image.rotate(-degrees, expand=True).save(turned, "PNG")
    return turned.getvalue()
