"""The one function that turns a batch into rows, for Celery workers and the local pool alike."""

import gc
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial

import cv2
import numpy as np

from postsort.shared.names import stored_name
from postsort.shared.outages import patiently
from postsort.shared.reading.reader import warm_up
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.scans.small_pngs import decode_small_pngs
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.recording import JobChanged, close_batch, record_batch
from postsort.shared.store.jobs.records import Job, latest_job, load_blobs
from postsort.shared.store.jobs.redo_list import record_rereads
from postsort.shared.store.jobs.revising import Reread
from postsort.shared.store.jobs.sides import Side, only_side
from postsort.shared.store.piece_writes import Identity
from postsort.shared.store.tables import jobs
from postsort.shared.transport.payloads import Scan, unpack
from postsort.worker.duplex_sorter import DuplexSorter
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
    while job := patiently(lambda: _job(database, job_id), patience):
        if attempt > MOST_ATTEMPTS:
            result = Sorted()
            for scan in scans:
                result.fail(scan, "crashed", f"its batch was tried {MOST_ATTEMPTS} times")
        else:
            sorter = patiently(partial(_sorter, database, job.recipe, job.watched), patience)
            result = sort_scans(sorter, scans, attempt, give_way, f"Batch {batch_id}")
        # If `redo` has changed the job meanwhile, the batch is read again with the new settings.
        with suppress(JobChanged):
            wanted = patiently(partial(_record, database, job, batch_id, scans, result), patience)
            return Counter(row.status for row in result.rows) if wanted else Counter()
    return Counter()


def new_sorter(recipe: Recipe, blobs: Blobs, watched: bool = False) -> Sorter:
    return (DuplexSorter if recipe.duplex else Sorter)(recipe, blobs, watched)


def sort_scans(
    sorter: Sorter,
    scans: Sequence[Scan],
    attempt: int,
    give_way: Callable[[], None] | None = None,
    name: str = "A batch",
) -> Sorted:
    try:
        if attempt > 1:
            return sorter.sort_carefully(scans)
        return sort_giving_way(sorter, scans, give_way) if give_way else sorter.sort(scans)
    except Exception:  # Whatever one image set off must not fail its neighbours.
        log.exception("%s failed, and is read again one piece at a time.", name)
        return sorter.sort_carefully(scans)


def _record(
    database: Database, job: Job, batch_id: int, scans: Sequence[Scan], result: Sorted
) -> bool:
    if scans[0].piece_id:
        return _record_rereads(database, job, batch_id, scans, result)

    def contents() -> dict[Identity, bytes]:
        return {identity_of(scan): scan.content for scan in scans}

    sides = None
    if job.recipe.duplex:
        sides = {identity_of(scan): _sides(scan, result) for scan in scans}
    return record_batch(database, job, batch_id, result.rows, result.review_items, contents, sides)


def _record_rereads(
    database: Database, job: Job, batch_id: int, scans: Sequence[Scan], result: Sorted
) -> bool:
    rows = {row.identity: row for row in result.rows}
    rereads = {}
    for scan in scans:
        row = rows[identity_of(scan)]
        sides = _sides(scan, result) if job.recipe.duplex else [only_side(row)]
        rereads[scan.piece_id or 0] = Reread(row, result.review_items.get(row.identity)), sides
    with database.write() as connection:
        if wanted := close_batch(connection, job, batch_id):
            record_rereads(connection, job, rereads)
    return wanted


def identity_of(scan: Scan) -> Identity:
    return stored_name(scan.name), scan.page, scan.digest


def _sides(scan: Scan, result: Sorted) -> list[Side]:
    """A piece that the sorter has no sides for has ended its process."""
    return result.sides.get(identity_of(scan)) or [
        Side(*identity_of(side), failure="crashed") for side in scan.sides
    ]


def _job(database: Database, job_id: int) -> Job | None:
    with database.read() as connection:
        return latest_job(connection, jobs.c.id == job_id)


@lru_cache(maxsize=3)
def _sorter(database: Database, recipe: Recipe, watched: bool) -> Sorter:
    with database.read() as connection:
        return new_sorter(recipe, load_blobs(connection, recipe), watched)
