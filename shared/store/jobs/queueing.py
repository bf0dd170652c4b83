"""Put pieces before keyers: their entries in the queue, and their pictures."""

import json
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import sqlalchemy as sa

from postsort.shared.feed_order import queue_key
from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.rules import Box
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.piece_writes import Row
from postsort.shared.store.tables import jobs, piece_images, review_items


class ReviewItem(NamedTuple):
    """What a keyer needs of a piece that goes to review or audit. Boxes are on the upright page."""

    kind: str
    picture: Picture | None
    box: Box | None = None
    doubt: Box | None = None
    one_character: bool = False
    other_side: Picture | None = None


def is_audited(row: Row, share: float) -> bool:
    """Drawn by the piece's identity and not by chance, so a batch read twice is the same."""
    return crc32(row.source.encode(), row.digest + row.page) < share * 2**32


def queue_for_keyers(
    connection: sa.Connection, job_id: int, queued: Sequence[tuple[int, Row, ReviewItem]]
) -> None:
    """Add these pieces, each given with its id, to the queue. Their pictures are stored apart."""
    if not queued:
        return
    priority = connection.execute(sa.select(jobs.c.priority).filter_by(id=job_id)).scalar_one()
    entries = [
        (
            piece_id,
            item.kind,
            item.box and json.dumps(item.box),
            item.doubt and json.dumps(item.doubt),
            item.one_character,
            queue_key(row.source, row.page),
            item.picture is None,
        )
        for piece_id, row, item in queued
    ]
    columns = "piece_id", "kind", "box", "doubt", "one_character", "queue_key", "image_in_file"
    insert_rows(
        connection, review_items, columns, entries, {"job_id": job_id, "priority": priority}
    )


def store_pictures(connection: sa.Connection, items: Sequence[tuple[int, ReviewItem]]) -> None:
    images = [
        (piece_id, *item.picture, *(item.other_side or (None, None)))
        for piece_id, item in items
        if item.picture
    ]
    if images:
        columns = "piece_id", "content", "turn", "other_content", "other_turn"
        insert_rows(connection, piece_images, columns, images, {})
