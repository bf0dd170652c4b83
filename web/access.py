"""Signing in and out."""

from datetime import timedelta

import sqlalchemy as sa
from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsort.shared.errors import UsageError
from postsort.shared.roles import Role
from postsort.shared.store.access import shared_link, sign_ins, users
from postsort.shared.store.access.users import LONGEST_NAME, User
from postsort.web.guard import cookie_name
from postsort.web.service import service

routes = Blueprint("access", __name__)

_COOKIE_LIFE = timedelta(days=365)
"""The server decides when a sign-in lapses. The cookie only has to last that long."""
_WRONG_TOKEN = "That link is wrong, or no longer works."


@routes.route("/login", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    # People paste the whole link as often as its token.
    token = request.values.get("token", "").rpartition("token=")[2].strip()
    if not token and request.method != "POST":
        return _go_to("keying.page") if g.keyer and not g.sign_in.shared else _form()
    # Checked first without the lock, so that strangers cannot hold up the keyers.
    with service().database.read() as connection:
        admitted = _person(connection, token) or _may_share(connection, token)
    try:
        if admitted and (response := _admit(token)):
            return response
    except UsageError as error:
        return _form(str(error)), 400
    return _form(_WRONG_TOKEN), 401


@routes.post("/logout")
def sign_out() -> ResponseReturnValue:
    with service().write() as connection:
        sign_ins.end_sign_in(connection, g.sign_in)
    return _go_to("access.sign_in")


@routes.get("/api/signed-in")
def signed_in() -> dict[str, str]:
    """Open pages ask, to learn from the guard's refusal that their sign-in has ended."""
    return {"name": g.keyer}


def _admit(token: str) -> ResponseReturnValue | None:
    """None if the token has stopped working."""
    with service().write(exclusive=True) as connection:
        if person := _person(connection, token):
            return _start(connection, person.name, person.role, shared=False)
        if not _may_share(connection, token):
            return None
        if request.method == "POST" and (typed := request.form.get("name", "")):
            return _start(connection, users.parse_name(typed), Role.SUPERVISOR, shared=True)
        if g.sign_in and g.sign_in.shared:
            return _go_to("access.sign_in")
        return _start(connection, None, Role.SUPERVISOR, shared=True)


def _start(
    connection: sa.Connection, name: str | None, role: Role, shared: bool
) -> ResponseReturnValue:
    """Replace this browser's sign-in, unless it is the same person's, whose pages then go on."""
    # The redirect takes the token out of the address bar.
    response = redirect(url_for("keying.page" if name else "access.sign_in"), 303)
    if earlier := g.sign_in:
        same = (earlier.name, earlier.shared) == (name, shared)
        if same and sign_ins.lock_sign_in(connection, earlier):
            return response
        sign_ins.end_sign_in(connection, earlier)
    response.set_cookie(
        cookie_name(),
        sign_ins.start_sign_in(connection, name, role, shared),
        max_age=_COOKIE_LIFE,
        secure=service().address.startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
    return response


def _person(connection: sa.Connection, token: str) -> User | None:
    user = users.user_with_token(connection, token)
    return user if user and user.role != Role.SYSTEM else None


def _may_share(connection: sa.Connection, token: str) -> bool:
    """Whether the request has the shared token, or comes from a browser that had it."""
    if token:
        return shared_link.is_shared_token(connection, token)
    return bool(g.sign_in and g.sign_in.shared and sign_ins.lock_sign_in(connection, g.sign_in))


def _go_to(endpoint: str) -> ResponseReturnValue:
    return redirect(url_for(endpoint), 303)


def _form(problem: str | None = None) -> str:
    with service().database.read() as connection:
        has_people = shared_link.has_people(connection)
    return render_template(
        "login.html",
        asks_name=bool(g.sign_in and g.sign_in.shared),
        has_people=has_people,
        problem=problem,
        longest_name=LONGEST_NAME,
    )
