"""The processes of a dry run, which sort as workers do and record nothing."""

import time
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from postsort.shared.cores import tune_process
from postsort.shared.processes.fork_server import Serve, serve_forks
lazy from postsort.worker.batch import identity_of, new_sorter, prepare, sort_scans


def _load_reader() -> Serve:
    tune_process(threads=False)

    prepare()
    return _sort_samples


def _sort_samples(producer: Connection[Any, Any]) -> NoReturn:
    """Answer each batch with its rows, in its own order, and the seconds that they took."""
    blobs = producer.recv()
    loaded = None
    while True:
        recipe, scans, attempt = producer.recv()
        if recipe != loaded:
            sorter = new_sorter(recipe, blobs)
            if loaded is None:
                # The first piece builds tables for all later ones, so it is left out of the time.
                sort_scans(sorter, scans[:1], attempt)
            loaded = recipe
        start = time.process_time()
        rows = {row.identity: row for row in sort_scans(sorter, scans, attempt).rows}
        producer.send(([rows[identity_of(scan)] for scan in scans], time.process_time() - start))


if __name__ == "__main__":
    serve_forks(_load_reader)
