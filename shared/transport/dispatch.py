"""The two ways in which batches reach a process that sorts them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from postsort.shared import settings
lazy from postsort.shared.store.database import Database
lazy from postsort.shared.store.jobs.ledger import Batch
lazy from postsort.shared.store.jobs.records import Job
lazy from postsort.shared.transport.cluster import Cluster
lazy from postsort.shared.transport.pool import LocalPool

log = logging.getLogger("postsort")


class Dispatch(Protocol):
    description: str
    processes: int
    """How many batches are sorted at a time."""

    def attach(self, database: Database) -> None:
        """Get ready to work for this database, or raise and say why not."""

    def batch_bytes(self) -> float:
        """The size past which a batch would be slow to find room."""

    def send(self, job: Job, batch: Batch, payload: bytes, tick: Callable[[], None]) -> None:
        """Hand over a recorded batch. While there is no room, wait and call `tick`."""

    def stranded(self, batches: list[Batch]) -> list[Batch]:
        """Those of these open batches that will stay undone unless they are sent again."""

    def wait(self) -> None:
        """Let a moment pass. Raises if the batches that were sent will not be done."""

    def close(self) -> None: ...


@contextmanager
def open_dispatch(patience: float, needs_workers: bool) -> Iterator[Dispatch]:
    """Through Redis if a broker is set, else a process pool. Call it before any slow import."""
    dispatch: Dispatch
    if url := settings.BROKER_URL.text():
        dispatch = Cluster(url, patience, needs_workers)
    else:
        dispatch = LocalPool(patience)
        log.info("%s is not set: sorting in %s.", settings.BROKER_URL.name, dispatch.description)
    with closing(dispatch):
        yield dispatch
