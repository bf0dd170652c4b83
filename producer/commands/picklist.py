"""`postsort picklist`"""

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
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.jobs.records import find_job
lazy from postsort.shared.store.reports.picklist import Picklist
lazy from postsort.shared.store.reports.picklist_page import write_picklist_page
lazy from postsort.shared.store.snapshots import snapshot


@click.command()
@click.argument("job", required=False)
@click.option(
    "--bin",
    "bins",
    metavar="BIN",
    multiple=True,
    help="Only what to pull for this bin. May be given more than once.",
)
@export_options(PRINTABLE_FORMATS)
def picklist(
    job: str | None, bins: tuple[str, ...], format_name: str | None, out: Path | None
) -> None:
    """List the letters of a job (by default the latest) as they lie in their trays, with bins.

    Pieces that wait, failed or were rejected keep their place. The html format is for printing,
    and ends with a label for each bin.

    \b
    Example:
      postsort picklist --out picklist.html
      postsort picklist demo --bin 100
    """
    format_name = choose_format(format_name, out, PRINTABLE_FORMATS)
    with closing(open_database()) as database, snapshot(database) as connection:
        refuse_to_overwrite(out, database.file)
        lines = Picklist(connection, find_job(connection, job), bins)
        with closing(lines):
            if format_name == "html":
                with destination(out) as file:
                    write_picklist_page(lines, file)
            else:
                export(lines.table(), format_name, out)
    summary = f"Job {lines.job.id} ({lines.job.label}): {lines.shown:,} piece"
    summary += "s" * (lines.shown != 1) + (f" for {', '.join(lines.bins)}." if bins else ".")
    if bins and not lines.shown:
        summary += f" `postsort bins {lines.job.id}` lists its bins."
    for line in (summary, *lines.warnings()):
        click.echo(printable(line), err=True)
