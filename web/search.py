"""The page on which a supervisor finds pieces."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsort.shared.errors import UsageError
from postsort.shared.statuses import Status
from postsort.shared.store.jobs.records import all_jobs, find_job
from postsort.shared.store.reports.periods import parse_since, parse_until
from postsort.shared.store.review.code_checks import parse_code
from postsort.shared.store.review.search import Search, search_pieces
from postsort.shared.store.tables import jobs
from postsort.web.fields import Fields
from postsort.web.service import service

routes = Blueprint("search", __name__)

PAGE_SIZE = 50
_FIELDS = ("code", "bin", "file", "job", "status", "keyer", "since", "until")
_LONGEST_TEXT = 500


@routes.get("/search")
def page() -> ResponseReturnValue:
    typed = {name: text for name in _FIELDS if (text := request.args.get(name, "").strip())}
    form = {"typed": typed, "statuses": list(Status)}
    try:
        before = Fields().number("before") if "before" in request.args else None
        with service().database.read() as connection:
            search = _parse(connection, typed)
            found = search_pieces(connection, search, PAGE_SIZE + 1, before)
            their_jobs = all_jobs(connection, jobs.c.id.in_({row.job_id for row in found}))
    except UsageError as error:
        return render_template("search.html", problem=str(error), **form), 400
    older = None
    if len(found) > PAGE_SIZE:
        query: dict[str, Any] = {**typed, "before": found[PAGE_SIZE - 1].id}
        older = url_for("search.page", **query)
    by_id = {job.id: job for job in their_jobs}
    return render_template("search.html", found=found[:PAGE_SIZE], jobs=by_id, older=older, **form)


def _parse(connection: sa.Connection, typed: Mapping[str, str]) -> Search:
    if any(len(text) > _LONGEST_TEXT or "\0" in text for text in typed.values()):
        raise UsageError(f"A field takes text of up to {_LONGEST_TEXT} characters.")
    code, job, status, since, until = map(typed.get, ("code", "job", "status", "since", "until"))
    if status and status not in list(Status):
        raise UsageError(f"A status is one of {', '.join(Status)}.")
    return Search(
        code=code and parse_code(code),
        bin=typed.get("bin"),
        file=typed.get("file"),
        job=find_job(connection, job).id if job else None,
        status=Status(status) if status else None,
        keyer=typed.get("keyer"),
        since=_moment(parse_since, since) if since else None,
        until=_moment(parse_until, until) if until else None,
    )


def _moment(parse: Callable[[str], datetime], text: str) -> datetime:
    try:
        return parse(text)
    except UsageError:
        raise UsageError(
            f"A time is a date (2025-01-31), a time in UTC (2025-01-31 09:30) or an age (2h, 7d), "
            f"not {text!r}."
        ) from None
