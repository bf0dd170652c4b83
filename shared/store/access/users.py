"""The people and systems that may use the review server. Each has a token, stored as a hash.

Every function that changes something runs in an exclusive transaction.
"""

import unicodedata
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.roles import Role
from postsort.shared.store.access.desk_secrets import delete_secret, hash_token, new_token
from postsort.shared.store.access.shared_link import SHARED_TOKEN, revoke_shared_token
from postsort.shared.store.access.sign_ins import end_sign_ins
from postsort.shared.store.clock import now
from postsort.shared.store.tables import sign_ins, users

LONGEST_NAME = 60


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    created_at: datetime
    revoked: bool
    """Whether they are without a link or key, as everyone is after a restore."""


def parse_name(text: str) -> str:
    name = " ".join(text.split())
    # Persian and other scripts need the zero-width non-joiner.
    visible = name.replace("\u200c", "")
    if not visible or len(name) > LONGEST_NAME or not visible.isprintable():
        raise UsageError(f"A name is 1 to {LONGEST_NAME} printable characters.")
    return name


def all_users(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[User]:
    """In the order of their names."""
    rows = connection.execute(sa.select(users).where(*conditions))
    found = [User(row.name, Role(row.role), row.created_at, not row.token_hash) for row in rows]
    return sorted(found, key=lambda user: _comparable(user.name))


def find_user(connection: sa.Connection, name: str) -> User:
    if user := _named(connection, name):
        return user
    raise UsageError(f"There is no user {name!r}. `postsort users list` lists them.")


def user_with_token(connection: sa.Connection, token: str) -> User | None:
    return next(iter(all_users(connection, users.c.token_hash == hash_token(token))), None)


def has_systems(connection: sa.Connection) -> bool:
    return bool(all_users(connection, users.c.role == Role.SYSTEM))


def add_user(connection: sa.Connection, name: str, role: Role) -> tuple[User, str]:
    """Returns the user and their token. A person's arrival ends the shared link."""
    name = parse_name(name)
    if taken := _named(connection, name):
        raise UsageError(f"{taken.name} is already a {taken.role}. Two users cannot share a name.")
    token = new_token()
    row = {"name": name, "role": role, "token_hash": hash_token(token)}
    connection.execute(users.insert().values(**row, created_at=now()))
    if role != Role.SYSTEM:
        revoke_shared_token(connection)
    return find_user(connection, name), token


def replace_token(connection: sa.Connection, user: User) -> str:
    """Returns the new token. The old one stops working, and the user is signed out."""
    token = new_token()
    replace = users.update().filter_by(name=user.name).values(token_hash=hash_token(token))
    connection.execute(replace)
    _sign_out(connection, user)
    return token


def remove_user(connection: sa.Connection, user: User) -> None:
    """Their decisions keep their name."""
    connection.execute(users.delete().filter_by(name=user.name))
    _sign_out(connection, user)


def revoke_all_access(connection: sa.Connection) -> None:
    """End every link, key and sign-in. Users keep their names and roles.

    A restore needs this, since a backup does not know what was revoked after it was taken.
    """
    if not sa.inspect(connection).has_table(users.name):
        # The backup is from a release that had only the shared link.
        delete_secret(connection, SHARED_TOKEN)
        return
    connection.execute(users.update().values(token_hash=None))
    revoke_shared_token(connection)
    end_sign_ins(connection, sa.true())


def _sign_out(connection: sa.Connection, user: User) -> None:
    end_sign_ins(connection, (sign_ins.c.name == user.name) & ~sign_ins.c.shared)


def _named(connection: sa.Connection, name: str) -> User | None:
    wanted = _comparable(name)
    return next((user for user in all_users(connection) if _comparable(user.name) == wanted), None)


def _comparable(name: str) -> str:
    """Names that differ only in case, spacing or encoding would be taken for one person."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
