"""The guard in front of every request: who is signed in, and what their role may reach."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn
from urllib.parse import urlsplit

import sqlalchemy as sa
from flask import abort, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import Authorization, WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from postsort.shared.outages import Outage
from postsort.shared.roles import Role
from postsort.shared.store.access import sign_ins, users
from postsort.shared.store.access.desk_secrets import hash_token
from postsort.shared.store.access.sign_ins import SignIn
from postsort.web.http_api.limits import is_api
from postsort.web.service import service

HEALTH_PATH, METRICS_PATH = "/healthz", "/metrics"

_FOR_KEYERS = (None, "access", "keying")
"""Blueprints, with None for the static files. Any other needs a supervisor."""


def guard() -> ResponseReturnValue | None:
    """Runs before every request, so a new endpoint is behind the login without asking."""
    if request.path == HEALTH_PATH:
        return None
    if is_for_systems(request.path):
        require_key(request.authorization)
        return None
    # Read anew each time: a sign-in that has ended is refused at once, on every server.
    g.sign_in = sign_in = _find_sign_in()
    g.keyer = sign_in and sign_in.name
    if not g.keyer and request.endpoint != "access.sign_in":
        if request.path.startswith(("/api/", "/static/")):
            _refuse_signed_out()
        return redirect(url_for("access.sign_in"), 303)
    if not _from_our_page():
        abort(403, "This page is from an earlier sign-in, or from another site. Reload it.")
    if request.blueprint not in _FOR_KEYERS and not is_supervisor():
        abort(403, "Only a supervisor can do this.")
    return None


def is_for_systems(path: str) -> bool:
    """These take a key and no cookie, so no page of another site can use them."""
    return is_api(path) or path == METRICS_PATH


def is_supervisor() -> bool:
    return bool(g.get("keyer")) and g.sign_in.role == Role.SUPERVISOR


def cookie_name() -> str:
    """Cookies know no ports, and two desks on one machine must not sign each other out."""
    public = urlsplit(service().address)
    return f"postsort_{public.port or public.scheme}"


def csrf_token() -> str:
    """It differs for each sign-in, so a page that was left open cannot act for the next one."""
    return hash_token(f"csrf {request.cookies[cookie_name()]}") if g.get("sign_in") else ""


@contextmanager
def write_as_signed_in(exclusive: bool = False) -> Iterator[sa.Connection]:
    """A transaction that does not outlast the sign-in, so nothing is done after a removal."""
    with service().write(exclusive) as connection:
        if not sign_ins.lock_sign_in(connection, g.sign_in):
            _refuse_signed_out()
        yield connection


def require_key(given: Authorization | None) -> None:
    problem = "Send the header `Authorization: Bearer KEY`."
    if given and given.type == "bearer" and given.token:
        with service().database.read() as connection:
            user = users.user_with_token(connection, given.token)
        if user and user.role == Role.SYSTEM:
            return
        problem = "The key is wrong, or no longer works."
    raise Unauthorized(
        f"{problem} `postsort users add NAME --role system` prints a key.",
        www_authenticate=WWWAuthenticate("bearer"),
    )


def _find_sign_in() -> SignIn | None:
    if not (cookie := request.cookies.get(cookie_name())):
        return None
    with service().database.read() as connection:
        sign_in = sign_ins.find_sign_in(connection, cookie)
    if sign_in and not sign_in.use_is_noted:
        with suppress(Outage), service().write() as connection:
            sign_ins.note_use(connection, sign_in)
    return sign_in


def _refuse_signed_out() -> NoReturn:
    abort(401, "You are signed out.")


def _from_our_page() -> bool:
    given = request.headers.get("X-CSRF-Token")
    if request.method in ("GET", "HEAD"):
        # Scripts send it here too, so a page learns that another sign-in has replaced its own.
        return given is None or _is_csrf_token(given)
    ours = (request.host, urlsplit(service().address).netloc)
    site = request.headers.get("Sec-Fetch-Site")
    if site is None and request.origin:
        site = "same-origin" if request.origin.partition("://")[2] in ours else "cross-site"
    # A form that brings a link's token needs no other proof, and may be older than the sign-in.
    signs_in = request.endpoint == "access.sign_in" and (not g.sign_in or request.form.get("token"))
    proven = signs_in or _is_csrf_token(given or request.form.get("csrf_token", ""))
    return site in (None, "same-origin") and bool(proven)


def _is_csrf_token(given: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), csrf_token().encode())
