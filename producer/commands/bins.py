"""`postsort bins`"""

from contextlib import closing
from pathlib import Path

import click

from postsort.producer.output.exporting import (
    choose_format,
    export,
    export_options,
    refuse_to_overwrite,
)
lazy from postsort.shared.names import printable
lazy from postsort.shared.postal.plan import Plan
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.jobs.records import find_job
lazy from postsort.shared.store.reports.manifest import job_manifest, manifest_table
lazy from postsort.shared.store.snapshots import snapshot


@click.command()
@click.argument("job", required=False)
@click.option(
    "--plan",
    "plan_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="CSV",
    help="Count the pieces under another plan, with those that wait only because the job's own "
    "plan lacks their code. No row changes.",
)
@click.option(
    "--bin-column",
    metavar="NAME",
    envvar="POSTSORT_BIN_COLUMN",
    show_envvar=True,
    help="That plan's column that holds the bin.",
)
@export_options()
def bins(
    job: str | None,
    plan_file: Path | None,
    bin_column: str | None,
    format_name: str | None,
    out: Path | None,
) -> None:
    """Print the manifest of a job (by default the latest): how many pieces are in each bin.

    With the lines for waiting, rejected and failed pieces, the counts add up to the pieces
    submitted.

    \b
    Example:
      postsort bins
      postsort bins demo --plan centres.csv --out manifest.xlsx
    """
    format_name = choose_format(format_name, out)
    source = click.get_current_context().get_parameter_source("bin_column")
    if plan_file is None and source is click.ParameterSource.COMMANDLINE:
        raise click.UsageError("--bin-column names a column of the plan, so it needs --plan.")
    with closing(open_database()) as database, snapshot(database) as connection:
        refuse_to_overwrite(out, database.file, plan_file)
        found = find_job(connection, job)
        rules = found.recipe.rules
        plan = Plan.load(plan_file, bin_column, rules.code_lengths) if plan_file else None
        lines = job_manifest(connection, found, plan)
    export(manifest_table(lines), format_name, out)
    total, used = sum(line.pieces for line in lines), sum(line.kind == "bin" for line in lines)
    for line in (
        f"Job {found.id} ({found.label}): {total:,} piece{'s' * (total != 1)}, "
        f"{used:,} bin{'s' * (used != 1)}{f' under {plan_file}' if plan_file else ''}.",
        f"Database {database.name}, model {found.recipe.model_name}, "
        f"country {rules.country}, {rules.describe_lengths()}.",
    ):
        click.echo(printable(line), err=True)
