from pathlib import Path

import click

lazy from postsort.shared import settings
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.backups import back_up
lazy from postsort.shared.store.database import Database


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the SQLite database to a file that only you can read. Jobs may run meanwhile.

    \b
    Example:
      postsort backup backup.db
    """
    database = Database(settings.DATABASE_URL.text())
    back_up(database, file)
    click.echo(printable(f"Copied {database.name} to {file}."), err=True)
