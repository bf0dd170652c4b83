"""Read the broker's URL once, since Celery and redis-py each read some URLs differently."""

import re
import ssl
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from postsort.shared import settings
from postsort.shared.errors import UsageError

TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 20, "socket_keepalive": True}

_URL = re.compile(r"redis://[^/?#]*(/\d*)?|rediss://[^/?#]*(/\d*)?(\?[^#]*)?")
_HOST = re.compile(r"[\w.:%-]+")
_TLS_FILES = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
_CERTIFICATES = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}
_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True, repr=False)
class RedisAddress:
    name: str
    """The URL without its password, for messages."""
    host: str
    port: int
    db: int
    username: str
    password: str
    tls: dict[str, Any]
    """The keywords for a TLS connection, as both libraries take them; empty without TLS."""

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            host = parts.hostname or "localhost"
            if _URL.fullmatch(url) and _HOST.fullmatch(host):
                return cls(
                    settings.public_url(url),
                    host,
                    parts.port or 6379,
                    int(parts.path[1:] or 0),
                    unquote(parts.username or ""),
                    unquote(parts.password or ""),
                    _tls_options(parts.query) if parts.scheme == "rediss" else {},
                )
        except KeyError, ValueError:
            pass
        raise UsageError(
            f"{settings.BROKER_URL.name} takes redis://:PASSWORD@HOST:PORT/NUMBER, with any / ? # "
            "or [ in the password written as %2F, %3F, %23 or %5B. For TLS write rediss://, which "
            "alone takes options, each once: ssl_ca_certs, ssl_certfile, ssl_keyfile, "
            "ssl_cert_reqs (required, optional or none) and ssl_check_hostname (true or false)."
        )

    @property
    def plain_url(self) -> str:
        """Without the TLS options. Celery would take a bare ; for the start of a second URL."""
        user = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"redis://{user}@{host}:{self.port}/{self.db}"

    def connect(self, seconds: float | None = None) -> redis.Redis:
        options: dict[str, Any] = TIMEOUTS | self.tls | {"retry": Retry(NoBackoff(), 1)}
        options |= {"username": self.username or None, "password": self.password or None}
        if seconds:
            options |= {"socket_connect_timeout": seconds, "socket_timeout": seconds}
        return redis.Redis(self.host, self.port, self.db, ssl=bool(self.tls), **options)


def _tls_options(query: str) -> dict[str, Any]:
    """Unless the URL says otherwise, the server's certificate and its name are both checked."""
    pairs = parse_qsl(query, keep_blank_values=True, strict_parsing=bool(query))
    given = dict(pairs)
    if len(given) < len(pairs) or not all(given.values()):
        raise ValueError("an option is repeated or empty")
    needed = _CERTIFICATES[given.pop("ssl_cert_reqs", "required").lower().removeprefix("cert_")]
    check_name = _YES_OR_NO[given.pop("ssl_check_hostname", "true").lower()]
    if given.keys() - _TLS_FILES:
        raise ValueError("an option is unknown")
    checks = {"ssl_cert_reqs": needed, "ssl_check_hostname": check_name and needed != ssl.CERT_NONE}
    return {**given, **checks}
