"""The review desk as a Flask application."""

import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, Response, current_app, g, jsonify, request
from werkzeug.exceptions import HTTPException

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.store.database import Database
from postsort.shared.store.review.access import cookie_key
from postsort.web import access, dashboard, keying
from postsort.web.service import Service

LARGEST_REQUEST_BYTES = 64 * 1024
SIGNED_IN_FOR = timedelta(hours=16)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_app(database: Database, address: str, claim_seconds: float) -> Flask:
    """`address` is where keyers reach the server, such as https://mail.example.org."""
    app = Flask(__name__)
    app.extensions["postsort"] = Service(database, address, claim_seconds)
    public = urlsplit(address)
    app.config.update(
        SECRET_KEY=cookie_key(database),
        MAX_CONTENT_LENGTH=LARGEST_REQUEST_BYTES,
        PERMANENT_SESSION_LIFETIME=SIGNED_IN_FOR,
        # Cookies know no ports, and two desks on one machine must not sign each other out.
        SESSION_COOKIE_NAME=f"postsort_{public.port or public.scheme}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=public.scheme == "https",
    )
    for part in (access, keying, dashboard):
        app.register_blueprint(part.routes)
    app.add_template_global(nonce)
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


def _explain(error: PostsortError | HTTPException) -> tuple[Response, int]:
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
    return Response(message, mimetype="text/plain"), status
