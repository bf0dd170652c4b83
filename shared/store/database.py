"""Open SQLite or Postgres, check the schema, and hand out transactions."""

import hashlib
import logging
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
lazy from psycopg import conninfo, pq

from postsort.shared import settings
from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.outages import RESTART_SECONDS, DiskFull, Outage, patiently
from postsort.shared.store import change_log, sqlite_files
from postsort.shared.store.tables import REVISION, create_schema, metadata, secrets

log = logging.getLogger("postsort")

# SQLite waits in C, deaf to Ctrl-C, so it waits briefly and is asked again.
_SQLITE_BUSY_SECONDS = 1.0
_SQLITE_PAGE_BYTES = 16_384
"""A new file gets pages of four times the usual size, so a batch takes fewer system calls."""
_LOCK_WAIT_SECONDS = 10.0
_IDLE_SECONDS = 15
_EXCLUSIVE_LOCK = int.from_bytes(b"postsort")
_POSTGRES_DISK_FULL = "53100"
_POSTGRES_TABLE_GROWERS = ("mdextend", "mdzeroextend")
_POSTGRES_OID = "SELECT oid FROM pg_database WHERE datname = current_database()"
_POSTGRES_MAY_ASK = "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')"
_POSTGRES_SERVER = "SELECT system_identifier FROM pg_control_system()"
_POSTGRES_DEFAULTS = {
    "application_name": "postsort",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


class NoDatabase(PostsortError):
    """Nothing has been sorted into this database yet."""


class SchemaMismatch(PostsortError):
    """The database was laid out by another version of postsort."""


class DatabaseReplaced(PostsortError):
    """The database that this process opened was deleted, or another was put in its place."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"The database {name} was deleted or replaced while in use. Start this command again."
        )


class Conflict(PostsortError):
    """A write broke a constraint, as when two transactions insert the same row."""


class Database:
    """A pool of connections that threads may share. Open it with `open_database`."""

    def __init__(self, url: str) -> None:
        address = _parse(url)
        self.url = url
        self.file: Path | None = None
        """SQLite's file; None on Postgres."""
        self._copy: tuple[int, int] | None = None
        """Which copy of the data this is: a file's inode, or a Postgres oid and its server."""
        if address.drivername == "sqlite":
            sqlite_files.check_version()
            self.file = Path(address.database or "").expanduser().resolve()
            self.name = f"sqlite:///{self.file}"
            """The URL without its password, for messages."""
            address = address.set(database=str(self.file))
            arguments: dict[str, Any] = {"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None}
        else:
            self.name = settings.public_url(url)
            arguments = {k: v for k, v in _POSTGRES_DEFAULTS.items() if k not in address.query}
            # A prepared statement would keep a plan that was made while the tables were small.
            arguments["prepare_threshold"] = None
        try:
            self.engine = sa.create_engine(
                address,
                connect_args=arguments,
                hide_parameters=True,
                max_overflow=32,
                pool_pre_ping=not self.file,
            )
        except sa.exc.ArgumentError, TypeError, ValueError:
            raise UsageError(f"{settings.DATABASE_URL.name} has a wrong option after ?.") from None
        on_connect = sqlite_files.set_up_connection if self.file else self._check_postgres_copy
        sa.event.listen(self.engine, "connect", on_connect)

    @property
    def files(self) -> list[Path]:
        """What SQLite keeps on disk. To open and close one of these would drop its locks."""
        return sqlite_files.files_of(self.file) if self.file else []

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection that blocks no writer. A database that is away raises `Outage`."""
        if self.file:
            self._check_sqlite_copy(self.file)
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._explain(error.orig or error) from None
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise self._explain(error) from None

    @contextmanager
    def write(
        self, exclusive: bool = False, lock_wait: float = _LOCK_WAIT_SECONDS
    ) -> Iterator[sa.Connection]:
        """A transaction, committed at the end of the block.

        On SQLite it holds the write lock from its start. `exclusive` ones run one at a time on
        Postgres too.
        """
        with self.read() as connection:
            if self.file:
                _when_unlocked(connection, "BEGIN IMMEDIATE", lock_wait)
            else:
                # A process that freezes or is cut off must not keep a batch or a piece locked.
                idle = f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'"
                connection.exec_driver_sql(idle)
            if exclusive and not self.file:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_EXCLUSIVE_LOCK)))
            change_log.begin(connection)
            yield connection
            change_log.commit(connection)

    def close(self) -> None:
        self.engine.dispose()

    def will_answer_soon(self) -> bool:
        """Whether an outage is only a lock on SQLite, or a Postgres that is starting up."""
        if self.file:
            return True

        _, options = self.engine.dialect.create_connect_args(self.engine.url)
        place = {key: options[key] for key in ("host", "port") if key in options}
        server = conninfo.make_conninfo(connect_timeout=2, **place)
        return pq.PGconn.ping(server.encode()) == pq.Ping.REJECT

    def revision(self) -> str | None:
        """The schema that the database has; None when it has none."""
        if self.file and not self._copy and not self.file.exists():
            return None
        with self.read() as connection:
            return _revision(connection)

    def check_schema(self) -> None:
        revision = self.revision()
        if revision is None:
            raise NoDatabase(
                f"There is no postsort database at {self.name}. `postsort submit FOLDER` or "
                f"`postsort demo` starts one; {settings.DATABASE_URL.name} names another."
            )
        if revision > REVISION:
            raise SchemaMismatch(
                f"The database {self.name} has schema {revision}, which is newer than this "
                f"postsort's {REVISION}. Upgrade postsort here; `postsort migrate` cannot go back."
            )
        if revision != REVISION:
            raise SchemaMismatch(
                f"The database {self.name} has schema {revision}, and this postsort needs "
                f"{REVISION}. Back it up, then run `postsort migrate`."
            )

    def create(self) -> None:
        """Lay out the database, unless it has a schema or another process gets there first."""
        if self.file:
            if not self.file.parent.is_dir():
                raise PostsortError(f"The database's folder {self.file.parent} does not exist.")
            sqlite_files.create_private(self.file)
            # In WAL mode readers block no writer. It is set each time, as a backup may lack it.
            with self.read() as connection:
                connection.exec_driver_sql(f"PRAGMA page_size = {_SQLITE_PAGE_BYTES}")
                _when_unlocked(connection, "PRAGMA journal_mode = WAL", _LOCK_WAIT_SECONDS)
        if self.revision() is not None:
            return
        with self.write(exclusive=True) as connection:
            if _revision(connection) is not None:
                return
            inspector = sa.inspect(connection)
            present = {*inspector.get_table_names(), *inspector.get_view_names()}
            if taken := present & {*metadata.tables, "results", "alembic_version"}:
                raise PostsortError(
                    f"The database {self.name} already has tables named {', '.join(sorted(taken))}"
                    " and no postsort schema. Give postsort a database of its own."
                )
            create_schema(connection)
            connection.execute(secrets.insert(), {"name": "identity", "value": uuid.uuid4().hex})

    def identity(self) -> str:
        """A name that is the same however the database is reached, and differs for a copy."""
        with self.read() as connection:
            query = sa.select(secrets).where(secrets.c.name.in_(["identity", "server_at_upgrade"]))
            stored: dict[str, str] = dict(connection.execute(query).all())
        copy, server = self._copy or (0, 0)
        words = f"{stored.get('identity')} {copy}"
        # An upgraded database keeps its earlier name, under which batches may wait in Redis.
        if server and str(server) != stored.get("server_at_upgrade"):
            words += f" {server}"
        return hashlib.sha256(words.encode()).hexdigest()[:12]

    def check_unchanged(self, identity: str) -> None:
        """For a process that runs for long: raise if the schema or the `identity` has changed."""
        self.check_schema()
        if self.identity() != identity:
            raise DatabaseReplaced(self.name)

    def erase_deleted(self) -> None:
        """Empty SQLite's log, which still holds the bytes of what was deleted."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        with self.read() as connection:
            while self.file and connection.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):
                if time.monotonic() > deadline:
                    log.warning(
                        "Another process is reading %s, so deleted images stay in its -wal file. "
                        "`postsort migrate` erases them once that has ended.",
                        self.name,
                    )
                    return
                time.sleep(0.05)

    def _check_sqlite_copy(self, file: Path) -> None:
        """SQLite itself would go on writing to a file that has been deleted."""
        try:
            self._check_copy((file.stat().st_ino, 0))
        except FileNotFoundError:
            raise DatabaseReplaced(self.name) from None

    def _check_postgres_copy(self, connection: Any, _: object) -> None:
        def ask(query: str) -> int:
            return int(connection.execute(query).fetchone()[0])

        # Oids repeat from one server to the next. Some hosted servers do not tell who they are.
        copy = ask(_POSTGRES_OID), ask(_POSTGRES_MAY_ASK) and ask(_POSTGRES_SERVER)
        connection.rollback()
        self._check_copy(copy)

    def _check_copy(self, copy: tuple[int, int]) -> None:
        self._copy = self._copy or copy
        if copy != self._copy:
            raise DatabaseReplaced(self.name)

    def _explain(self, error: BaseException) -> PostsortError:
        cause = settings.without_passwords(str(error).strip().partition("\n")[0])
        driver = self.engine.dialect.loaded_dbapi
        message = f"Cannot use the database {self.name}: {cause}."
        if isinstance(error, driver.IntegrityError):
            return Conflict(message)
        code, state = _sqlite_code(error), getattr(error, "sqlstate", None) or ""
        report = getattr(error, "diag", None)
        # A quota or a limit on file size has no code of its own, but stops a table from growing.
        cannot_grow = getattr(report, "source_function", None) in _POSTGRES_TABLE_GROWERS
        no_room = state == _POSTGRES_DISK_FULL or cannot_grow
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or no_room:
            return DiskFull(f"{message} Is its disk full?")
        if self.file:
            passing = code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
        else:
            passing = isinstance(error, driver.OperationalError | driver.InterfaceError)
            # States of class 25 mean a session that idled too long, or a standby not yet promoted.
            passing |= state.startswith("25")
            # At these severities the session or the server is going down, whatever the state is.
            severity = getattr(report, "severity_nonlocalized", None)
            passing |= severity in ("FATAL", "PANIC")
        return Outage(message) if passing else PostsortError(message)


def open_database(url: str | None = None, *, create: bool = False) -> Database:
    """The database of the settings, or at `url`. Only commands that add jobs pass `create`."""
    database = Database(url or settings.DATABASE_URL.text())

    def get_ready() -> None:
        if create:
            database.create()
        database.check_schema()

    try:
        try:
            get_ready()
        except Outage:
            # A server that is not there at all is more often a wrong URL than a restart.
            if database.will_answer_soon():
                patiently(get_ready, settings.PATIENCE_SECONDS.number())
            else:
                patiently(get_ready, RESTART_SECONDS if create else 0)
    except BaseException:
        database.close()
        raise
    return database


def _parse(url: str) -> sa.URL:
    refusal = UsageError(
        f"{settings.DATABASE_URL.name} takes sqlite:///FILE or "
        "postgresql://USER:PASSWORD@HOST/NAME, with any @ or / in the password written as %40 "
        "or %2F."
    )
    try:
        address = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        raise refusal from None
    kind = address.get_backend_name()
    if kind in ("postgres", "postgresql") and "@" not in f"{address.host}{address.database}":
        return address.set(drivername="postgresql+psycopg")
    if kind == "sqlite" and address.database not in (None, "", ":memory:") and not address.host:
        return address.set(drivername="sqlite")
    raise refusal


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _sqlite_code(error: BaseException | None) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _when_unlocked(connection: sa.Connection, statement: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            connection.exec_driver_sql(statement)
            return
        except sa.exc.OperationalError as error:
            if _sqlite_code(error.orig) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
