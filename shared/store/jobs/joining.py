"""Fit the pieces of a --duplex batch to the rows that their sides have already.

A side that came alone has its row. When its partner comes, that row becomes the row of both.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from xxhash import xxh3_64_intdigest

from postsort.shared.feed_order import feed_key
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.statuses import Status
from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.jobs.failures import IS_OPEN
from postsort.shared.store.jobs.queueing import ReviewItem
from postsort.shared.store.jobs.records import load_job
from postsort.shared.store.jobs.revising import Reread, revise_pieces
from postsort.shared.store.jobs.sides import Side, SidedPiece, pieces_by_place, replace_sides
from postsort.shared.store.piece_writes import Identity, Row, delete_pieces, update_pieces
from postsort.shared.store.review.decisions import lock_pieces
from postsort.shared.store.review.review_queue import load_piece
from postsort.shared.store.tables import decisions, pieces, review_items


class NewPiece(NamedTuple):
    row: Row
    item: ReviewItem | None
    sides: Sequence[Side]


def join_sides(
    connection: sa.Connection,
    job_ids: Collection[int],
    rows: Sequence[Row],
    items: Mapping[Identity, ReviewItem],
    sides: Mapping[Identity, Sequence[Side]],
) -> list[NewPiece]:
    """Complete the rows that these pieces add a side to, and return the pieces that are new."""
    sources = {side.source for both in sides.values() for side in both}
    known = pieces_by_place(connection, job_ids, sources)
    new = []
    for identity, row in {row.identity: row for row in rows}.items():
        piece = NewPiece(row, items.get(identity), sides[identity])
        near = {old.id: old for side in piece.sides for old in known.get(side.place, ())}
        related = [old for old in near.values() if _share_an_image(old.sides, piece.sides)]
        if any(_adds_nothing(piece, old) for old in related):
            continue
        if outdated := [old.id for old in related if old.has_failed]:
            delete_pieces(connection, pieces.c.id.in_(outdated) & IS_OPEN)
        read = [old for old in related if not old.has_failed]
        at_hand = (old for old in read if not old.has_moved)
        partial = next((old for old in at_hand if _completes(piece.sides, old.sides)), None)
        if any(old is not partial and old.sides[0].is_same_image(piece.sides[0]) for old in read):
            piece = piece._replace(row=_known_by_both_sides(piece))
        if partial:
            _complete(connection, partial, piece)
        else:
            new.append(piece)
    return new


def _share_an_image(old: Sequence[Side], new: Sequence[Side]) -> bool:
    return any(one.is_same_image(other) for one in old for other in new)


def _adds_nothing(piece: NewPiece, old: SidedPiece) -> bool:
    """A half-written side may be recorded after the whole one."""

    def is_known(side: Side) -> bool:
        return any(
            (side.is_same_image(known) and side.failure == known.failure)
            or (side.failure and not known.failure and side.place == known.place)
            for known in old.sides
        )

    # The missing tail of a half-written file passed for a second page.
    lost_its_tail = len(piece.sides) == 1 and _is_failed_tail(old.sides[-1], piece.sides[0])
    return all(map(is_known, piece.sides)) and not lost_its_tail


def _completes(new: Sequence[Side], old: Sequence[Side]) -> bool:
    """Whether every side of the old piece is in the new one, or had failed and is read again."""
    return all(
        any(
            known.is_same_image(side)
            or (known.failure and known.place == side.place)
            or _is_failed_tail(known, side)
            for side in new
        )
        for known in old
    )


def _is_failed_tail(known: Side, side: Side) -> bool:
    return bool(known.failure) and known.source == side.source and known.page > side.page


def _known_by_both_sides(piece: NewPiece) -> Row:
    """The row with a digest of its own. Two letters may have the very same blank first side."""
    digest = xxh3_64_intdigest(repr([side.digest for side in piece.sides]).encode()) >> 1
    return piece.row._replace(digest=~digest if piece.row.digest < 0 else digest, pixel_digest=None)


def _complete(connection: sa.Connection, old: SidedPiece, piece: NewPiece) -> None:
    lock_pieces(connection, [old.id])
    stored, row = load_piece(connection, old.id), piece.row
    held = lease_holds(review_items.c.claimed_until, review_items.c.lease_seconds)
    if connection.scalar(sa.select(held).where(review_items.c.piece_id == old.id)):
        # An answer names the digest, so one from a keyer who saw only one side is refused.
        row = _known_by_both_sides(piece)
    chosen = pieces.c.id == old.id
    if row.identity != (stored.source, stored.page, stored.digest):
        identity = dict(zip(("source", "page", "digest"), row.identity, strict=True))
        update_pieces(connection, chosen, **identity, feed_key=feed_key(row.source))
    replace_sides(connection, old.id, piece.sides)

    is_plain = row.status == Status.ACCEPTED or row.reason in ("conflict", "not_in_plan")
    differs = is_plain and not is_same_code(row.guess or "", stored.code or "")
    if differs and stored.status == Status.REVIEWED and row.reason != "conflict":
        detail = f"One side was keyed as {stored.code}, and the other has {row.guess}."
        row = row._replace(
            status=Status.REVIEW, reason="conflict", detail=detail, code=None, bin=None
        )
    if stored.status == Status.REJECTED or differs or row.reason == "conflict":
        _ask_again(connection, old.id)
    revise_pieces(connection, load_job(connection, old.job_id), {old.id: Reread(row, piece.item)})


def _ask_again(connection: sa.Connection, piece_id: int) -> None:
    """Withdraw what a person answered without having seen the other side."""
    standing = decisions.update().filter_by(piece_id=piece_id, undone_at=None)
    if connection.execute(standing.values(undone_at=now())).rowcount:
        entry = review_items.update().filter_by(piece_id=piece_id)
        connection.execute(entry.values(waiting=True, blind_code=None))
        unanswered = dict.fromkeys(("code", "bin", "reviewed_by"))
        update_pieces(connection, pieces.c.id == piece_id, status=Status.REVIEW, **unanswered)
