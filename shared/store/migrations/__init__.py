"""Alembic's migrations. Revisions are numbered 0001, 0002 and so on: their order tells newer."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from postsort.shared.errors import PostsortError
from postsort.shared.store.database import Database
from postsort.shared.store.tables import REVISION


def migrate_database(database: Database) -> tuple[str | None, str]:
    """Upgrade in one transaction. Returns the database's revision before and after."""
    before = database.revision()
    database.create()
    if before is not None and before < REVISION:
        with database.write(exclusive=True) as connection:
            try:
                command.upgrade(alembic_config(connection), "head")
            except CommandError as error:
                raise PostsortError(f"Cannot migrate {database.name}: {error}.") from None
        _drop_free_pages(database)
    database.check_schema()
    database.erase_deleted()
    return before, REVISION


def _drop_free_pages(database: Database) -> None:
    """Release 0.1.0 left the images of deleted jobs in SQLite's free pages."""
    with database.read() as connection:
        if database.file and connection.exec_driver_sql("PRAGMA freelist_count").scalar():
            connection.exec_driver_sql("VACUUM")


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
