"""The review desk as a Flask application."""

import secrets

from flask import Flask, Response, current_app, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from postsort.shared.errors import PostsortError, UsageError
from postsort.web import (
    access,
    dashboard,
    guard,
    health,
    keying,
    metrics,
    people,
    piece_page,
    search,
)
from postsort.web.http_api.description import add_api
from postsort.web.http_api.errors import explain_to_system
from postsort.web.service import Service

LARGEST_REQUEST_BYTES = 64 * 1024

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_app(service: Service) -> Flask:
    app = Flask(__name__)
    app.extensions["postsort"] = service
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST_BYTES
    app.url_map.merge_slashes = False
    for part in (access, keying, dashboard, search, piece_page, people, health, metrics):
        app.register_blueprint(part.routes)
    add_api(app)
    for function in (nonce, guard.csrf_token, guard.is_supervisor):
        app.add_template_global(function)
    app.before_request(guard.guard)
    app.after_request(_keep_private)
    app.register_error_handler(PostsortError, _explain)
    app.register_error_handler(HTTPException, _explain)
    return app


def nonce() -> str:
    """What lets this response's own inline style through its security policy."""
    return str(g.setdefault("nonce", secrets.token_urlsafe(12)))


def _keep_private(response: Response) -> Response:
    response.headers.update(
        {
            "Cache-Control": "no-store",
            "Content-Security-Policy": _POLICY.format(nonce()),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
        }
    )
    return response


def _explain(error: PostsortError | HTTPException) -> ResponseReturnValue:
    if guard.is_for_systems(request.path) or request.path == guard.HEALTH_PATH:
        return explain_to_system(error)
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description
    elif isinstance(error, UsageError):
        status, message = 400, str(error)
    else:
        # The cause names the database, which is for the operator's eyes only.
        current_app.logger.warning("%s", error)
        status, message = 503, "The server cannot use its database."
    if request.path.startswith("/api/"):
        return jsonify(error=message), status
    return render_template("error.html", message=message), status
