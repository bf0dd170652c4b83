"""Serve the review desk with waitress."""

import logging
import socket
from collections.abc import Callable

from waitress.server import create_server

from postsort.shared.errors import PostsortError
from postsort.shared.store.access.desk_secrets import keep_desk_address
from postsort.shared.store.access.shared_link import shared_token
from postsort.shared.store.database import Database
from postsort.shared.store.review.retention import Retention
from postsort.web.addresses import parse_address, sign_in_link
from postsort.web.app import LARGEST_REQUEST_BYTES, create_app
from postsort.web.downtime import LOOK_SECONDS
from postsort.web.service import Service
from postsort.web.upkeep import repeat

THREADS = 12
MOST_CONNECTIONS = 500


def serve(
    database: Database,
    host: str,
    port: int,
    url: str | None,
    claim_seconds: float,
    announce: Callable[[str], None],
) -> None:
    """Run until interrupted. Once the port is open, `announce` is told where to sign in.

    That is the shared link, or the address alone when people have their own links.
    """
    retention = Retention(database)
    public = url and parse_address(url)
    with _listen(host, port) as listener:
        address = public or _own_address(host, listener.getsockname()[1])
        service = Service(database, address, claim_seconds)
        keep_desk_address(database, address)
        # It warns whenever a request waits for a thread, however briefly.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            create_app(service),
            sockets=[listener],
            threads=THREADS,
            connection_limit=MOST_CONNECTIONS,
            max_request_body_size=LARGEST_REQUEST_BYTES,
            asyncore_use_poll=True,
            ident="postsort",
        )
        with database.write(exclusive=True) as connection:
            token = shared_token(connection)
        repeat(service.downtime.look, LOOK_SECONDS)
        repeat(retention.purge_if_due, 1)
        announce(sign_in_link(address, token) if token else f"{address}/login")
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
