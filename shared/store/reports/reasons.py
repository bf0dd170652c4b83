"""How many pieces of all jobs have each status and reason."""

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.tables import pieces


def count_by_reason(connection: sa.Connection) -> dict[tuple[str, str], int]:
    """The reason is empty where there is none."""
    # Accepted pieces have no reason, so most rows are counted in the index and never visited.
    accepted = sa.select(sa.literal(Status.ACCEPTED.value), sa.null(), sa.func.count())
    accepted = accepted.where(pieces.c.status == Status.ACCEPTED)
    others = (
        sa.select(pieces.c.status, pieces.c.reason, sa.func.count())
        .where(pieces.c.status.in_([status for status in Status if status != Status.ACCEPTED]))
        .group_by(pieces.c.status, pieces.c.reason)
    )
    counts = connection.execute(sa.union_all(others, accepted))
    return {(status, reason or ""): count for status, reason, count in counts}
