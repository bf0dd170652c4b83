"""`postsort users`: who may use the review server."""

import click

from postsort.producer.commands.review import url_option
from postsort.shared.roles import Role
lazy from postsort.shared.store.access.shared_link import has_people
lazy from postsort.shared.store.access.users import (
    User,
    add_user,
    all_users,
    find_user,
    parse_name,
    remove_user,
    replace_token,
    revoke_all_access,
)
lazy from postsort.shared.store.database import open_database
lazy from postsort.web.addresses import link_address, sign_in_link
lazy from postsort.web.terminal import aligned


@click.group()
def users() -> None:
    """Give each person a link of their own to the review page, and each system a key.

    \b
    Example:
      postsort users add "night shift lead" --role supervisor
      postsort users remove "night shift lead"
    """


@users.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Role]),
    default=Role.KEYER.value,
    show_default=True,
    help="A keyer keys. A supervisor also searches, corrects and manages people.",
)
@url_option
def add(name: str, role: str, url: str | None) -> None:
    """Add a user, and print their link or key once. The first person ends the shared link."""
    name = parse_name(name)
    database = open_database(create=True)
    address = link_address(database, url)
    with database.write(exclusive=True) as connection:
        is_first_person = role != Role.SYSTEM and not has_people(connection)
        user, token = add_user(connection, name, Role(role))
    click.echo(f"Added {user.name} to {database.name} as a {user.role}.", err=True)
    if is_first_person:
        click.echo("The shared link of `postsort review link` no longer works.", err=True)
    _show_once(user, token, address)


@users.command("list")
def list_users() -> None:
    """List the users and their roles."""
    with open_database().read() as connection:
        found = all_users(connection)
    rows = [
        (user.name, user.role, f"{user.created_at:%Y-%m-%d}", "revoked" if user.revoked else "yes")
        for user in found
    ]
    if rows:
        click.echo(aligned([("name", "role", "added", "access"), *rows]))
    else:
        click.echo("There are no users. `postsort users add NAME` adds one.", err=True)


@users.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a user. Their open pages end at once, and their pieces go to others."""
    with open_database().write(exclusive=True) as connection:
        user = find_user(connection, name)
        remove_user(connection, user)
    click.echo(f"Removed {user.name}. Their decisions keep their name.", err=True)


@users.command()
@click.argument("name")
@url_option
def renew(name: str, url: str | None) -> None:
    """Print a new link or key for a user. The old one stops working."""
    database = open_database()
    address = link_address(database, url)
    with database.write(exclusive=True) as connection:
        user = find_user(connection, name)
        token = replace_token(connection, user)
    _show_once(user, token, address)


@users.command("revoke-all")
def revoke_all() -> None:
    """End every link, key and sign-in, as a restore does. Users keep their names and roles."""
    with open_database().write(exclusive=True) as connection:
        revoke_all_access(connection)
    click.echo(
        "No earlier link or key works now. `postsort users renew NAME` prints a user's new one, "
        "and `postsort review link` the shared one.",
        err=True,
    )


def _show_once(user: User, token: str, address: str) -> None:
    is_system = user.role == Role.SYSTEM
    click.echo(f"Their {'key' if is_system else 'link'} is shown only this once:", err=True)
    click.echo(token if is_system else sign_in_link(address, token))
