"""The local pool's processes. The producer runs this module as its fork server."""

import logging
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from postsort.shared.cores import tune_process
from postsort.shared.errors import PostsortError
from postsort.shared.processes.fork_server import Serve, serve_forks
lazy from postsort.shared.store.database import Database
lazy from postsort.worker.batch import prepare, sort_batch

log = logging.getLogger("postsort")


def _load_reader() -> Serve:
    tune_process(threads=False)

    prepare()
    return _sort_batches


def _sort_batches(producer: Connection[Any, Any]) -> NoReturn:
    """Sort each batch that comes, and answer with None or with the error that stopped it."""
    url, patience = producer.recv()
    database = Database(url)
    while True:
        job_id, batch_id, attempt = producer.recv()
        payload = producer.recv_bytes()
        try:
            sort_batch(database, job_id, batch_id, payload, attempt, patience)
        except PostsortError as error:
            producer.send(str(error))
        except Exception as error:
            log.exception("Batch %d failed.", batch_id)
            producer.send(f"Batch {batch_id} failed: {error!r}")
        else:
            producer.send(None)


if __name__ == "__main__":
    serve_forks(_load_reader)
