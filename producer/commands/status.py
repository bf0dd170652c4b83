import click


@click.command()
@click.argument("job", required=False)
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", show_default=True
)
def status(job: str | None, form: str) -> None:
    """Show jobs with their progress, the review backlog and the workers.

    JOB is a job's number, name or folder.

    \b
    Example:
      postsort status
      postsort status 7 --format json
    """
    from contextlib import closing

    from postsort.producer.output.overview import gather_overview
    from postsort.shared.store.database import open_database

    with closing(open_database()) as database:
        overview = gather_overview(database, job)
    click.echo(overview.as_json() if form == "json" else overview.as_text())
