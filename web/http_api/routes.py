"""The API's requests. Their docstrings are part of the description."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from flask import Response, abort, current_app, request, url_for
from flask_smorest import Blueprint
from werkzeug.datastructures import FileStorage

from postsort.shared.intake.uploads.files import UploadedFile
from postsort.shared.intake.uploads.recipes import Asked
from postsort.shared.intake.uploads.refusals import JobCancelled
from postsort.shared.intake.uploads.waiting import wait_for_upload
from postsort.shared.monitoring.overview import gather_overview
from postsort.shared.names import stored_name
from postsort.shared.store.clock import time_as_text
from postsort.shared.store.jobs import ledger, uploads
from postsort.shared.store.jobs.records import HIGH, NORMAL, Job, latest_job, numbered
from postsort.shared.store.jobs.uploads import Upload
from postsort.shared.store.reports.events import read_events
from postsort.shared.store.reports.periods import parse_period
from postsort.shared.store.reports.result_pages import page_of_results, results_by_id
from postsort.shared.store.reports.results import Filter
from postsort.shared.store.review.code_checks import parse_code
from postsort.shared.store.snapshots import snapshot
from postsort.web.http_api import answers, limits, parameters
from postsort.web.service import service

_ERRORS = {
    400: "The request is malformed.",
    401: "The key is missing, wrong or removed.",
    404: "There is no such job or upload.",
    409: "The request is well formed, and cannot be met. `cause` says why.",
    413: "The body is too large.",
    503: "The database is away. Send the request again.",
}
_WHERE_TO_ASK = {"Location": {"description": "Where to ask.", "schema": {"type": "string"}}}

View = Callable[..., Any]


class _Routes(Blueprint):
    ARGUMENTS_PARSER = parameters.Parser()


routes = _Routes("api", __name__, url_prefix=limits.PREFIX, description="Scans in, results out.")


def _route(
    method: str, rule: str, answer: type, meaning: str, *errors: int
) -> Callable[[View], View]:
    """Declare a request with its answer, and the `errors` that not every request can meet."""

    def declare(view: Any) -> Any:
        view = routes.doc(operationId=view.__name__)(view)
        view = routes.response(200, answer, description=meaning)(view)
        for status in sorted({400, 401, 413, 503, *errors}, reverse=True):
            describe = routes.alt_response(
                status, schema=answers.Error, description=_ERRORS[status]
            )
            view = describe(view)
        routes.add_url_rule(rule, view_func=view, methods=[method])
        return view

    return declare


def _given(schema: type, location: str) -> Any:
    return routes.arguments(schema, location=location, as_kwargs=True)


_may_be_pending = routes.alt_response(
    202,
    schema=answers.Stored,
    description="The files are stored for good, and their rows are not ready.",
    headers=_WHERE_TO_ASK,
    success=True,
)


@_route("POST", "/jobs/<name>/scans", answers.Sorted, "The rows.", 404, 409)
@_may_be_pending
@_given(parameters.JobPath, "path")
@_given(parameters.UploadQuery, "query")
@_given(parameters.UploadParts, "files")
def send_scans(name: str, file: list[FileStorage], wait: float, **options: Any) -> Response:
    """Send scans to a job, which is opened if need be

    The same name and bytes sent twice are one piece, so a request may always be sent again. The
    request that opens the job sets its reading options. Later ones may repeat them or leave them
    out, and are refused if they differ.
    """
    is_large = (request.content_length or 0) > limits.LARGE_UPLOAD_BYTES
    with service().turn_of_large_upload if is_large else nullcontext():
        upload = service().uploader.accept(name, list(map(_read, file)), _asked(**options))
    return _answer(name, upload, wait)


@_route("GET", "/jobs/<name>/uploads/<upload>", answers.Sorted, "The rows.", 404, 409)
@_may_be_pending
@_given(parameters.UploadPath, "path")
@_given(parameters.Wait, "query")
def get_upload(name: str, upload: str, wait: float) -> Response:
    """Get the rows of one upload, as they are now"""
    with service().database.read() as connection:
        found = uploads.find_upload(connection, _job(connection, name).id, upload)
    return _answer(name, found or abort(404, "The job has no such upload."), wait)


@_route("GET", "/jobs/<name>", answers.JobStatus, "As `postsort status JOB`.", 404)
@_given(parameters.JobPath, "path")
@_given(parameters.Nothing, "query")
def get_job(name: str) -> Response:
    """Get a job's progress, by its name or number"""
    with service().database.read() as connection:
        return _status(_job(connection, name))


