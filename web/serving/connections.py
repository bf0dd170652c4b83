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

from flask import Flask, Response
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ErrorTask

from postsort.web.app import LARGEST_REQUEST_BYTES
from postsort.web.http_api.errors import TOO_LARGE, error_body
from postsort.web.http_api.limits import LARGEST_UPLOAD_BYTES, is_upload
from postsort.web.serving.key_check import KeyCheck
from postsort.web.serving.threads import path_of

MOST_CONNECTIONS = 500
_MOST_BYTES_ARRIVING = 16 * LARGEST_UPLOAD_BYTES
_LINGER_SECONDS = 10


class _Request(HTTPRequestParser):
    """Refuses a body past the limit of its path, as soon as the headers state its size."""

    needs_key_check = False
    """Whether this is an upload that may not fit in memory, and whose key is not checked yet."""

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        uploads = is_upload(str(self.command), path_of(self))
        self.adj = copy.copy(self.adj)
        largest = LARGEST_UPLOAD_BYTES if uploads else LARGEST_REQUEST_BYTES
        self.adj.max_request_body_size = largest + 1
        may_reach_disk = self.chunked or self.content_length >= self.adj.inbuf_overflow
        self.needs_key_check = uploads and may_reach_disk

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        if self.completed:
            self.expect_continue = False  # Waitress would ask for a body that it has refused.
        return consumed


class _Refusal(ErrorTask):
    """A refused key, or one of waitress's own errors in the API's JSON."""

    def execute(self) -> None:
        error: Any = self.request.error  # type: ignore[attr-defined]
        response = error if isinstance(error, Response) else _as_json(error)
        self.status = response.status
        self.response_headers = response.headers.to_wsgi_list()
        self.set_close_on_finish()
        self.content_length = len(response.data)
        self.channel.refused = True  # type: ignore[attr-defined]
        self.write(response.data)


def _as_json(error: Any) -> Response:
    message = TOO_LARGE if error.code == 413 else f"{error.reason}: {error.body}."
    body = json.dumps(error_body(error.code, message))
    return Response(body, f"{error.code} {error.reason}", mimetype="application/json")


class Connection(HTTPChannel):
    parser_class = _Request
    error_task_class = _Refusal
    refused = False
    _lingers_until: float | None = None
    _uncounted_bytes = 0
    _checks_key = False

    def __init__(self, app: Flask, server: Any, *arguments: Any, **options: Any) -> None:
        # Waitress stops accepting at its limit, so idle clients could lock the keyers out.
        if len(others := list(server.active_channels.values())) >= MOST_CONNECTIONS:
            _close_least_active(others)
        self._app = app
        super().__init__(server, *arguments, **options)

    def readable(self) -> bool:
        return not self._checks_key and super().readable()

    def received(self, data: bytes) -> bool:
        if self._lingers_until:
            self.will_close = time.monotonic() > self._lingers_until
            return False
        self._uncounted_bytes += len(data)
        if self._uncounted_bytes > LARGEST_UPLOAD_BYTES / 64:
            self._uncounted_bytes = 0
            self._bound_bytes_arriving()
        taken = super().received(data)
        request: Any = self.request
        if request and request.needs_key_check:
            request.needs_key_check, self._checks_key = False, True
            check = KeyCheck(self._app, request.headers.get("AUTHORIZATION"), self._end_key_check)
            self.server.task_dispatcher.add_key_check(check)  # type: ignore[attr-defined]
        return taken

    def handle_close(self) -> None:
        """A client that is still sending would miss its refusal if the socket closed at once."""
        if self.refused and self.will_close and self.socket:
            self.refused = self.will_close = False
            self._lingers_until = time.monotonic() + _LINGER_SECONDS
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                return
        super().handle_close()

    def _end_key_check(self, refusal: Response | None) -> None:
        """Read on, or end the request where it stands, as waitress does with a faulty one."""
        connection: Any = self
        if refusal:
            with connection.requests_lock:
                request, connection.request = connection.request, None
                request.error, request.completed = refusal, True
                connection.requests.append(request)
                if len(connection.requests) == 1:
                    connection.server.add_task(self)
        self._checks_key = False
        connection.server.pull_trigger()

    def _bound_bytes_arriving(self) -> None:
        """Large bodies wait on disk until they are whole."""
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
