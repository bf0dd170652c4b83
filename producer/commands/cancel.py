import click


@click.command()
@click.argument("job")
def cancel(job: str) -> None:
    """Stop a job. Its rows stay, and submitting it again resumes it.

    JOB is a job's number, name or folder.

    \b
    Example:
      postsort cancel 7
    """
    from contextlib import closing

    from postsort.producer.stopping import cancel_named
    from postsort.shared.names import printable
    from postsort.shared.store.database import open_database

    with closing(open_database()) as database:
        click.echo(printable(cancel_named(database, job)))
