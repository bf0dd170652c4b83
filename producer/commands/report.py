"""`postsort report`"""

from contextlib import closing
from pathlib import Path

import click

from postsort.producer.output.exporting import (
    PRINTABLE_FORMATS,
    choose_format,
    destination,
    export,
    export_options,
    refuse_to_overwrite,
)
lazy from postsort.shared.exports.pages import write_html
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.jobs.records import find_job
lazy from postsort.shared.store.reports import report as store
lazy from postsort.shared.store.reports.keyer_report import report_by_keyer
lazy from postsort.shared.store.reports.manifest import count_unread
lazy from postsort.shared.store.reports.periods import parse_period
lazy from postsort.shared.store.snapshots import snapshot


@click.command()
@click.option(
    "--by",
    type=click.Choice(["job", "tray", "keyer", "day"], case_sensitive=False),
    default="job",
    show_default=True,
    help="What each line is of. Days are local.",
)
@click.option(
    "--job",
    "jobs",
    metavar="JOB",
    multiple=True,
    help="Only this job: its id, name or folder. May be given more than once.",
)
@click.option(
    "--since", metavar="TIME", help="Only from a date, a local time, or an age such as 8h or 7d."
)
@click.option("--until", metavar="TIME", help="Only before such a time, or to the end of a date.")
@export_options(PRINTABLE_FORMATS)
def report(
    by: str,
    jobs: tuple[str, ...],
    since: str | None,
    until: str | None,
    format_name: str | None,
    out: Path | None,
) -> None:
    """Count the pieces of all jobs for a shift or a bill: accepted, keyed, waiting and so on.

    A piece counts at the time when it was first read, so it is never billed twice. By keyer, an
    answer counts at the time when it was given.

    \b
    Example:
      postsort report --by keyer --since 8h
      postsort report --by day --since 2025-01-01 --until 2025-01-31 --out january.xlsx
    """
    format_name = choose_format(format_name, out, PRINTABLE_FORMATS)
    period = parse_period(since, until, local=True)
    make_report = {
        "job": store.report_by_job,
        "tray": store.report_by_tray,
        "keyer": report_by_keyer,
        "day": store.report_by_day,
    }[by]
    with closing(open_database()) as database, snapshot(database) as connection:
        refuse_to_overwrite(out, database.file)
        found = {job.id: job.label for job in (find_job(connection, name) for name in jobs)}
        table = make_report(connection, list(found), period).table(format_name in ("table", "html"))
        unread = 0 if by == "keyer" else count_unread(connection, list(found))
    scope = ", ".join(f"job {job} ({label})" for job, label in found.items()) or "all jobs"
    counted = "Answers given in" if by == "keyer" else "Pieces read in"
    notes = [f"{counted} {scope}, {period.describe() or 'at any time'}."]
    if unread:
        notes.append(f"Pieces that are not read yet, and so not counted: {unread:,}.")
    if format_name == "html":
        with destination(out) as file:
            write_html(table, file, f"Report by {by}", notes)
    else:
        export(table, format_name, out)
    for note in notes:
        click.echo(printable(note), err=True)
