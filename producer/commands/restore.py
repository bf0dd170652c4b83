from contextlib import closing
from pathlib import Path

import click

lazy from postsort.shared import settings
lazy from postsort.shared.names import printable
lazy from postsort.shared.store import backups
lazy from postsort.shared.store.database import Database


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--finish",
    is_flag=True,
    help="In place of FILE: the database was just restored by other means, such as pg_restore.",
)
def restore(file: Path | None, finish: bool) -> None:
    """Put a backup in the SQLite database's place, and keep that beside it.

    Everyone is signed out, since a link that was revoked after the backup would work again.

    \b
    Example:
      postsort restore backup.db
    """
    if finish == (file is not None):
        raise click.UsageError("Give either a backup's FILE or --finish.")
    with closing(Database(settings.DATABASE_URL.text())) as database:
        if file is None:
            backups.finish_restore(database)
        elif replaced := backups.restore(database, file):
            click.echo(printable(f"The database that was there is now {replaced}."), err=True)
    click.echo(printable(f"Restored {database.name}. No earlier link or key works."), err=True)
    click.echo("`postsort review link`, or `postsort users renew NAME`, prints one.", err=True)
    click.echo("Followers of `postsort events` must start again from the beginning.", err=True)
