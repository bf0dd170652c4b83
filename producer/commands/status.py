from contextlib import closing

import click

lazy from postsort.producer.output.overview import as_json, as_text
lazy from postsort.shared.monitoring.overview import gather_overview
lazy from postsort.shared.monitoring.problems import find_problems
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.database import open_database


@click.command()
@click.argument("job", required=False)
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", show_default=True
)
@click.option(
    "--check",
    is_flag=True,
    help="Print only a line for each cause that someone has to act on, and exit 1 if there is one.",
)
def status(job: str | None, form: str, check: bool) -> None:
    """Show jobs with their progress, the review backlog and the workers.

    JOB is a job's number, name or folder.

    \b
    Example:
      postsort status
      postsort status 7 --format json
      postsort status --check
    """
    with closing(open_database()) as database:
        overview = gather_overview(database, job)
        problems = [found.line for found in find_problems(database, overview)] if check else None
    if form == "json":
        click.echo(as_json(overview, problems))
    elif problems is None:
        click.echo(as_text(overview))
    else:
        click.echo("\n".join(map(printable, problems)) or "Nothing needs attention.")
    if problems:
        raise click.exceptions.Exit(1)
