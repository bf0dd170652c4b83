"""The page on which a supervisor adds and removes people."""

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsort.shared.errors import UsageError
from postsort.shared.roles import Role
from postsort.shared.store.access import users
from postsort.web.addresses import sign_in_link
from postsort.web.guard import write_as_signed_in
from postsort.web.service import service

routes = Blueprint("people", __name__)


@routes.get("/people")
def page(problem: str | None = None) -> str:
    with service().database.read() as connection:
        everyone = users.all_users(connection)
    return render_template(
        "people.html", users=everyone, problem=problem, longest_name=users.LONGEST_NAME
    )


@routes.post("/people/add")
def add() -> ResponseReturnValue:
    role = request.form.get("role")
    if role not in (Role.KEYER, Role.SUPERVISOR):
        raise UsageError("A person is a keyer or a supervisor.")
    if g.sign_in.shared and role != Role.SUPERVISOR:
        raise UsageError("Add a supervisor first. The first person ends the shared link.")
    with write_as_signed_in(exclusive=True) as connection:
        user, token = users.add_user(connection, request.form.get("name", ""), Role(role))
    return _show_link(user, token)


@routes.post("/people/renew")
def renew() -> ResponseReturnValue:
    with write_as_signed_in(exclusive=True) as connection:
        user = _other_person(users.find_user(connection, request.form.get("name", "")))
        token = users.replace_token(connection, user)
    return _show_link(user, token)


@routes.post("/people/remove")
def remove() -> ResponseReturnValue:
    with write_as_signed_in(exclusive=True) as connection:
        user = _other_person(users.find_user(connection, request.form.get("name", "")))
        users.remove_user(connection, user)
    return redirect(url_for("people.page"), 303)


@routes.errorhandler(UsageError)
def _refuse(error: UsageError) -> ResponseReturnValue:
    return page(str(error)), 400


def _other_person(user: users.User) -> users.User:
    """Nobody can lock themselves out, so a supervisor is always left."""
    if user.role == Role.SYSTEM or user.name == g.keyer:
        raise UsageError("Your own access, and a system's, are changed with `postsort users`.")
    return user


def _show_link(user: users.User, token: str) -> str:
    ended_sharing = g.sign_in.shared
    if ended_sharing:
        g.keyer = None  # Or the page would notice the sign-out, and hide the link.
    link = sign_in_link(service().address, token)
    return render_template("new_link.html", user=user, link=link, ended_sharing=ended_sharing)
