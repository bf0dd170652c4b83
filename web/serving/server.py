"""Serve the review desk and the HTTP API with waitress."""

import logging
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from waitress.server import create_server

from postsort.shared.errors import PostsortError
from postsort.shared.intake.loading import load_recipe
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.store.access.desk_secrets import keep_desk_address
from postsort.shared.store.access.shared_link import shared_token
from postsort.shared.store.database import Database
from postsort.shared.store.review.retention import Retention
from postsort.web.addresses import parse_address, sign_in_link
from postsort.web.app import create_app
from postsort.web.downtime import LOOK_SECONDS
from postsort.web.service import Service
from postsort.web.serving.connections import MOST_CONNECTIONS, Connection
from postsort.web.serving.threads import Threads
from postsort.web.serving.upkeep import repeat

_READ_AT_ONCE = 1 << 18


def serve(
    database: Database,
    host: str,
    port: int,
    url: str | None,
    claim_seconds: float,
    announce: Callable[[str], None],
    options: ReadingOptions | None = None,
) -> None:
    """Run until interrupted. Once the port is open, `announce` is told where to sign in.

    That is the shared link, or the address alone when people have their own links. `options` are
    those of a job that an upload opens.
    """
    if options and options != ReadingOptions():
        load_recipe(options)  # A wrong plan is told to the operator now, and not to a client later.
    retention = Retention(database)
    public = url and parse_address(url)
    with _listen(host, port) as listener:
        address = public or _own_address(host, listener.getsockname()[1])
        service = Service(database, address, claim_seconds, options)
        keep_desk_address(database, address)
        # It warns whenever a request waits for a thread, however briefly.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        app = create_app(service)
        server: Any = create_server(
            app,
            sockets=[listener],
            _dispatcher=Threads(),  # type: ignore[arg-type]
            # The margin is for those that are accepted while others are being closed.
            connection_limit=MOST_CONNECTIONS + 20,
            recv_bytes=_READ_AT_ONCE,
            asyncore_use_poll=True,
            ident="postsort",
        )
        server.channel_class = partial(Connection, app)
        with database.write(exclusive=True) as connection:
            token = shared_token(connection)
        repeat(service.downtime.look, LOOK_SECONDS)
        repeat(retention.purge_if_due, 1)
        repeat(service.dispatch.catch_up, 1)
        announce(sign_in_link(address, token) if token else f"{address}/login")
        with closing(service.dispatch):
            server.run()
    # Waitress returns only after a signal, which it swallows.
    raise KeyboardInterrupt


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise PostsortError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --host "
            "or --port."
        ) from None


def _own_address(host: str, port: int) -> str:
    """A browser cannot go to "every address", so the link names loopback for those."""
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
