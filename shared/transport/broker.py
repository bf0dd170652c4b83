"""Redis: a Celery queue of calls for a worker, and each batch's bytes under a key of their own.

A call names no batch. The worker that gets one claims the most urgent batch in the ledger, so a
call that is lost, doubled or overtaken does no harm. Every name holds the database's identity, so
databases may share a Redis.
"""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import redis
lazy from kombu.exceptions import KombuError

from postsort.shared import settings
from postsort.shared.outages import RESTART_SECONDS, Outage, patiently
from postsort.shared.transport.redis_address import RedisAddress
lazy from postsort.shared.transport.celery_setup import celery_app

TASK = "postsort.sort_next_batch"

_KEPT_SECONDS = 14 * 24 * 3600
"""Sweeps remove leftover bytes at once. Only those of a database that is gone last this long."""
_USABLE_MEMORY = 0.9
"""The share of Redis's own limit that is filled. At the limit it would refuse calls to workers."""


class Broker:
    def __init__(self, url: str, identity: str) -> None:
        self._address = RedisAddress.parse(url)
        self.name = self._address.name
        self._prefix = f"postsort:{identity}"
        self.queue = f"{self._prefix}:queue"
        self._redis: Any = self._address.connect()
        # Channels, unlike keys, are common to all of a server's numbered databases.
        self._channels = f"postsort:workers:{self._address.db}:"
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

    @cached_property
    def celery(self) -> Any:
        """The Celery app for this queue. Celery is slow to import, and `status` does without it."""
        return celery_app(self._address, self.queue)

    def call_worker(self) -> None:
        with _reaching(self.name, KombuError):
            self.celery.send_task(TASK, ignore_result=True)

    def calls_waiting(self) -> int:
        with _reaching(self.name):
            return int(self._redis.llen(self.queue))

    def announce_worker(self) -> None:
        """Stay subscribed. Unlike a key, that outlasts a flush, and ends with the process."""
        # A full Redis 8 refuses to subscribe. The worker must sweep all the same, to make room.
        with _reaching(self.name), suppress(redis.OutOfMemoryError):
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


def ping(url: str, seconds: float | None = None) -> None:
    """Raise `Outage` unless Redis answers, within `seconds` if they are given."""
    address = RedisAddress.parse(url)
    with _reaching(address.name), address.connect(seconds) as client:
        client.ping()


def check_reachable(url: str) -> None:
    patiently(lambda: ping(url), RESTART_SECONDS)


@contextmanager
def _reaching(name: str, other_error: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError, other_error) as error:
        cause = settings.without_passwords(str(error)).rstrip(".")
        raise Outage(f"Cannot use the broker {name}: {cause}.") from None
