"""How much waits for a person, and how long it will take."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import sqlalchemy as sa

from postsort.shared.store.clock import now, read_clock
from postsort.shared.store.review.review_queue import AUDIT, REVIEW, WAITING, Action, in_job
from postsort.shared.store.tables import decisions, pieces, review_items

USUAL_PACE = 900
"""Pieces an hour for one keyer. It stands in for the measured pace while nobody is keying."""
_PACE_SECONDS = 15 * 60
_FEWEST_GAPS = 4
_LATEST_ANSWERS = 100
_BREAK_SECONDS = 60
"""A longer gap between two answers is a break. The keying page measures its pace the same way."""
_LEFT_SECONDS = 120
"""A keyer who has answered nothing for so long has left."""

COUNTS_FOR_PACE = sa.and_(
    decisions.c.action.in_([Action.KEYED, Action.REJECTED, Action.AGREED]),
    decisions.c.undone_at.is_(None),
    decisions.c.was_waiting,
)
"""The answers that were given one at a time, to pieces from the queue."""


@dataclass(frozen=True)
class Backlog:
    waiting: int
    """Pieces whose status is `review`."""
    audits: int
    """Accepted pieces that wait to be keyed blind."""
    oldest: datetime | None
    oldest_piece: int | None
    keyed_per_hour: float | None
    """The sum of the paces of those who are keying now, with their breaks left out."""
    seconds_to_clear: float


def review_backlog(connection: sa.Connection, job_id: int | None = None) -> Backlog:
    (waiting, first), (audits, first_audit) = (
        connection.execute(
            sa.select(sa.func.count(), sa.func.min(review_items.c.piece_id)).where(
                review_items.c.kind == kind, WAITING, in_job(job_id)
            )
        ).one()
        for kind in (REVIEW, AUDIT)
    )
    oldest_piece = min(filter(None, (first, first_audit)), default=None)
    oldest = connection.scalar(sa.select(pieces.c.created_at).filter_by(id=oldest_piece or 0))
    pace = _keying_pace(connection)
    seconds = (waiting + audits) / (pace or USUAL_PACE) * 3600
    return Backlog(waiting, audits, oldest, oldest_piece, pace, seconds)


def waiting_by_job(connection: sa.Connection, *kinds: str) -> dict[int, int]:
    """How many pieces of those kinds wait, for each job that has any."""
    query = (
        sa.select(review_items.c.job_id, sa.func.count())
        .where(review_items.c.kind.in_(kinds), WAITING)
        .group_by(review_items.c.job_id)
    )
    return dict(connection.execute(query).all())


def _keying_pace(connection: sa.Connection) -> float | None:
    query = sa.select(decisions.c.keyer, decisions.c.decided_at).where(
        decisions.c.decided_at > now(-_PACE_SECONDS), COUNTS_FOR_PACE
    )
    answered: defaultdict[str, list[float]] = defaultdict(list)
    for keyer, moment in connection.execute(query.order_by(decisions.c.decided_at)):
        answered[keyer].append(moment.timestamp())
    left_by = read_clock(connection).timestamp() - _LEFT_SECONDS
    present = [times[-_LATEST_ANSWERS:] for times in answered.values() if times[-1] > left_by]
    return sum(map(pace_of, present)) or None


def pace_of(times: list[float]) -> float:
    """Pieces an hour, or 0 while there are too few answers to tell."""
    gaps = [later - earlier for earlier, later in pairwise(times)]
    keying = [gap for gap in gaps if gap < _BREAK_SECONDS]
    return 3600 * len(keying) / max(sum(keying), 1) if len(keying) >= _FEWEST_GAPS else 0
