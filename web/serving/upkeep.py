"""The review server's work between requests."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from postsort.shared.errors import PostsortError
from postsort.shared.outages import Outage

log = logging.getLogger("postsort")

_PAUSE_AFTER_ERROR_SECONDS = 60


def repeat(task: Callable[[], None], seconds: float) -> None:
    """Call `task` on a thread of its own for as long as the process lives."""

    def keep_calling() -> None:
        while True:
            try:
                with suppress(Outage):
                    task()
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, PostsortError))
                time.sleep(_PAUSE_AFTER_ERROR_SECONDS)
            time.sleep(seconds)

    threading.Thread(target=keep_calling, daemon=True).start()
