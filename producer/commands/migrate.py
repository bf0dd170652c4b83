import click


@click.command()
def migrate() -> None:
    """Bring the database to this version's schema. A new database needs no such step.

    \b
    Example:
      postsort migrate
    """
    from contextlib import closing

    from postsort.shared import settings
    from postsort.shared.store.database import Database
    from postsort.shared.store.migrations import migrate_database

    with closing(Database(settings.DATABASE_URL.text())) as database:
        before, after = migrate_database(database)
    if before == after:
        click.echo(f"The database {database.name} is up to date, with schema {after}.")
    else:
        click.echo(
            f"The database {database.name} now has schema {after} (before: {before or 'none'})."
        )
