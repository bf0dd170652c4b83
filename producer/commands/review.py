"""`postsort review`: the review page, and the same queue in the terminal."""

import shutil
import sys
from pathlib import Path

import click

from postsort.producer.options import reading_options
from postsort.shared import settings
from postsort.shared.errors import UsageError
from postsort.shared.intake.options import ReadingOptions
lazy from postsort.shared.store.access.shared_link import revoke_shared_token, shared_token
lazy from postsort.shared.store.database import open_database
lazy from postsort.web.addresses import link_address, sign_in_link
lazy from postsort.web.serving import server
lazy from postsort.web.terminal import decide_piece, list_pieces, save_image, show_piece

_piece_id = click.argument("piece_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
_keyer = click.option("--keyer", metavar="NAME", help="Who decided.  [default: your login name]")
url_option = click.option(
    "--url",
    envvar=settings.REVIEW_URL.name,
    show_envvar=True,
    help="The address that keyers use, when a proxy or a container stands in front.",
)


@click.group()
def review() -> None:
    """Key the pieces that the machine is unsure of, in the browser or here.

    \b
    Example:
      postsort review serve
      postsort review set 17 00501
    """


@review.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=settings.REVIEW_PORT,
    type=click.IntRange(0, 65535),
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@url_option
@reading_options()
def serve(host: str, port: int, url: str | None, options: ReadingOptions) -> None:
    """Serve the review page, the dashboard and the HTTP API, and print where to sign in.

    The reading options are for jobs that an upload opens.
    """
    database = open_database()

    def announce(where: str) -> None:
        click.echo(f"The review desk for {database.name} is ready. Sign in at:", err=True)
        click.echo(where)

    server.serve(database, host, port, url, settings.CLAIM_SECONDS.number(), announce, options)


@review.command()
@url_option
@click.option("--new-token", is_flag=True, help="Replace the token first. This signs everyone out.")
def link(url: str | None, new_token: bool) -> None:
    """Print the shared link to the review page. It works until the first person is added."""
    database = open_database()
    address = link_address(database, url)
    with database.write(exclusive=True) as connection:
        if new_token:
            revoke_shared_token(connection)
        token = shared_token(connection)
    if token is None:
        raise UsageError(
            "There is no shared link, since people have their own. `postsort users renew NAME` "
            "prints a new one for a person, and `postsort users revoke-all` signs everyone out."
        )
    if new_token:
        click.echo("The old token no longer works, and everyone is signed out.", err=True)
    click.echo(sign_in_link(address, token))


@review.command("list")
@click.option("--job", metavar="JOB", help="Only this job, by its id, name or path.")
@click.option("--audit", is_flag=True, help="List the pieces that wait for an audit instead.")
@click.option(
    "--limit",
    default=100,
    type=click.IntRange(0, 10**9),
    show_default=True,
    help="The most pieces to list; 0 lists all.",
)
def list_waiting(job: str | None, audit: bool, limit: int) -> None:
    """List the waiting pieces: urgent jobs first, then the oldest job, each in feed order."""
    table, summary = list_pieces(open_database(), job, audit, limit or None)
    click.echo(table, nl=bool(table))
    click.echo(summary, err=True)


@review.command()
@_piece_id
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the image to this PNG file.",
)
def show(piece_id: int, save: Path | None) -> None:
    """Draw a piece, with its readings and the decisions on it. ID is `results.id`."""
    database = open_database()
    columns = shutil.get_terminal_size().columns - 1
    click.echo(show_piece(database, piece_id, columns, shades=sys.stdout.isatty()))
    if save:
        save_image(database, piece_id, save)


@review.command("set")
@_piece_id
@click.argument("code")
@click.option(
    "--insist",
    "--force",
    is_flag=True,
    help="Take a code that the job's lengths, directory or plan do not allow.",
)
@_keyer
def set_code(piece_id: int, code: str, insist: bool, keyer: str | None) -> None:
    """Key a waiting piece, or correct one that was accepted or keyed wrongly."""
    click.echo(decide_piece(open_database(), piece_id, code, keyer, insist), err=True)


@review.command()
@_piece_id
@_keyer
def reject(piece_id: int, keyer: str | None) -> None:
    """Mark a piece as unreadable."""
    click.echo(decide_piece(open_database(), piece_id, None, keyer), err=True)
