"""`postsort purge`."""

import click


@click.command()
@click.option(
    "--older-than",
    "days",
    type=float,
    required=True,
    metavar="DAYS",
    help="Delete the images of pieces that were read more than this many days ago.",
)
def purge(days: float) -> None:
    """Delete the stored images of finished pieces, and keep their rows.

    An image that still waits for review or audit is never deleted.

    \b
    Example:
      postsort purge --older-than 30
    """
    from postsort.shared.store.database import open_database
    from postsort.shared.store.review.purging import purge_images

    if not 0 <= days <= 100_000:
        raise click.BadParameter("takes days from 0 to 100000.", param_hint="--older-than")
    database = open_database()
    purged = purge_images(database, days)
    images = "image" if purged == 1 else "images"
    click.echo(f"Deleted {purged:,} stored {images} from {database.name}.", err=True)
