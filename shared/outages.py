"""Passing faults, told apart from permanent ones: these are waited out, the others never are."""

import logging
import time
from collections.abc import Callable

from postsort.shared.errors import PostsortError

log = logging.getLogger("postsort")

RESTART_SECONDS = 5.0
"""How long a command that is just starting waits for a server that does not answer at all."""


class Outage(PostsortError):
    """The database or Redis is away, locked or full. The same call may work later."""


class DiskFull(Outage):
    """Space seldom comes back by itself, so it is waited for an eighth as long."""


def patiently[T](action: Callable[[], T], seconds: float) -> T:
    """Call `action` until it meets no outage, for at most `seconds`. It must be safe to repeat."""
    start = time.monotonic()
    pause, said = 0.1, False
    while True:
        try:
            return action()
        except Outage as outage:
            if time.monotonic() - start >= (
                seconds / 8 if isinstance(outage, DiskFull) else seconds
            ):
                raise
            if not said:
                log.warning("%s Waiting for it.", outage)
                said = True
        time.sleep(pause)
        pause = min(2 * pause, 1.0)
