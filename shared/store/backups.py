"""Back up and restore an SQLite database, and make any restored database safe to use."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import sqlalchemy as sa

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.store import change_log
from postsort.shared.store.access.users import revoke_all_access
from postsort.shared.store.database import Database
from postsort.shared.store.sqlite_files import create_private, files_of, make_private
from postsort.shared.store.tables import changes, secrets


def back_up(database: Database, backup: Path) -> None:
    """Copy the database as of one moment, whatever its schema, while others go on writing."""
    file = _sqlite_file(database, backup)
    with _checked_copy(file, beside=backup) as draft:
        for leftover in files_of(backup)[1:]:
            leftover.unlink(missing_ok=True)  # An older backup's log would be applied to this one.
        draft.replace(backup)


def restore(database: Database, backup: Path) -> Path | None:
    """Put a backup in the database's place, even a damaged one's. Returns where that was put."""
    file = _sqlite_file(database, backup)
    with _checked_copy(backup, beside=file) as draft:
        with closing(
            Database(sa.URL.create("sqlite", database=str(draft)).render_as_string())
        ) as copy:
            copy.create()
            finish_restore(copy)
        replaced = _set_aside(file)
        draft.replace(file)
    return replaced


def finish_restore(database: Database) -> None:
    """Part a restored database from its past, whatever its schema.

    Access that was revoked since the backup would work again, so all access is revoked. With a new
    identity, the copy leaves alone the batches that its original has in Redis. Followers of
    the change feed may hold rows that are lost, so the feed begins anew.
    """
    if database.revision() is None:
        database.check_schema()
    with database.write(exclusive=True) as connection:
        revoke_all_access(connection)
        renewal = secrets.update().where(secrets.c.name == "identity")
        connection.execute(renewal.values(value=uuid.uuid4().hex))
        if sa.inspect(connection).has_table(changes.name):
            change_log.restart(connection)


def _sqlite_file(database: Database, backup: Path) -> Path:
    if database.file is None:
        raise UsageError(
            f"{database.name} is Postgres, which has pg_dump and pg_restore for this. After "
            "pg_restore, run `postsort restore --finish`."
        )
    if backup.resolve() in database.files:
        raise UsageError(f"{backup} is the database itself. Name another file.")
    return database.file


@contextmanager
def _checked_copy(source: Path, beside: Path) -> Iterator[Path]:
    """A sound copy of a postsort database, as one private file that the block must rename."""
    draft = beside.resolve().with_name(f".postsort-{uuid.uuid4().hex[:12]}.tmp")
    try:
        create_private(draft)
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(draft)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            if copy.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
            if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'pieces'").fetchone():
                raise sqlite3.DatabaseError("it is no postsort database")
        yield draft
    except sqlite3.Error as error:
        raise PostsortError(f"Cannot copy {source} to {beside}: {error}.") from None
    finally:
        for path in files_of(draft):
            path.unlink(missing_ok=True)


def _set_aside(file: Path) -> Path | None:
    """The log goes too. Left in place, it would be applied to the restored file."""
    if not any(path.exists() for path in files_of(file)):
        return None
    names = (file.with_name(f"{file.stem}-replaced-{n}{file.suffix}") for n in count(1))
    free = next(name for name in names if not any(path.exists() for path in files_of(name)))
    for old, new in zip(files_of(file), files_of(free), strict=True):
        if old.exists():
            old.rename(new)
    make_private(free)
    return free
