"""What happens to a connection before the application sees its request.

Waitress reads every request whole before a thread gets it, so a slow client holds no thread. These
additions bound what it can hold instead: a connection, and room on disk.
"""

import copy
import json
import socket
import time
from contextlib import suppress
from typing import Any

from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ErrorTask

from postsort.web.app import LARGEST_REQUEST_BYTES
from postsort.web.http_api.errors import TOO_LARGE, error_body
from postsort.web.http_api.limits import LARGEST_UPLOAD_BYTES, is_upload
from postsort.web.threads import path_of

MOST_CONNECTIONS = 500
_MOST_BYTES_ARRIVING = 16 * LARGEST_UPLOAD_BYTES
_LINGER_SECONDS = 10


class _Request(HTTPRequestParser):
    """Refuses a body past the limit of its path, as soon as the headers state its size."""

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        uploads = is_upload(str(self.command), path_of(self))
        self.adj = copy.copy(self.adj)
        largest = LARGEST_UPLOAD_BYTES if uploads else LARGEST_REQUEST_BYTES
        self.adj.max_request_body_size = largest + 1

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        if self.completed:
            self.expect_continue = False  # Waitress would ask for a body that it has refused.
        return consumed


class _Refusal(ErrorTask):
    """Waitress's own errors, in the API's JSON."""

    def execute(self) -> None:
        error: Any = self.request.error  # type: ignore[attr-defined]
        message = TOO_LARGE if error.code == 413 else f"{error.reason}: {error.body}."
        body = json.dumps(error_body(error.code, message)).encode()
        self.status = f"{error.code} {error.reason}"
        self.response_headers = [("Content-Type", "application/json")]
        self.set_close_on_finish()
        self.content_length = len(body)
        self.channel.refused = True  # type: ignore[attr-defined]
        self.write(body)


class Connection(HTTPChannel):
    parser_class = _Request
    error_task_class = _Refusal
    refused = False
    _lingers_until: float | None = None
    _uncounted_bytes = 0

    def __init__(self, server: Any, *arguments: Any, **options: Any) -> None:
        # Waitress stops accepting at its limit, so idle clients could lock the keyers out.
        if len(others := list(server.active_channels.values())) >= MOST_CONNECTIONS:
            _close_least_active(others)
        super().__init__(server, *arguments, **options)

    def received(self, data: bytes) -> bool:
        if self._lingers_until:
            self.will_close = time.monotonic() > self._lingers_until
            return False
        self._uncounted_bytes += len(data)
        if self._uncounted_bytes > LARGEST_UPLOAD_BYTES / 64:
            self._uncounted_bytes = 0
            self._bound_bytes_arriving()
        return super().received(data)

    def handle_close(self) -> None:
        """A client that is still sending would miss its refusal if the socket closed at once."""
        if self.refused and self.will_close and self.socket:
            self.refused = self.will_close = False
            self._lingers_until = time.monotonic() + _LINGER_SECONDS
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                return
        super().handle_close()

    def _bound_bytes_arriving(self) -> None:
        """A body is kept on disk before its key is looked at."""
        server: Any = self.server
        sending = [c for c in list(server.active_channels.values()) if _bytes_arrived(c)]
        if sum(map(_bytes_arrived, sending)) > _MOST_BYTES_ARRIVING:
            _close_least_active(sending)


def _bytes_arrived(connection: Any) -> int:
    request = connection.request
    return int(request.body_bytes_received) if request and not connection.will_close else 0


def _close_least_active(connections: list[Any]) -> None:
    """Close the one that has been silent for longest, of those that wait for no answer."""
    idle = [c for c in connections if not (c.requests or c.will_close)]
    if idle:
        min(idle, key=lambda connection: connection.last_activity).will_close = True
