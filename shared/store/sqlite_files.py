"""SQLite's files: who may read them, and that nothing lost or deleted lingers in them."""

import os
import sqlite3
import stat
import threading
from contextlib import suppress
from pathlib import Path

from postsort.shared.errors import PostsortError

PRIVATE = 0o600
"""The files hold images of mail and the review page's token. SQLite gives its log the same mode."""

_OLDEST = (3, 35)
"""The first release with RETURNING."""
_creating = threading.Lock()


def check_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise PostsortError(
            f"postsort needs SQLite {_OLDEST[0]}.{_OLDEST[1]} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Use a newer Python or system, or use Postgres."
        )


def files_of(database: Path) -> list[Path]:
    return [Path(f"{database}{ending}") for ending in ("", "-wal", "-shm", "-journal")]


def create_private(path: Path) -> None:
    """Make an empty file for its owner alone, unless the file exists."""
    # Closing a file drops the process's locks on it, so no other thread may open it before then.
    with _creating, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))


def make_private(database: Path) -> bool:
    """Close files that every user may open. True if any was. One given to a group stays so."""
    modes = {path: path.stat().st_mode for path in files_of(database) if path.exists()}
    open_to_all = [path for path, mode in modes.items() if mode & stat.S_IRWXO]
    for path in open_to_all:
        path.chmod(PRIVATE)
    return bool(open_to_all)


def set_up_connection(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # A scan may be moved away once its row is committed, so a commit must outlast a power cut.
    connection.execute("PRAGMA synchronous = FULL")
    # On macOS a plain sync stops at the drive's cache. Elsewhere this changes nothing.
    connection.execute("PRAGMA fullfsync = ON")
    # Without this, deleted images and names stay readable in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")
