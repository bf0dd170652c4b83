"""`postsort purge`."""

import click

from postsort.shared.settings import MOST_IMAGE_DAYS
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.review.purging import erase_image, purge_images


@click.command()
@click.option(
    "--older-than",
    "days",
    type=float,
    metavar="DAYS",
    help="Delete the images of pieces that were read more than this many days ago.",
)
@click.option(
    "--piece",
    "piece_id",
    type=click.IntRange(1, 2**63 - 1),
    metavar="ID",
    help="Erase this piece's image, even if it still waits.",
)
def purge(days: float | None, piece_id: int | None) -> None:
    """Delete the stored images of finished pieces, or of one piece, and keep their rows.

    --older-than never deletes an image that still waits for review or audit.

    \b
    Example:
      postsort purge --older-than 30
      postsort purge --piece 17
    """
    if piece_id is not None and days is None:
        erased = erase_image(open_database(), piece_id)
        done = "Erased the image of piece {}." if erased else "Piece {} has no stored image."
        click.echo(done.format(piece_id), err=True)
        return
    if days is None or piece_id is not None:
        raise click.UsageError("Give either --older-than DAYS or --piece ID.")
    if not 0 <= days <= MOST_IMAGE_DAYS:
        raise click.BadParameter(
            f"takes days from 0 to {MOST_IMAGE_DAYS}.", param_hint="--older-than"
        )
    database = open_database()
    purged = purge_images(database, days)
    images = "image" if purged == 1 else "images"
    click.echo(f"Deleted {purged:,} stored {images} from {database.name}.", err=True)
