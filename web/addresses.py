"""Where keyers reach the review server, and the links that sign them in."""

from urllib.parse import urlsplit

from postsort.shared.errors import UsageError
from postsort.shared.settings import REVIEW_PORT
from postsort.shared.store.access.desk_secrets import desk_address
from postsort.shared.store.database import Database


def sign_in_link(address: str, token: str) -> str:
    return f"{address}/login?token={token}"


def link_address(database: Database, url: str | None) -> str:
    """The address that was given, or else the one that the desk was last served at."""
    if url:
        return parse_address(url)
    return desk_address(database) or f"http://127.0.0.1:{REVIEW_PORT}"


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
