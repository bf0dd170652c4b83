"""The one function that turns a batch into rows, for Celery workers and the local pool alike."""

import gc
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache

import cv2
import numpy as np

from postsort.shared.names import stored_name
from postsort.shared.outages import patiently
from postsort.shared.reading.reader import warm_up
from postsort.shared.recipe import Recipe
from postsort.shared.scans.small_pngs import decode_small_pngs
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.recording import record_batch
from postsort.shared.store.jobs.records import Job, latest_job
from postsort.shared.store.piece_writes import Identity
from postsort.shared.store.tables import jobs
from postsort.shared.transport.payloads import unpack
from postsort.worker.giving_way import sort_giving_way
from postsort.worker.logs import log
from postsort.worker.sorter import Sorted, Sorter

MOST_ATTEMPTS = 20
"""A batch fails whole after this many. No image can cause that, as retries read in a sandbox."""


@cache
def prepare() -> None:
    """Load the compiled kernels. Processes that are forked afterwards share them."""
    warm_up()
    decode_small_pngs([cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1].tobytes()])
    gc.freeze()


def sort_batch(
    database: Database,
    job_id: int,
    batch_id: int,
    payload: bytes,
    attempt: int,
    patience: float,
    give_way: Callable[[], None] | None = None,
) -> Counter[str]:
    """Decode, read, bin and record. Counts rows by status; none if they were no longer wanted.

    `give_way` is called between short runs of reading, and may sort other batches.
    """
    scans = unpack(payload)
    job = patiently(lambda: _job(database, job_id), patience)
    if job is None:
        return Counter()

    if attempt > MOST_ATTEMPTS:
        result = Sorted()
        for scan in scans:
            result.fail(scan, "crashed", f"its batch was tried {MOST_ATTEMPTS} times")
    else:
        sorter = patiently(lambda: _sorter(database, job.recipe, job.watched), patience)
        try:
            if attempt > 1:
                result = sorter.sort_carefully(scans)
            else:
                result = (
                    sort_giving_way(sorter, scans, give_way) if give_way else sorter.sort(scans)
                )
        except Exception:  # Whatever one image set off must not fail its neighbours.
            log.exception("Batch %d failed, and is read again one piece at a time.", batch_id)
            result = sorter.sort_carefully(scans)

    def contents() -> dict[Identity, bytes]:
        return {(stored_name(scan.name), scan.page, scan.digest): scan.content for scan in scans}

    def record() -> bool:
        return record_batch(database, job, batch_id, result.rows, result.review_items, contents)

    return Counter(row.status for row in result.rows) if patiently(record, patience) else Counter()


@lru_cache(maxsize=4)
def _job(database: Database, job_id: int) -> Job | None:
    with database.read() as connection:
        return latest_job(connection, jobs.c.id == job_id)


@lru_cache(maxsize=3)
def _sorter(database: Database, recipe: Recipe, watched: bool) -> Sorter:
    with database.read() as connection:
        return Sorter(connection, recipe, watched)
