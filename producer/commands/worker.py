import click

from postsort.shared import settings
from postsort.shared.cores import usable_cores
from postsort.shared.errors import UsageError
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.transport.broker import check_reachable
lazy from postsort.worker.app import run_worker


@click.command()
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many processes sort batches. By default one a core.",
)
def worker(concurrency: int | None) -> None:
    """Run a Celery worker, which sorts the batches that producers send.

    \b
    Example:
      POSTSORT_BROKER_URL=redis://localhost:6379/0 postsort worker --concurrency 4
    """
    if not (url := settings.BROKER_URL.text()):
        raise UsageError(
            f"A worker takes batches from a broker: set {settings.BROKER_URL.name}. "
            "Without one, `postsort submit` sorts on this machine and needs no worker."
        )

    # A wrong setting is refused here, and not later in every batch.
    settings.LEASE_SECONDS.number()
    settings.HANG_SECONDS.number()
    settings.image_days()
    check_reachable(url)
    open_database(create=True).close()

    run_worker(concurrency or usable_cores())
