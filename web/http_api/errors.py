"""Errors as JSON: a sentence for a person, and a `cause` for a program."""

import re
from collections.abc import Iterator
from typing import Any

from flask import Response, current_app, jsonify
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.uploads import refusals
from postsort.shared.scans.limits import MEBIBYTE
from postsort.shared.store.reports.events import UnknownSeq
from postsort.shared.store.reports.periods import EmptyPeriod
from postsort.shared.store.reports.result_pages import UnknownRow
from postsort.web.http_api.limits import LARGEST_UPLOAD_BYTES

TOO_LARGE = f"The request is too large. An upload may take {LARGEST_UPLOAD_BYTES // MEBIBYTE} MiB."

_CAUSES = {
    400: "bad_request",
    401: "unauthorized",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    431: "too_large",
    503: "unavailable",
}
_REFUSALS: dict[type[PostsortError], tuple[int, str]] = {
    refusals.FolderJob: (409, "folder_job"),
    refusals.JobCancelled: (409, "job_cancelled"),
    refusals.OptionsDiffer: (409, "options_differ"),
    refusals.OptionsUnusable: (409, "options_unusable"),
    refusals.TooManyBytes: (413, "too_large"),
    EmptyPeriod: (409, "empty_period"),
    UnknownRow: (409, "unknown_row"),
    UnknownSeq: (409, "unknown_seq"),
}
_SERVER_ERROR = "server_error"
CAUSES = sorted({*_CAUSES.values(), *(cause for _, cause in _REFUSALS.values()), _SERVER_ERROR})

_OPTION = re.compile(r"(?<!\S)--([a-z][a-z-]*)")


def error_body(status: int, message: str) -> dict[str, str]:
    cause = _CAUSES.get(status, _CAUSES[400] if status < 500 else _SERVER_ERROR)
    return {"error": message, "cause": cause}


def explain_to_system(error: PostsortError | HTTPException) -> Response:
    headers = {}
    if isinstance(error, HTTPException):
        status = error.code or 500
        body = error_body(status, _describe(error))
        headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
    elif isinstance(error, UsageError) or type(error) in _REFUSALS:
        status, cause = _REFUSALS.get(type(error), (400, _CAUSES[400]))
        # The checks are those of the commands, where `min_margin` is --min-margin.
        message = _OPTION.sub(lambda found: f"`{found[1].replace('-', '_')}`", str(error))
        body = {"error": message, "cause": cause}
    else:
        # The cause names the database, which is for the operator's eyes only.
        current_app.logger.warning("%s", error)
        status, headers = 503, {"Retry-After": "1"}
        body = error_body(status, "The server cannot use its database. Send the request again.")
    response = jsonify(body)
    response.status_code = status
    response.headers.update(headers)
    return response


def _describe(error: HTTPException) -> str:
    if isinstance(error, RequestEntityTooLarge):
        return TOO_LARGE
    if faults := getattr(error, "data", {}).get("messages"):
        return " ".join(dict.fromkeys(_sentences(faults)))
    return error.description or error.name


def _sentences(faults: Any, name: str = "") -> Iterator[str]:
    """The validator's complaints, which it nests by location, field and place in a list."""
    if isinstance(faults, dict):
        for key, inner in faults.items():
            yield from _sentences(inner, key if isinstance(key, str) else name)
    else:
        yield from (f"`{name}`: {fault}" for fault in faults)
