"""The rows of `results` a page at a time, as dictionaries that are ready for JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.store.reports.events import rows_by_id
from postsort.shared.store.reports.results import IN_FEED_ORDER, Filter
from postsort.shared.store.tables import jobs, pieces

_IDS_A_QUERY = 5000
_WITHIN_JOB = list(IN_FEED_ORDER)[1:]


class UnknownRow(UsageError):
    """A page cannot begin after a row that is gone."""


@dataclass(frozen=True)
class ResultPage:
    results: list[dict[str, Any]]
    after: int
    """The id of the last row, after which the next page begins."""
    more: bool


def page_of_results(
    connection: sa.Connection, wanted: Filter, after: int, limit: int
) -> ResultPage:
    """By job and then in feed order, after the row with that id. Give it a `snapshot`."""
    first_job, *place = _place_of(connection, after) if after else (0,)
    matching = sa.select(pieces.c.id).where(*wanted.conditions()).order_by(*_WITHIN_JOB)
    ids: list[int] = []
    # No index has feed order. Taking a job at a time, a page sorts only the jobs that it shows.
    later_jobs = sa.select(jobs.c.id).where(jobs.c.id >= first_job).order_by(jobs.c.id)
    for job in connection.scalars(later_jobs).all():
        if len(ids) <= limit and (not wanted.jobs or job in wanted.jobs):
            query = matching.where(pieces.c.job_id == job)
            if job == first_job:
                query = query.where(sa.tuple_(*_WITHIN_JOB) > tuple(place))
            ids += connection.scalars(query.limit(limit + 1 - len(ids)))
    shown = ids[:limit]
    return ResultPage(results_by_id(connection, shown), [after, *shown][-1], len(ids) > limit)


def results_by_id(connection: sa.Connection, ids: Sequence[int]) -> list[dict[str, Any]]:
    """In the order of `ids`, without any that are gone."""
    rows: dict[int, dict[str, Any]] = {}
    for start in range(0, len(ids), _IDS_A_QUERY):
        rows |= rows_by_id(connection, set(ids[start : start + _IDS_A_QUERY]))
    return [rows[piece_id] for piece_id in ids if piece_id in rows]


def _place_of(connection: sa.Connection, piece_id: int) -> Sequence[Any]:
    query = sa.select(*IN_FEED_ORDER).where(pieces.c.id == piece_id)
    if place := connection.execute(query).first():
        return place
    raise UnknownRow(f"There is no row {piece_id} to go on after. Start again at the first page.")
