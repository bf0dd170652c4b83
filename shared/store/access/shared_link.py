"""The link for a desk of one. It works only while no person has a link of their own.

Every function that changes something runs in an exclusive transaction.
"""

import hmac

import sqlalchemy as sa

from postsort.shared.roles import Role
from postsort.shared.store.access import desk_secrets
from postsort.shared.store.access.desk_secrets import hash_token
from postsort.shared.store.access.sign_ins import end_sign_ins
from postsort.shared.store.tables import sign_ins, users

SHARED_TOKEN = "review_token"
"""Its name among the secrets."""


def has_people(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(users.c.role != Role.SYSTEM))))


def shared_token(connection: sa.Connection) -> str | None:
    """It is made the first time that it is asked for. None while there are people."""
    if has_people(connection):
        return None
    stored = desk_secrets.load_secret(connection, SHARED_TOKEN)
    return stored or desk_secrets.store_secret(connection, SHARED_TOKEN, desk_secrets.new_token())


def is_shared_token(connection: sa.Connection, token: str) -> bool:
    stored = desk_secrets.load_secret(connection, SHARED_TOKEN)
    return stored is not None and hmac.compare_digest(hash_token(stored), hash_token(token))


def revoke_shared_token(connection: sa.Connection) -> None:
    """Also signs out everyone who came in with it."""
    desk_secrets.delete_secret(connection, SHARED_TOKEN)
    end_sign_ins(connection, sign_ins.c.shared == sa.true())
