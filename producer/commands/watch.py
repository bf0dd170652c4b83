import math
from pathlib import Path

import click

from postsort.producer.options import reading_options
from postsort.shared.intake.options import ReadingOptions
lazy from postsort.producer.output.console import show_messages
lazy from postsort.producer.watch.hot_folder import watch_folder
lazy from postsort.shared.transport.dispatch import open_dispatch


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--move-to",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Move each file there once its rows are committed. Files that failed stay.",
)
@reading_options()
def watch(folder: Path, move_to: Path | None, options: ReadingOptions) -> None:
    """Sort files as a scanner drops them into a folder, as one job a day.

    \b
    Example:
      postsort watch inbox/ --move-to sorted/
    """
    show_messages()
    with open_dispatch(math.inf, needs_workers=False) as dispatch:
        watch_folder(folder.resolve(), options, move_to and move_to.resolve(), dispatch)
