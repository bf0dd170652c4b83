"""Redis: a Celery queue of calls for a worker, and each batch's bytes under a key of their own.

A call names no batch. The worker that gets one claims the most urgent batch in the ledger, so a
call that is lost, doubled or overtaken does no harm. Every name holds the database's identity, so
databases may share a Redis.
"""

import json
import math
import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from postsort.shared import settings
from postsort.shared.errors import UsageError
from postsort.shared.outages import RESTART_SECONDS, Outage, patiently

TASK = "postsort.sort_next_batch"

_KEPT_SECONDS = 14 * 24 * 3600
"""Sweeps remove leftovers. This is for those of a database that no longer exists."""
_USABLE_MEMORY = 0.9
"""Of Redis's own limit. Once that is reached it refuses the calls that would empty it."""
TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 20, "socket_keepalive": True}
# Only what the Redis client and Celery both take, and take to mean the same.
_SERVER = r"[^/?#]*(/\d*)?"
_TLS_OPTION = r"ssl_(cert_reqs|ca_certs|certfile|keyfile|check_hostname)=[^&#]*"
_URL = re.compile(rf"redis://{_SERVER}|rediss://{_SERVER}(\?{_TLS_OPTION}(&{_TLS_OPTION})*)?")


class Broker:
    def __init__(self, url: str, identity: str) -> None:
        self.name = settings.public_url(url)
        self.url = url
        if url.startswith("rediss:") and "ssl_cert_reqs" not in url:
            # Kombu would otherwise take any certificate.
            self.url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
        self._prefix = f"postsort:{identity}"
        self.queue = f"{self._prefix}:queue"
        self._redis: Any = connect(url)
        # Channels, unlike keys, are common to all of a server's numbered databases.
        self._channels = f"postsort:workers:{self._redis.get_connection_kwargs().get('db', 0)}:"
        self._channel = self._channels + identity
        self._presence = self._redis.pubsub()

    def put(self, key: str, payload: bytes) -> None:
        with _reaching(self.name):
            self._redis.set(self._named(key), payload, ex=_KEPT_SECONDS)

    def get(self, key: str) -> bytes | None:
        with _reaching(self.name):
            payload: bytes | None = self._redis.get(self._named(key))
        return payload

    def drop(self, keys: Collection[str]) -> None:
        if keys:
            with _reaching(self.name):
                self._redis.delete(*map(self._named, keys))

    def stored(self) -> set[str]:
        """The keys of the batches whose bytes are here."""
        with _reaching(self.name):
            names = self._redis.scan_iter(f"{self._prefix}:batch:*", count=2000)
            return {name.decode().rpartition(":")[2] for name in names}

    def room(self) -> float:
        """How many more bytes Redis may be given, by its own limit."""
        with _reaching(self.name):
            memory = self._redis.info("memory")
        limit = memory.get("maxmemory")
        return float(_USABLE_MEMORY * limit - memory["used_memory"]) if limit else math.inf

    def call_worker(self) -> None:
        """Queue a message of Celery's protocol 2. Importing Celery takes as long as a small job."""
        call = str(uuid.uuid4())
        route = {"exchange": "", "routing_key": self.queue}
        message = {
            "headers": {"task": TASK, "id": call},
            "properties": {"delivery_tag": call, "delivery_info": route},
            "body": "[[], {}, {}]",
            "content-type": "application/json",
            "content-encoding": "utf-8",
        }
        with _reaching(self.name):
            self._redis.lpush(self.queue, json.dumps(message))

    def calls_waiting(self) -> int:
        with _reaching(self.name):
            return int(self._redis.llen(self.queue))

    def announce_worker(self) -> None:
        """Stay subscribed. Unlike a key, that outlasts a flush, and ends with the process."""
        with _reaching(self.name):
            self._presence.subscribe(self._channel)
            while self._presence.get_message(timeout=0.05):
                pass

    def listeners(self) -> tuple[bool, bool]:
        """Whether workers listen that use this database, and whether any use another."""
        with _reaching(self.name):
            found = {name.decode() for name in self._redis.pubsub_channels(f"{self._channels}*")}
        return self._channel in found, bool(found - {self._channel})

    def _named(self, key: str) -> str:
        return f"{self._prefix}:batch:{key}"


def connect(url: str) -> redis.Redis:
    refusal = UsageError(
        f"{settings.BROKER_URL.name} takes redis://:PASSWORD@HOST:PORT/NUMBER, with any / ? or # "
        "in the password written as %2F, %3F or %23. For TLS write rediss://, which alone takes "
        "options: ssl_ca_certs, ssl_certfile, ssl_keyfile, ssl_cert_reqs and ssl_check_hostname."
    )
    if not _URL.fullmatch(url):
        raise refusal
    try:
        options: dict[str, Any] = TIMEOUTS | {"retry": Retry(NoBackoff(), 1)}
        return redis.Redis.from_url(url, **options)
    except ValueError:
        raise refusal from None


def check_reachable(url: str) -> None:
    def ping() -> None:
        with _reaching(settings.public_url(url)), connect(url) as client:
            client.ping()

    patiently(ping, RESTART_SECONDS)


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        cause = settings.without_passwords(str(error)).rstrip(".")
        raise Outage(f"Cannot use the broker {name}: {cause}.") from None
