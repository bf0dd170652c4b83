"""Signing in, and the guard in front of everything else."""

import hashlib
import hmac
import secrets
from urllib.parse import urlsplit

from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from postsort.shared.errors import UsageError
from postsort.shared.store.review.access import access_token
from postsort.shared.store.review.decisions import LONGEST_NAME, parse_keyer
from postsort.web.service import service

routes = Blueprint("access", __name__)

_WRONG_TOKEN = "That token is wrong, or has been replaced."


def sign_in_link(address: str, token: str) -> str:
    return f"{address}/login?token={token}"


@routes.app_template_global()
def csrf_token() -> str:
    return str(session.setdefault("csrf_token", secrets.token_urlsafe(24)))


@routes.before_app_request
def guard() -> ResponseReturnValue | None:
    """Runs before every request, so a new endpoint is behind the login without asking."""
    # Read anew each time: a replaced token signs everyone out at once, on every server.
    g.token_hash = _hash(access_token(service().database))
    g.admitted = _same(session.get("token_hash", ""), g.token_hash)
    g.keyer = session.get("keyer") if g.admitted else None
    if not g.keyer and request.endpoint != "access.sign_in":
        if request.endpoint in ("keying.page", "dashboard.page"):
            return redirect(url_for("access.sign_in"), 303)
        abort(401, "You are signed out.")
    if request.method not in ("GET", "HEAD") and not _from_our_page():
        abort(403, "This request did not come from the desk's own page. Reload it.")
    return None


@routes.route("/login", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    # People paste the whole link as often as its token.
    token = request.values.get("token", "").rpartition("token=")[2].strip()
    if token:
        if not _same(_hash(token), g.token_hash):
            return _form(_WRONG_TOKEN), 401
        if not g.admitted:
            session.pop("keyer", None)
        session["token_hash"], g.admitted = g.token_hash, True
    if request.method != "POST":
        # The redirect takes the token out of the address bar.
        return redirect(url_for("access.sign_in"), 303) if token else _form()
    if not g.admitted:
        return _form(_WRONG_TOKEN), 401
    try:
        keyer = parse_keyer(request.form.get("name", ""))
    except UsageError as error:
        return _form(str(error)), 400
    if session.get("keyer", keyer) != keyer:
        # Pages that the last keyer left open must not answer in the new one's name.
        session.pop("csrf_token")
    session["keyer"] = keyer
    session.permanent = True
    return redirect(url_for("keying.page"), 303)


@routes.post("/logout")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for("access.sign_in"), 303)


def _form(problem: str | None = None) -> str:
    name = request.form.get("name", session.get("keyer", ""))
    return render_template(
        "login.html", admitted=g.admitted, problem=problem, name=name, longest_name=LONGEST_NAME
    )


def _from_our_page() -> bool:
    ours = (request.host, urlsplit(service().address).netloc)
    site = request.headers.get("Sec-Fetch-Site")
    if site is None and request.origin:
        site = "same-origin" if request.origin.partition("://")[2] in ours else "cross-site"
    given = request.headers.get("X-CSRF-Token") or request.form.get("csrf_token", "")
    return site in (None, "same-origin") and _same(given, csrf_token())


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
