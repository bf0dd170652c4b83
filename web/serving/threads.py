"""Each kind of request has threads of its own, so that no system's client can take a keyer's."""

from typing import Any

from waitress.task import ThreadedTaskDispatcher

from postsort.web.guard import HEALTH_PATH, METRICS_PATH
from postsort.web.http_api.limits import MOST_WAITING, is_api, is_upload
from postsort.web.serving.key_check import KeyCheck

_THREADS = {"pages": 12, "uploads": MOST_WAITING + 16, "keys": 2, "reports": 3, "monitoring": 3}


class Threads:
    """Stands in for waitress's one pool of threads."""

    def __init__(self) -> None:
        self._pools = {kind: ThreadedTaskDispatcher() for kind in _THREADS}
        for kind, pool in self._pools.items():
            pool.set_thread_count(_THREADS[kind])

    def add_task(self, connection: Any) -> None:
        self._pools[_kind_of(connection.requests[0])].add_task(connection)

    def add_key_check(self, check: KeyCheck) -> None:
        self._pools["keys"].add_task(check)  # type: ignore[arg-type]

    def shutdown(self) -> None:
        """Keyers' requests get time to end. A system sends its own again, and may be waiting."""
        self._pools["pages"].shutdown()


def _kind_of(request: Any) -> str:
    if request.error:
        return "pages"  # A refusal is written at once.
    path = path_of(request)
    if path in (HEALTH_PATH, METRICS_PATH):
        return "monitoring"
    if not is_api(path):
        return "pages"
    return "uploads" if is_upload(request.command, path) or "/uploads/" in path else "reports"


def path_of(request: Any) -> str:
    """The path as the application will see it; empty if the request's first line is unreadable."""
    path: str = getattr(request, "path", "")
    return path and f"/{path.lstrip('/')}"
