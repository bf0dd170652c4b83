import json
import sys
from contextlib import closing

import click

lazy from postsort.producer.output.console import show_messages
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.reports.events import stream_events


@click.command()
@click.option(
    "--after",
    type=click.IntRange(min=0),
    default=0,
    metavar="SEQ",
    help="Only what came after the line with this seq. Without it, from the beginning.",
)
@click.option("--follow", "-f", is_flag=True, help="Keep running, and print changes as they come.")
def events(after: int, follow: bool) -> None:
    """Print the changes to the rows of `results`, one JSON object a line.

    Each has a seq, a kind (changed or deleted) and the piece's id, and if changed its whole row.
    Apply them in order for a copy of the rows, and keep the last seq to resume from.

    \b
    Example:
      postsort events
      postsort events --after 1799073000123456 --follow
    """
    show_messages()
    encode = json.JSONEncoder(check_circular=False).encode
    with closing(open_database()) as database:
        for page in stream_events(database, after, follow):
            sys.stdout.writelines([encode(event) + "\n" for event in page])
            sys.stdout.flush()
