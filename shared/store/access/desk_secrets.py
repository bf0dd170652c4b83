"""Values that the review desk keeps across restarts, and how its tokens are made and stored."""

import hashlib
from secrets import token_hex

import sqlalchemy as sa

from postsort.shared.store.database import Database
from postsort.shared.store.tables import secrets

_STORAGE_KEY, _ADDRESS = "review_cookie_key", "review_address"
_TOKEN_BYTES = 24


def new_token() -> str:
    return token_hex(_TOKEN_BYTES)


def hash_token(token: str) -> str:
    """Tokens are long and random, so a quick hash without salt cannot be reversed."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def storage_key(database: Database) -> str:
    """A random word that tells this database's unsaved answers from others in a browser."""
    with database.write(exclusive=True) as connection:
        stored = load_secret(connection, _STORAGE_KEY)
        return stored or store_secret(connection, _STORAGE_KEY, new_token())


def desk_address(database: Database) -> str | None:
    """Where the desk was last served."""
    with database.read() as connection:
        return load_secret(connection, _ADDRESS)


def keep_desk_address(database: Database, address: str) -> None:
    with database.write(exclusive=True) as connection:
        store_secret(connection, _ADDRESS, address)


def load_secret(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(secrets.c.value).filter_by(name=name))
    return value


def store_secret(connection: sa.Connection, name: str, value: str) -> str:
    delete_secret(connection, name)
    connection.execute(secrets.insert().values(name=name, value=value))
    return value


def delete_secret(connection: sa.Connection, name: str) -> None:
    connection.execute(secrets.delete().filter_by(name=name))
