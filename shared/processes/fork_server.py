"""A process that loads slow modules once, and then forks a child for each connection asked of it.

The client starts it with a socket as standard output, and keeps its standard input open for as
long as it should live. Unlike multiprocessing's fork server, it and its children end the moment
that the client does, even in mid-import.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from postsort.shared.errors import PostsortError
from postsort.shared.processes.children import end_children, fork_child, still_running

type Serve = Callable[[Connection[Any, Any]], object]

_MOST_STARTS = 5


class ForkServer:
    """The client's side. It starts the server at once, and again whenever it has died."""

    def __init__(self, module: str) -> None:
        """`module` calls `serve_forks` when it is run."""
        self._command = [sys.executable, "-P", "-m", module]
        self._lock = threading.Lock()
        self._closed = False
        self.failed_starts = 0
        """The caller sets this back to 0 whenever a child has done its work."""
        self._start()

    def fork(self) -> Connection[Any, Any]:
        """A connection to a new child. It raises EOFError or OSError once the child has died."""
        ours, theirs = socket.socketpair()
        with self._lock, ours, theirs:
            while not self._closed and self.failed_starts < _MOST_STARTS:
                try:
                    socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
                    return Connection(ours.detach())
                except OSError:
                    self.failed_starts += 1
                    self._stop()
                    self._start()
        raise PostsortError("The pool's processes cannot start.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._server = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=theirs.fileno()
            )

    def _stop(self) -> None:
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._server.communicate(timeout=2)
        self._server.kill()
        self._server.wait()


def serve_forks(load: Callable[[], Serve]) -> NoReturn:
    """The server's side. `load` does the slow part, and returns what each child runs."""
    # Ctrl-C reaches the whole process group, and it is the client that ends the server.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The one other thread only waits, and holds no lock that a fork could inherit.
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
    requests = socket.socket(fileno=os.dup(1))
    os.dup2(2, 1)
    children: list[int] = []
    forking = threading.Lock()

    def end_with_client() -> NoReturn:
        os.read(0, 1)
        with forking:
            end_children(children)
            os._exit(0)

    def run_child(descriptor: int) -> None:
        requests.close()
        serve(Connection(descriptor))

    threading.Thread(target=end_with_client, daemon=True).start()
    serve = load()
    requests.settimeout(1)
    while True:
        with suppress(TimeoutError):
            message, descriptors, _, _ = socket.recv_fds(requests, 1, 1)
            if not message:
                end_with_client()
            with forking:
                children.append(fork_child(partial(run_child, descriptors[0])))
            os.close(descriptors[0])
        with forking:
            children[:] = filter(still_running, children)
