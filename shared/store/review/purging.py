"""Delete the stored images of pieces that nobody needs to look at any more."""

import sqlalchemy as sa

from postsort.shared.store.clock import now
from postsort.shared.store.database import Database
from postsort.shared.store.review.review_queue import WAITING
from postsort.shared.store.tables import piece_images, pieces, review_items

_AT_A_TIME = 500
"""Images deleted in one transaction: keyers and workers get their turn in between."""


def purge_images(database: Database, days: float) -> int:
    """Delete the images of finished pieces that were read over `days` ago. Returns how many."""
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
    while True:
        with database.write() as connection:
            ids = connection.scalars(old.where(review_items.c.piece_id > last)).all()
            if not ids:
                break
            connection.execute(piece_images.delete().where(piece_images.c.piece_id.in_(ids)))
        purged, last = purged + len(ids), ids[-1]
    if purged:
        database.erase_deleted()
    return purged
