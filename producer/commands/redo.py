import click

from postsort.producer.commands.submit import SOME_FAILED
from postsort.producer.options import OPTION_NAMES, reading_options
from postsort.shared import settings
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.statuses import Status
lazy from postsort.producer.output.console import ProgressBar, show_messages
lazy from postsort.producer.output.summaries import echo_redo
lazy from postsort.shared.intake.redo.redoing import Redo, redo_job
lazy from postsort.shared.transport.dispatch import open_dispatch

_RESETTABLE = [name for name in OPTION_NAMES if name not in ("bin-column", "duplex")]


@click.command()
@click.argument("job")
@click.option(
    "--reset",
    type=click.Choice(_RESETTABLE),
    multiple=True,
    metavar="OPTION",
    help="Go back to this option's default, as in --reset directory. It may be repeated.",
)
@reading_options()
def redo(job: str, reset: tuple[str, ...], options: ReadingOptions) -> None:
    """Read a job again in place, with other options. Ids and people's answers stay.

    JOB is a job's number, name or folder. An option that is left out stays as the job has it.
    A new plan alone opens no file. Run it again to go on after it was cut short.

    \b
    Example:
      postsort redo 7 --plan bins.csv
    """
    show_messages()
    patience = settings.PATIENCE_SECONDS.number()
    asked = Redo(job, options, [name.replace("-", "_") for name in reset])
    with ProgressBar() as bar:
        outcome = redo_job(asked, lambda: open_dispatch(patience, needs_workers=True), bar.show)
    echo_redo(outcome)
    if outcome.progress.counts[Status.FAILED]:
        raise click.exceptions.Exit(SOME_FAILED)
