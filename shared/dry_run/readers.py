"""Read pieces on this machine's cores, with no database; worker/dry_run.py is the other side."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from postsort.shared.cores import usable_cores
from postsort.shared.dry_run.sampling import Piece
from postsort.shared.errors import PostsortError
from postsort.shared.intake.batching import BATCH_BYTES
from postsort.shared.processes.fork_server import ForkServer
from postsort.shared.processes.sandbox import TRIES
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.store.piece_writes import Row
from postsort.shared.transport.payloads import Scan

_BATCH_PIECES = 50


class Read(NamedTuple):
    """What one recipe made of some pieces."""

    rows: dict[Piece, Row]
    seconds: float
    """The processor time of decoding and reading them."""


class Readers:
    """A thread for each process, as in the local pool. The processes start to load at once."""

    def __init__(self) -> None:
        self.processes = usable_cores()
        self.blobs: Blobs = {}
        """What the recipes name. Set it before the first reading."""
        self._server = ForkServer("postsort.worker.dry_run")
        self._threads = ThreadPoolExecutor(self.processes)
        self._own = threading.local()

    def close(self) -> None:
        self._server.close()
        self._threads.shutdown(cancel_futures=True)

    def read(self, scans: Iterable[tuple[Piece, Scan]], recipes: Sequence[Recipe]) -> list[Read]:
        """Every piece under every recipe. Only a few batches are in memory at a time."""
        rows: list[dict[Piece, Row]] = [{} for _ in recipes]
        seconds = [0.0] * len(recipes)
        waiting: deque[tuple[int, Future[Read]]] = deque()

        def collect(until: int) -> None:
            while len(waiting) > until:
                index, future = waiting.popleft()
                rows[index] |= future.result().rows
                seconds[index] += future.result().seconds

        for batch in _batches(scans):
            for index, recipe in enumerate(recipes):
                waiting.append((index, self._threads.submit(self._read_batch, batch, recipe)))
                collect(until=2 * self.processes)
        collect(until=0)
        return list(map(Read, rows, seconds, strict=True))

    def _read_batch(self, batch: dict[Piece, Scan], recipe: Recipe) -> Read:
        for attempt in range(1, TRIES + 1):
            try:
                if getattr(self._own, "process", None) is None:
                    self._own.process = self._server.fork()
                    self._own.process.send(self.blobs)
                self._own.process.send((recipe, list(batch.values()), attempt))
                rows, seconds = self._own.process.recv()
                return Read(dict(zip(batch, rows, strict=True)), seconds)
            except EOFError, OSError:
                self._own.process = None
        raise PostsortError("The processes that read the sample keep dying. Is memory short?")


def _batches(scans: Iterable[tuple[Piece, Scan]]) -> Iterator[dict[Piece, Scan]]:
    batch: dict[Piece, Scan] = {}
    size = 0
    for piece, scan in scans:
        batch[piece] = scan
        size += sum(len(side.content) for side in scan.sides)
        if len(batch) == _BATCH_PIECES or size >= BATCH_BYTES // 2:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
