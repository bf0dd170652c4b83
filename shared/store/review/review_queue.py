"""The pieces that wait for a person, and who holds them.

A piece waits from the moment that its row is written until someone decides it. A desk (one open
keying page) claims a few at a time. A claim runs out unless the desk renews it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.rules import Box
from postsort.shared.statuses import Status
from postsort.shared.store.clock import lease_holds, now
from postsort.shared.store.tables import piece_images, pieces, review_items

REVIEW, AUDIT = "review", "audit"
LARGEST_ID = 2**63 - 1
_LARGEST_CLOSE_UP = 0.25
"""A code that fills more of its picture than this is large enough as it is."""
_RETURN_SECONDS = 30
"""After an outage, pages have at least this long to come back for their pieces."""

WAITING = review_items.c.waiting == sa.true()
UNCLAIMED = ~lease_holds(review_items.c.claimed_until, review_items.c.lease_seconds)
RELEASED = {"claimed_by": None, "claimed_until": None}
_HAS_HOLDER = review_items.c.claimed_by > ""
"""As a range, so that the index finds the few pieces that are held."""
_IN_FEED_ORDER = (review_items.c.queue_key, review_items.c.piece_id)
_IN_TURN = (review_items.c.priority.desc(), review_items.c.job_id, *_IN_FEED_ORDER)
_WAITING_RANGE = review_items.c.waiting > sa.literal(False)
_IN_JOB_ORDER = (review_items.c.waiting, *_IN_FEED_ORDER)


class Action(StrEnum):
    """What a decision does to a piece."""

    KEYED = "keyed"
    """The piece becomes `reviewed`."""
    REJECTED = "rejected"
    """The piece becomes `rejected`."""
    BLANK = "rejected_blank"
    """The same, for one of many blank pages at once."""
    AGREED = "agreed"
    """An audit bore the machine out. The row stays as it is."""
    DISAGREED = "disagreed"
    """An audit's blind answer differed. The row stays as it is, and the piece waits on."""


class NoSuchPiece(UsageError):
    def __init__(self, piece_id: int) -> None:
        super().__init__(f"There is no piece {piece_id}. `postsort results` lists the pieces.")


class Desk(NamedTuple):
    """One open keying page."""

    sign_in: str
    page: str

    @property
    def holder(self) -> str:
        """What `claimed_by` has for its pieces."""
        return f"{self.sign_in} {self.page}"

    @property
    def held_under_sign_in(self) -> sa.ColumnElement[bool]:
        """Held by any page of the same sign-in, such as the one before a reload."""
        return review_items.c.claimed_by.startswith(f"{self.sign_in} ", autoescape=True)


@dataclass(frozen=True)
class Piece:
    """A row of the results, with what the queue knows of it."""

    id: int
    job_id: int
    source: str
    page: int
    digest: int
    """Of its content. A restore gives ids out again, so an answer names this too."""
    status: Status
    reason: str | None
    detail: str | None
    code: str | None
    bin: str | None
    guess: str | None
    runner_up: str | None
    margin: float | None
    reviewed_by: str | None
    created_at: datetime
    kind: str | None
    """REVIEW or AUDIT; None for a piece that was never in the queue."""
    priority: int | None
    waiting: bool | None
    doubt: Box | None
    blind_code: str | None
    """An audit's first answer, when it differed from the machine's; empty for unreadable."""
    box: Box | None
    one_character: bool | None
    image_in_file: bool | None
    """A new plan put it in review without opening its file, so no picture is stored."""

    @property
    def in_audit(self) -> bool:
        return self.kind == AUDIT and bool(self.waiting)

    @property
    def blind(self) -> bool:
        """Whether the machine's reading must be kept from the keyer."""
        return self.in_audit and self.blind_code is None

    @property
    def close_up(self) -> Box | None:
        """The box to show enlarged. An audit has none, since it also tests where the code is."""
        if self.blind or not self.box:
            return None
        left, top, right, bottom = self.box
        return self.box if (right - left) * (bottom - top) <= _LARGEST_CLOSE_UP else None


_PIECES = sa.select(
    *pieces.c[
        "id", "job_id", "source", "page", "digest", "status", "reason", "detail", "code", "bin"
    ],
    *pieces.c["guess", "runner_up", "margin", "reviewed_by", "created_at"],
    *review_items.c["kind", "priority", "waiting", "doubt", "blind_code"],
    *review_items.c["box", "one_character", "image_in_file"],
).outerjoin_from(pieces, review_items)


def _piece(row: sa.Row[*tuple[Any, ...]]) -> Piece:
    values = row._asdict()
    values["status"] = Status(row.status)
    values["doubt"] = row.doubt and tuple(row.doubt)
    values["box"] = row.box and tuple(row.box)
    return Piece(**values)


