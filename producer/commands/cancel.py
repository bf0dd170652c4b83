from contextlib import closing

import click

lazy from postsort.producer.stopping import cancel_named
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.database import open_database


@click.command()
@click.argument("job")
def cancel(job: str) -> None:
    """Stop a job. Its rows stay, and submitting it again resumes it.

    JOB is a job's number, name or folder.

    \b
    Example:
      postsort cancel 7
    """
    with closing(open_database()) as database:
        click.echo(printable(cancel_named(database, job)))
