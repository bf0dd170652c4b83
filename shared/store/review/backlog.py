"""How much waits for a person, and how long it will take."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from postsort.shared.store.clock import now, read_clock
from postsort.shared.store.review.review_queue import AUDIT, REVIEW, WAITING, Action, in_job
from postsort.shared.store.tables import decisions, pieces, review_items

USUAL_PACE = 900
"""Pieces an hour for one keyer. It stands in for the measured pace while nobody is keying."""
_PACE_SECONDS = 15 * 60
_FEWEST_FOR_PACE = 5


@dataclass(frozen=True)
class Backlog:
    waiting: int
    """Pieces whose status is `review`."""
    audits: int
    """Accepted pieces that wait to be keyed blind."""
    oldest: datetime | None
    oldest_piece: int | None
    keyed_per_hour: float | None
    """By all keyers together, in the last quarter of an hour."""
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


def waiting_by_job(connection: sa.Connection) -> dict[int, int]:
    """Review and audit pieces together, for each job that has any."""
    query = (
        sa.select(review_items.c.job_id, sa.func.count())
        .where(review_items.c.kind.in_([REVIEW, AUDIT]), WAITING)
        .group_by(review_items.c.job_id)
    )
    return dict(connection.execute(query).all())


def _keying_pace(connection: sa.Connection) -> float | None:
    query = sa.select(sa.func.count(), sa.func.min(decisions.c.decided_at)).where(
        decisions.c.decided_at > now(-_PACE_SECONDS),
        decisions.c.action.in_([Action.KEYED, Action.REJECTED, Action.AGREED]),
        decisions.c.undone_at.is_(None),
        decisions.c.was_waiting,
    )
    count, first = connection.execute(query).one()
    if count < _FEWEST_FOR_PACE:
        return None
    return float(count * 3600 / max(60, (read_clock(connection) - first).total_seconds()))
