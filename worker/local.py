"""The local pool's processes. The first loads the reader once, and forks the others on request.

The producer starts it with a socket as standard output, and keeps its standard input open for as
long as the pool should live.
"""

import os
import signal
import socket
import threading
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from postsort.shared.cores import spare_the_cores
from postsort.shared.errors import PostsortError


def main() -> None:
    # Ctrl-C reaches the whole process group, and it is the producer that ends the pool.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The one other thread only waits, and holds no lock that a fork could inherit.
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
    requests = socket.socket(fileno=os.dup(1))
    os.dup2(2, 1)
    children: set[int] = set()
    forking = threading.Lock()
    threading.Thread(target=_end_with_producer, args=(children, forking), daemon=True).start()

    spare_the_cores(threads=False)
    from postsort.worker.batch import prepare

    prepare()
    requests.settimeout(1)
    while True:
        with suppress(TimeoutError):
            message, sockets, _, _ = socket.recv_fds(requests, 1, 1)
            if not message:
                _end(children, forking)
            with forking:
                if not (pid := os.fork()):
                    requests.close()
                    _serve(sockets[0])
                children.add(pid)
            os.close(sockets[0])
        with forking:
            _reap(children)


def _serve(descriptor: int) -> NoReturn:
    """Sort each batch that comes, and answer with None or with the error that stopped it."""
    from postsort.shared.store.database import Database
    from postsort.worker.batch import sort_batch

    try:
        producer = Connection(descriptor)
        url, patience = producer.recv()
        database = Database(url)
        while True:
            job_id, batch_id, attempt = producer.recv()
            payload = producer.recv_bytes()
            try:
                sort_batch(database, job_id, batch_id, payload, attempt, patience)
            except Exception as error:
                known = isinstance(error, PostsortError)
                producer.send(str(error) if known else f"Batch {batch_id} failed: {error!r}")
            else:
                producer.send(None)
    finally:
        os._exit(0)


def _reap(children: set[int]) -> None:
    for pid in list(children):
        changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
        if changed and os.WIFSTOPPED(status):
            os.kill(pid, signal.SIGKILL)  # Stopped on its own, it would hold its batch for ever.
        elif changed:
            children.remove(pid)


def _end_with_producer(children: set[int], forking: threading.Lock) -> None:
    os.read(0, 1)
    _end(children, forking)


def _end(children: set[int], forking: threading.Lock) -> NoReturn:
    with forking:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)
        os._exit(0)


if __name__ == "__main__":
    main()
