"""Serve the review desk with waitress."""

import logging
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from waitress.server import create_server

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.store.database import Database
from postsort.shared.store.review.access import access_token, keep_desk_address
from postsort.web.access import sign_in_link
from postsort.web.app import LARGEST_REQUEST_BYTES, create_app

THREADS = 12
MOST_CONNECTIONS = 500


def parse_address(url: str) -> str:
    """The scheme, host and port that keyers use."""
    try:
        parts = urlsplit(url.rstrip("/"))
        bare = not any(parts[2:]) and parts.username is None
        if bare and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.lower()}"
    except ValueError:
        pass
    raise UsageError(
        f"--url takes an address with no path, as https://mail.example.org, not {url!r}."
    )


def serve(
    database: Database,
    host: str,
    port: int,
    url: str | None,
    claim_seconds: float,
    announce: Callable[[str], None],
) -> None:
    """Run until interrupted. `announce` is given the sign-in link once the port is open."""
    public = url and parse_address(url)
    with _listen(host, port) as listener:
        address = public or _own_address(host, listener.getsockname()[1])
        app = create_app(database, address, claim_seconds)
        keep_desk_address(database, address)
        # It warns whenever a request waits for a thread, however briefly.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            app,
            sockets=[listener],
            threads=THREADS,
            connection_limit=MOST_CONNECTIONS,
            max_request_body_size=LARGEST_REQUEST_BYTES,
            asyncore_use_poll=True,
            ident="postsort",
        )
        announce(sign_in_link(address, access_token(database)))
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
