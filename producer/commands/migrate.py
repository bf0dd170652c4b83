from contextlib import closing

import click

lazy from postsort.shared import settings
lazy from postsort.shared.store.database import Database
lazy from postsort.shared.store.migrations import migrate_database
lazy from postsort.shared.store.sqlite_files import make_private


@click.command()
def migrate() -> None:
    """Bring the database to this version's schema. A new database needs no such step.

    \b
    Example:
      postsort migrate
    """
    with closing(Database(settings.DATABASE_URL.text())) as database:
        before, after = migrate_database(database)
    if database.file and make_private(database.file):
        click.echo(f"Every user could read {database.file}. Now only its owner can.")
    if before == after:
        click.echo(f"The database {database.name} is up to date, with schema {after}.")
    else:
        click.echo(
            f"The database {database.name} now has schema {after} (before: {before or 'none'})."
        )
