"""Timers that run beside a piece of work: one ends a hang, and one keeps a lease alive."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from postsort.shared.errors import PostsortError


@contextmanager
def hang_timer(seconds: float) -> Iterator[Callable[[], object]]:
    """End this process unless the block calls what is yielded every so many `seconds`.

    The kernel does it, since a hang in C code never comes back to Python.
    """

    def restart() -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds)

    restart()
    try:
        yield restart
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def renewing(renew: Callable[[], object], lease_seconds: float) -> Iterator[None]:
    """Renew a lease in the background for as long as the block runs, however slow it is."""
    ended = threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(lease_seconds / 4):
            # The block meets the same fault in its own next step, and deals with it there.
            with suppress(PostsortError):
                renew()

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
