"""The pieces that people have keyed, as samples for a site's own model."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.pictures.upright import Picture
from postsort.shared.postal.countries import DEFAULT_COUNTRY
from postsort.shared.reading.frame import turn_box
from postsort.shared.reading.rules import Box
from postsort.shared.store.review.audit import SAMPLING_WEIGHT
from postsort.shared.store.review.review_queue import AUDIT, WAITING, Action
from postsort.shared.store.tables import decisions, jobs, piece_images, pieces, review_items

_SHOWS_ITS_CODE = piece_images.c.other_content.is_(None) | sa.func.coalesce(
    pieces.c.reason, ""
).not_in(["blank", "conflict", "no_address", "no_code"])
"""With these reasons, the keyer may have read the code from the other side."""


@dataclass(frozen=True)
class KeyedPiece:
    id: int
    source: str
    page: int
    image: bytes
    """A file of the whole piece, upright as the keyer saw it."""
    code: str
    weight: float
    """How many pieces of the mail it stands for."""
    audited: bool
    box: Box | None
    """Where on the image the machine took the code to be."""
    country: str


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
            *piece_images.c["content", "turn"],
            *review_items.c["kind", "box"],
            jobs.c.rules,
            SAMPLING_WEIGHT.label("drawn_from"),
            turned.scalar_subquery().label("turned"),
        )
        .join_from(review_items, pieces)
        .join(piece_images, piece_images.c.piece_id == pieces.c.id)
        .join(jobs, jobs.c.id == pieces.c.job_id)
        .where(~WAITING, pieces.c.code.is_not(None), _SHOWS_ITS_CODE)
        .order_by(pieces.c.id)
    )
    scale = _audit_scale(connection)
    for row in connection.execute(query.execution_options(yield_per=200)):
        audited = row.kind == AUDIT
        weight = scale * float(row.drawn_from) if audited else 1.0
        turn = (row.turn + (row.turned or 0)) % 360
        image = Picture(row.content, turn).as_png() if turn else row.content
        # A keyer turns by quarters, which move a box alike on a page of any shape.
        box = row.box and turn_box(tuple(row.box), (1, 1), row.turned or 0)
        country = row.rules.get("country", DEFAULT_COUNTRY)
        yield KeyedPiece(
            row.id, row.source, row.page, image, row.code, weight, audited, box, country
        )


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