@_route("POST", "/jobs/<name>/resume", answers.JobStatus, "The job.", 404, 409)
@_given(parameters.JobPath, "path")
@_given(parameters.Nothing, "query")
def resume_job(name: str) -> Response:
    """Resume a job of uploads that was cancelled"""
    with service().database.read() as connection:
        job = _job(connection, name)
    service().uploader.resume(job)
    return _status(job)


@_route("GET", "/results", answers.ResultsPage, "As `postsort results`.", 404, 409)
@_given(parameters.ResultsQuery, "query")
def get_results(after: int, limit: int, **given: Any) -> Response:
    """Get a page of the rows that match every filter"""
    period = parse_period(given.get("since"), given.get("until"))
    with snapshot(service().database) as connection:
        wanted = Filter(
            jobs=[_job(connection, name).id for name in given.get("job", ())],
            statuses=given.get("status", ()),
            codes=[parse_code(code) for code in given.get("code", ())],
            bins=given.get("bin", ()),
            sources=given.get("source", ()),
            max_margin=given.get("max_margin"),
            since=period.since,
            until=period.until,
        )
        return _json(vars(page_of_results(connection, wanted, after, limit)))


@_route("GET", "/events", answers.EventsPage, "As `postsort events`.", 409)
@_given(parameters.EventsQuery, "query")
def get_events(after: int, limit: int) -> Response:
    """Get a page of changes

    Whoever applies them in order ends with the rows of `results`.
    """
    return _json(vars(read_events(service().database, after, limit)))


def _asked(priority: str | None = None, **options: Any) -> Asked:
    tables = [(part, _read(options.pop(part))) for part in ("plan", "directory") if part in options]
    rank = None if priority is None else HIGH if priority == "high" else NORMAL
    return Asked(tuple(options.items()), tuple(tables), rank)


def _read(part: FileStorage) -> UploadedFile:
    return UploadedFile.of(part.filename or "", part.read())


def _job(connection: sa.Connection, name: str) -> Job:
    """Unlike a command, a request cannot name a job by its folder."""
    job = uploads.job_named(connection, stored_name(name)) or latest_job(connection, numbered(name))
    return job or abort(404, f"There is no job {name!r}.")


def _status(job: Job) -> Response:
    overview = gather_overview(service().database, str(job.id))
    figures = {"review": asdict(overview.backlog), "missorts": asdict(overview.missorts)}
    for progress in overview.jobs:
        return _json(overview.job_facts(progress) | figures)
    abort(404, "The job was deleted.")


def _answer(name: str, upload: Upload, wait: float) -> Response:
    database = service().database
    with service().place_to_wait() as has_place:
        states = wait_for_upload(database, upload, wait if has_place else 0)
    if not states:
        abort(404, "The job was deleted.")
    if ledger.CANCELLED in states:
        raise JobCancelled(name)
    location = url_for("api.get_upload", name=name, upload=upload.key)
    stored = {"job": upload.job_id, "upload": upload.key, "pieces": len(upload.pieces)}
    stored["location"] = location
    if states != {ledger.DONE}:
        return _json(stored, 202, Location=location)
    with database.read() as connection:
        rows = results_by_id(connection, uploads.piece_ids(connection, upload))
    return _json(stored | {"results": rows})


def _json(body: dict[str, Any], status: int = 200, **headers: str) -> Response:
    """Flask's own encoder would sort the columns, and write times as mail headers do."""
    text = json.dumps(body, default=time_as_text) + "\n"
    return current_app.response_class(text, status, headers, mimetype="application/json")
