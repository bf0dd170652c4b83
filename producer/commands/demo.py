from pathlib import Path
lazy from tempfile import TemporaryDirectory

import click

lazy from postsort.producer.demo_files import save_sample, write_images
lazy from postsort.producer.output.console import ProgressBar, show_messages
lazy from postsort.producer.output.summaries import echo_outcome
lazy from postsort.shared import settings
lazy from postsort.shared.intake.options import ReadingOptions
lazy from postsort.shared.intake.submitting import Submission, submit_path
lazy from postsort.shared.names import printable
lazy from postsort.shared.store.jobs.progress import DEMO_PATH
lazy from postsort.shared.transport.dispatch import open_dispatch

_NEXT_COMMANDS = {
    "results --job demo": "the rows",
    "bins demo": "pieces per bin",
    "review list": "what waits for a person",
    "review serve": "key those in the browser",
    "status": "all jobs",
    "demo --save sample": "write the sample as files, to try submit on",
}


@click.command()
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=96,
    show_default=True,
    metavar="N",
    help="How many pieces. Half of them, up to 48, are envelopes.",
)
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Only write the sample and its labels.csv to this folder.",
)
def demo(count: int, save: Path | None) -> None:
    """Sort composed envelopes, codes and digits, as a job named demo.

    \b
    Example:
      postsort demo --count 1000
    """
    about = "handwritten digits (MNIST), and codes and envelopes composed from them: no real mail"
    if save:
        save_sample(save, count)
        click.echo(printable(f"Wrote {count:,} images and labels.csv to {save}: {about}."))
        return

    show_messages()
    patience = settings.PATIENCE_SECONDS.number()
    with open_dispatch(patience, needs_workers=True) as dispatch, TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        write_images(folder, count)
        sample = Submission(folder, ReadingOptions(), name="demo", known_as=DEMO_PATH)
        with ProgressBar() as bar:
            outcome = submit_path(sample, dispatch, bar.show)
    echo_outcome(outcome)
    click.echo(f"\nThe sample is {about}.\n\nTry next:")
    for command, purpose in _NEXT_COMMANDS.items():
        click.echo(f"  postsort {command:<20} # {purpose}")
