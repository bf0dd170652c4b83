"""Who is signed in. A browser's cookie is only a key to a row here, so deleting the row ends it."""

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from postsort.shared.roles import Role
from postsort.shared.store.access.desk_secrets import hash_token, new_token
from postsort.shared.store.clock import now
from postsort.shared.store.review.review_queue import release_claims
from postsort.shared.store.tables import sign_ins

LAPSES_AFTER = timedelta(hours=16)
_NOTED_EVERY = timedelta(minutes=10)
"""Noting each use would turn every request into a write."""

_LIVE = sign_ins.c.used_at > now(-LAPSES_AFTER.total_seconds())
_FIND = sa.select(
    *sign_ins.c["id", "name", "role", "shared"],
    (sign_ins.c.used_at > now(-_NOTED_EVERY.total_seconds())).label("noted"),
).where(sign_ins.c.id == sa.bindparam("id"), _LIVE)
_LOCK = (
    sa.select(sign_ins.c.id)
    .where(sign_ins.c.id == sa.bindparam("id"))
    .with_for_update(read=True, key_share=True)
)


@dataclass(frozen=True)
class SignIn:
    id: str
    name: str | None
    """None until someone who came by the shared link has given one."""
    role: Role
    shared: bool
    """Whether it came by the shared link."""
    use_is_noted: bool


def start_sign_in(connection: sa.Connection, name: str | None, role: Role, shared: bool) -> str:
    """Returns the browser's cookie, which is not stored."""
    end_sign_ins(connection, ~_LIVE)
    cookie = new_token()
    row = {"id": hash_token(cookie), "name": name, "role": role, "shared": shared}
    connection.execute(sign_ins.insert().values(**row, used_at=now()))
    return cookie


def find_sign_in(connection: sa.Connection, cookie: str) -> SignIn | None:
    row = connection.execute(_FIND, {"id": hash_token(cookie)}).first()
    return SignIn(row.id, row.name, Role(row.role), row.shared, bool(row.noted)) if row else None


def note_use(connection: sa.Connection, sign_in: SignIn) -> None:
    connection.execute(sign_ins.update().filter_by(id=sign_in.id).values(used_at=now()))


def lock_sign_in(connection: sa.Connection, sign_in: SignIn) -> bool:
    """Keep it from ending before this transaction does. False if it has ended already."""
    return connection.scalar(_LOCK, {"id": sign_in.id}) is not None


def end_sign_in(connection: sa.Connection, sign_in: SignIn) -> None:
    end_sign_ins(connection, sign_ins.c.id == sign_in.id)


def end_sign_ins(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    """Sign those browsers out, and free the pieces that their pages hold."""
    ended = connection.scalars(sign_ins.delete().where(chosen).returning(sign_ins.c.id)).all()
    for sign_in_id in ended:
        release_claims(connection, sign_in_id)
