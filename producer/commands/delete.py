from contextlib import closing

import click

lazy from postsort.producer.stopping import delete_named
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.database import open_database


@click.command()
@click.argument("job")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def delete(job: str, yes: bool) -> None:
    """Remove a job with its rows, stored images and people's decisions. Source files stay.

    JOB is a job's number, name or folder.

    \b
    Example:
      postsort delete demo
    """

    def ask(question: str) -> None:
        try:
            if not yes:
                click.confirm(printable(question), abort=True, err=True)
        except click.Abort as abort:
            # Click gives Ctrl-C the exit status of a no.
            if isinstance(abort.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise

    with closing(open_database()) as database:
        click.echo(printable(delete_named(database, job, ask)))