def load_piece(connection: sa.Connection, piece_id: int) -> Piece:
    if 0 < piece_id <= LARGEST_ID:
        for row in connection.execute(_PIECES.where(pieces.c.id == piece_id)).all():
            return _piece(row)
    raise NoSuchPiece(piece_id)


def load_pictures(connection: sa.Connection, piece_id: int) -> list[Picture]:
    """The side that likely holds the destination, then any other. Empty if none is stored."""
    query = sa.select(*piece_images.c["content", "turn", "other_content", "other_turn"])
    row = connection.execute(query.filter_by(piece_id=piece_id)).first()
    return [Picture(*side) for side in (row[:2], row[2:]) if side[0] is not None] if row else []


def claimed_by(desk: Desk, seconds: float) -> dict[str, Any]:
    """The values of a review item that a desk holds from now on."""
    return {"claimed_by": desk.holder, "claimed_until": now(seconds), "lease_seconds": seconds}


def in_job(job_id: int | None) -> sa.ColumnElement[bool]:
    return sa.true() if job_id is None else review_items.c.job_id == job_id


def waiting_pieces(
    connection: sa.Connection, kind: str, job_id: int | None, limit: int | None
) -> list[Piece]:
    """Urgent jobs first, then the oldest job, and each job in feed order."""
    query = _PIECES.where(WAITING, review_items.c.kind == kind, in_job(job_id))
    return [_piece(row) for row in connection.execute(query.order_by(*_IN_TURN).limit(limit))]


def keep_claims(
    connection: sa.Connection, desk: Desk, holding: Collection[int], seconds: float
) -> set[int]:
    """Renew the desk's claims on `holding` and give up its others. Returns those it still has."""
    held = review_items.c.piece_id.in_(holding)
    own = review_items.c.claimed_by == desk.holder
    connection.execute(review_items.update().where(own, ~held).values(RELEASED))
    # Naming the pieces is enough for the database to find them; `waiting` would mislead it.
    still_free = sa.case((WAITING & (own | UNCLAIMED), 1), else_=0) == 1
    return set(_hold(connection, desk, seconds, held & still_free))


def claim(
    connection: sa.Connection,
    desk: Desk,
    count: int,
    seconds: float,
    job_id: int | None = None,
    skipped: Collection[int] = (),
) -> list[Piece]:
    """Give the desk the next `count` pieces that nobody holds."""
    # With `waiting` as a range, only the job's own index has this order. Otherwise Postgres walks
    # the primary key, past every piece that was ever decided.
    waiting, order = (WAITING, _IN_TURN) if job_id is None else (_WAITING_RANGE, _IN_JOB_ORDER)
    free = (
        sa.select(review_items.c.piece_id)
        .where(waiting, UNCLAIMED, in_job(job_id), review_items.c.piece_id.not_in(skipped))
        .order_by(*order)
        .limit(count)
        .with_for_update(skip_locked=True)
    )
    ids = connection.scalars(free).all()
    if not ids:
        return []
    _hold(connection, desk, seconds, review_items.c.piece_id.in_(ids))
    query = _PIECES.where(pieces.c.id.in_(ids)).order_by(*_IN_TURN)
    return [_piece(row) for row in connection.execute(query)]


def take_over(connection: sa.Connection, desk: Desk, piece_id: int, seconds: float) -> bool:
    """Give the desk a waiting piece, unless someone else holds it."""
    free = sa.case((WAITING & (desk.held_under_sign_in | UNCLAIMED), 1), else_=0) == 1
    return bool(_hold(connection, desk, seconds, (review_items.c.piece_id == piece_id) & free))


def release_claims(connection: sa.Connection, sign_in: str) -> None:
    """Free the pieces of every page of a sign-in."""
    held = _HAS_HOLDER & Desk(sign_in, "").held_under_sign_in
    connection.execute(review_items.update().where(held).values(RELEASED))


def make_up_for_outage(connection: sa.Connection, outage_seconds: float, seconds: float) -> None:
    """Give back the time that claims lost in an outage that has just ended, up to `seconds`."""
    given_back = min(outage_seconds, seconds)
    run_down = (
        sa.select(review_items.c.piece_id)
        .where(
            _HAS_HOLDER, review_items.c.claimed_until.between(now(-outage_seconds), now(given_back))
        )
        # A locked claim is being renewed or answered, and waiting for it could deadlock.
        .with_for_update(skip_locked=True)
        .correlate(None)
    )
    renew = review_items.update().where(review_items.c.piece_id.in_(run_down))
    until = now(min(max(given_back, _RETURN_SECONDS), seconds))
    connection.execute(renew.values(claimed_until=until, lease_seconds=seconds))


def _hold(
    connection: sa.Connection, desk: Desk, seconds: float, which: sa.ColumnElement[bool]
) -> list[int]:
    update = review_items.update().where(which).values(claimed_by(desk, seconds))
    return list(connection.scalars(update.returning(review_items.c.piece_id)))
