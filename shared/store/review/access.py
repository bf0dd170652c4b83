"""What the review desk keeps across restarts: its token, its cookie key and its address."""

from secrets import token_urlsafe

import sqlalchemy as sa

from postsort.shared.store.database import Database
from postsort.shared.store.tables import secrets

_TOKEN, _COOKIE_KEY, _ADDRESS = "review_token", "review_cookie_key", "review_address"
_SECRET_BYTES = 32


def access_token(database: Database) -> str:
    """The token that signs in. It is made the first time that it is asked for."""
    return _load(database, _TOKEN) or _store(database, _TOKEN, token_urlsafe(_SECRET_BYTES))


def replace_token(database: Database) -> None:
    """Make a new token, which signs everyone out."""
    _store(database, _TOKEN, token_urlsafe(_SECRET_BYTES), replace=True)


def revoke_all_access(connection: sa.Connection) -> None:
    """No link or sign-in from before this works after it."""
    connection.execute(secrets.delete().where(secrets.c.name == _TOKEN))


def cookie_key(database: Database) -> str:
    return _store(database, _COOKIE_KEY, token_urlsafe(_SECRET_BYTES))


def desk_address(database: Database) -> str | None:
    """Where the desk was last served."""
    return _load(database, _ADDRESS)


def keep_desk_address(database: Database, address: str) -> None:
    _store(database, _ADDRESS, address, replace=True)


def _value_of(name: str) -> sa.Select[str]:
    return sa.select(secrets.c.value).where(secrets.c.name == name)


def _load(database: Database, name: str) -> str | None:
    with database.read() as connection:
        return connection.scalar(_value_of(name))


def _store(database: Database, name: str, value: str, replace: bool = False) -> str:
    """Returns the value in force, which is an earlier one unless `replace` is set."""
    with database.write(exclusive=True) as connection:
        stored = connection.scalar(_value_of(name))
        if stored is None:
            connection.execute(secrets.insert().values(name=name, value=value))
        elif replace:
            connection.execute(secrets.update().filter_by(name=name).values(value=value))
        else:
            return stored
    return value
