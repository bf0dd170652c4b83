from pathlib import Path

import click

from postsort.producer.options import reading_options
from postsort.shared import settings
from postsort.shared.errors import UsageError
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.statuses import Status
lazy from postsort.producer.output.console import ProgressBar, show_messages
lazy from postsort.producer.output.prediction import echo_prediction
lazy from postsort.producer.output.summaries import echo_outcome
lazy from postsort.shared.dry_run.prediction import predict_job
lazy from postsort.shared.intake.loading import loading_ahead
lazy from postsort.shared.intake.submitting import Submission, submit_path
lazy from postsort.shared.transport.dispatch import open_dispatch

SOME_FAILED = 3


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--job", metavar="NAME", help="Know the job by this name, not by the folder's path.")
@click.option(
    "--again",
    is_flag=True,
    help="Start a new job, and read everything anew. To change a job in place, use `redo`.",
)
@click.option(
    "--priority",
    type=click.Choice(["normal", "high"]),
    help="With high, the job goes past others, for workers and for keyers.",
)
@click.option("--no-wait", is_flag=True, help="Return once every batch is in Redis.")
@click.option(
    "--dry-run",
    is_flag=True,
    help="Read up to 500 random pieces, store nothing, and predict the job.",
)
@reading_options()
def submit(
    path: Path,
    job: str | None,
    again: bool,
    priority: str | None,
    no_wait: bool,
    dry_run: bool,
    options: ReadingOptions,
) -> None:
    """Sort a folder with its subfolders, or one file.

    Submitting it again reads only what is new, and resumes a job that was cut short.

    \b
    Example:
      postsort submit scans/ --digits 5 --plan bins.csv
      postsort submit scans/ --dry-run
    """
    if not (path.is_dir() or path.is_file()):
        raise UsageError(f"{path} is neither a folder nor a file. Save the scan to a file first.")
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if dry_run:
        show_messages()
        echo_prediction(predict_job(real, options))
        return
    if no_wait and not settings.BROKER_URL.text():
        raise UsageError(
            f"--no-wait leaves the work to Celery workers, so it needs a broker: set "
            f"{settings.BROKER_URL.name}."
        )
    show_messages()
    patience = settings.PATIENCE_SECONDS.number()
    with loading_ahead(options) as loaded, open_dispatch(patience, not no_wait) as dispatch:
        submission = Submission(real, options, job, again, priority, not no_wait)
        with ProgressBar() as bar:
            outcome = submit_path(submission, dispatch, bar.show, loaded)
    echo_outcome(outcome)
    if outcome.progress.counts[Status.FAILED]:
        raise click.exceptions.Exit(SOME_FAILED)
