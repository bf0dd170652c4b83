"""`postsort results`"""

import math
from contextlib import closing
from pathlib import Path

import click

from postsort.producer.output.exporting import (
    choose_format,
    export,
    export_options,
    refuse_to_overwrite,
)
from postsort.shared.statuses import Status
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.jobs.records import find_job
lazy from postsort.shared.store.reports import results as store
lazy from postsort.shared.store.reports.periods import parse_period
lazy from postsort.shared.store.review.code_checks import parse_code
lazy from postsort.shared.store.snapshots import snapshot

TABLE_ROWS = 50


@click.command()
@click.option(
    "--job", "jobs", metavar="JOB", multiple=True, help="Only this job: its id, name or folder."
)
@click.option(
    "--status",
    "statuses",
    type=click.Choice([status.value for status in Status], case_sensitive=False),
    multiple=True,
    help="Only this status.",
)
@click.option(
    "--code", "codes", metavar="CODE", multiple=True, help="Only pieces with this trusted code."
)
@click.option("--bin", "bins", metavar="BIN", multiple=True, help="Only pieces in this bin.")
@click.option(
    "--source",
    "sources",
    metavar="PREFIX",
    multiple=True,
    help="Only files whose path begins with this text.",
)
@click.option("--max-margin", type=float, metavar="X", help="Only margins up to this.")
@click.option(
    "--since",
    metavar="TIME",
    help="Only rows updated since a date, a time in UTC, or an age such as 2h or 7d.",
)
@click.option(
    "--until",
    metavar="TIME",
    help="Only rows last updated before such a time, or by the end of a date.",
)
@export_options()
def results(
    jobs: tuple[str, ...],
    statuses: tuple[str, ...],
    codes: tuple[str, ...],
    bins: tuple[str, ...],
    sources: tuple[str, ...],
    max_margin: float | None,
    since: str | None,
    until: str | None,
    format_name: str | None,
    out: Path | None,
) -> None:
    """Show or export the rows of all jobs, one row a piece, by job and in feed order.

    A table shows the latest 50 rows that match. The other formats give them all. --job,
    --status, --code, --bin and --source may each be given more than once, to take any of them.

    \b
    Example:
      postsort results --status failed
      postsort results --job demo --out demo.xlsx
    """
    format_name = choose_format(format_name, out)
    if max_margin is not None and math.isnan(max_margin):
        raise click.BadParameter("it takes a number.", param_hint="--max-margin")
    digits = [parse_code(code) for code in codes]
    period = parse_period(since, until)
    with closing(open_database()) as database, snapshot(database) as connection:
        refuse_to_overwrite(out, database.file)
        wanted = store.Filter(
            jobs=[find_job(connection, job).id for job in jobs],
            statuses=statuses,
            codes=digits,
            bins=bins,
            sources=sources,
            max_margin=max_margin,
            since=period.since,
            until=period.until,
        )
        if format_name != "table":
            with store.all_results(connection, wanted) as table:
                export(table, format_name, out)
            return
        export(store.latest_results(connection, wanted, TABLE_ROWS), format_name, out)
        count = store.count_results(connection, wanted)
    summary = f"{count:,} row{'s' * (count != 1)} in {database.name}."
    if count > TABLE_ROWS:
        summary = f"The latest {TABLE_ROWS} of {summary} --format csv gives them all."
    click.echo(summary, err=True)
