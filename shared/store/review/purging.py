"""Delete the stored images of pieces that nobody needs to look at any more."""

import math

import sqlalchemy as sa

from postsort.shared.store.clock import now
from postsort.shared.store.database import Database
from postsort.shared.store.review.decisions import lock_pieces
from postsort.shared.store.review.review_queue import WAITING, load_piece
from postsort.shared.store.tables import piece_images, pieces, review_items

_AT_A_TIME = 500
"""Images deleted in one transaction: keyers and workers get their turn in between."""


def purge_images(database: Database, days: float, enough: float = math.inf) -> int:
    """Delete the images of finished pieces that were read over `days` ago. Returns how many.

    It stops early once it has deleted `enough`.
    """
    old = (
        sa.select(review_items.c.piece_id)
        .join(pieces)
        .join(piece_images, piece_images.c.piece_id == pieces.c.id)
        .where(~WAITING, pieces.c.created_at <= now(-days * 86_400))
        .order_by(review_items.c.piece_id)
        .limit(_AT_A_TIME)
        # An undo must not put a piece back in the queue while its image is being deleted.
        .with_for_update(of=review_items)
    )
    purged = last = 0
    while purged < enough:
        with database.write() as connection:
            ids = connection.scalars(old.where(review_items.c.piece_id > last)).all()
            if not ids:
                break
            connection.execute(piece_images.delete().where(piece_images.c.piece_id.in_(ids)))
        purged, last = purged + len(ids), ids[-1]
    if purged:
        database.erase_deleted()
    return purged


def erase_image(database: Database, piece_id: int, digest: int | None = None) -> bool:
    """Delete one piece's image, even if it waits. False if it has none, or another `digest`.

    A piece in review waits on, to be keyed from the letter. An audit is called off.
    """
    with database.write() as connection:
        lock_pieces(connection, [piece_id])
        piece = load_piece(connection, piece_id)
        if digest not in (None, piece.digest):
            return False
        if piece.image_in_file:
            # Its file stays as it is, and is no longer shown.
            entry = review_items.update().filter_by(piece_id=piece_id)
            connection.execute(entry.values(image_in_file=False))
        elif not connection.execute(piece_images.delete().filter_by(piece_id=piece_id)).rowcount:
            return False
        if piece.in_audit:
            connection.execute(review_items.delete().filter_by(piece_id=piece_id))
    database.erase_deleted()
    return True
