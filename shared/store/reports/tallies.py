"""Reasons, bins, margins and pace, counted for the dashboard."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.clock import now, read_clock
from postsort.shared.store.jobs.records import Job
from postsort.shared.store.tables import batches, pieces

_BARS = 40
_SAMPLE = 5000
_SHARE_ON_AXIS = 0.99


@dataclass(frozen=True)
class Histogram:
    """Bar n counts the margins from n to n + 1 times `step`; the last also counts all above."""

    single_digits: bool
    threshold: float
    step: float
    counts: tuple[int, ...]


def read_lately(connection: sa.Connection, seconds: float) -> tuple[int, float]:
    """The pieces read in the last `seconds`, and the pace an hour since the first of them."""
    query = sa.select(sa.func.sum(batches.c.pieces), sa.func.min(batches.c.done_at))
    count, first = connection.execute(query.where(batches.c.done_at > now(-seconds))).one()
    if not count:
        return 0, 0.0
    return count, count * 3600 / max(5, (read_clock(connection) - first).total_seconds())


def count_reasons(connection: sa.Connection, job: Job) -> list[tuple[str, int]]:
    """Why pieces were sent to review, keyed since or not; the commonest first."""
    return _counts(
        connection, job, pieces.c.reason, [Status.REVIEW, Status.REVIEWED, Status.REJECTED]
    )


def count_bins(connection: sa.Connection, job: Job) -> list[tuple[str, int]]:
    """The fullest first."""
    return _counts(connection, job, pieces.c.bin, [Status.ACCEPTED, Status.REVIEWED])


def margin_histograms(connection: sa.Connection, job: Job) -> list[Histogram]:
    """One for codes and one for single digits, if it has them: each has a scale of its own."""
    kinds = (_histogram(connection, job, single_digits) for single_digits in (False, True))
    return [histogram for histogram in kinds if histogram]


def _counts(
    connection: sa.Connection, job: Job, column: sa.ColumnElement[str], statuses: list[Status]
) -> list[tuple[str, int]]:
    query = (
        sa.select(column, sa.func.count())
        .where(pieces.c.job_id == job.id, pieces.c.status.in_(statuses), column.is_not(None))
        .group_by(column)
        .order_by(sa.func.count().desc(), column)
    )
    return [(name, count) for name, count in connection.execute(query)]


def _histogram(connection: sa.Connection, job: Job, single_digits: bool) -> Histogram | None:
    length = sa.func.length(pieces.c.guess)
    which = (
        pieces.c.job_id == job.id,
        # With the statuses named, SQLite uses the index that visits rows in their stored order.
        pieces.c.status.in_([Status.ACCEPTED, Status.REVIEW, Status.REVIEWED, Status.REJECTED]),
        length == 1 if single_digits else length > 1,
        pieces.c.margin < float("inf"),
    )
    sample = sorted(connection.scalars(sa.select(pieces.c.margin).where(*which).limit(_SAMPLE)))
    if not sample:
        return None
    threshold = job.recipe.digit_threshold if single_digits else job.recipe.code_threshold
    step = _step(sample[int(_SHARE_ON_AXIS * len(sample))], threshold)
    # Rounded and not cast: SQLite's cast cuts off where Postgres's rounds.
    bar = sa.func.round(pieces.c.margin / step - 0.5 + 1e-9).label("bar")
    counts: Counter[int] = Counter()
    for number, count in connection.execute(
        sa.select(bar, sa.func.count()).where(*which).group_by("bar")
    ):
        counts[min(max(int(number), 0), _BARS - 1)] += count
    return Histogram(single_digits, threshold, step, tuple(counts[n] for n in range(_BARS)))


def _step(largest: float, threshold: float) -> float:
    """A bar's width. Unless it is far off, the threshold is on the axis and between two bars."""
    step = max(largest, min(1.2 * threshold, 3 * largest), 1e-3) / _BARS
    bars_below = int(threshold / step)
    return threshold / bars_below if bars_below else step
