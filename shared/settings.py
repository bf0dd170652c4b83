"""Settings from the environment. Standard library only, so that any command can import it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from postsort.shared.errors import UsageError


@dataclass(frozen=True)
class Setting:
    name: str
    default: str
    meaning: str

    def text(self) -> str:
        return os.environ.get(self.name, "").strip() or self.default

    def number(self) -> float:
        try:
            if 0 < (value := float(self.text())) < 1e6:
                return value
        except ValueError:
            pass
        raise UsageError(f"{self.name} takes a number above 0, not {self.text()!r}.")


DATABASE_URL = Setting(
    "POSTSORT_DATABASE_URL",
    "sqlite:///postsort.db",
    "Where rows go: `sqlite:///FILE` or `postgresql://USER:PASSWORD@HOST/NAME`.",
)
BROKER_URL = Setting(
    "POSTSORT_BROKER_URL",
    "",
    "The Redis that carries batches to Celery workers, as `redis://:PASSWORD@HOST:6379/0`. "
    "Unset, batches run in a process pool on this machine.",
)
BROKER_MEGABYTES = Setting(
    "POSTSORT_BROKER_MEGABYTES",
    "256",
    "The most image bytes that producers keep in Redis. Too low, and `submit --no-wait` waits "
    "for the workers; too high, and Redis runs out of memory.",
)
LEASE_SECONDS = Setting(
    "POSTSORT_LEASE_SECONDS",
    "12",
    "How long a silent process keeps its batch or job. Too low, and a short stall has work done "
    "twice; too high, and a dead worker's batch waits longer.",
)
HANG_SECONDS = Setting(
    "POSTSORT_HANG_SECONDS",
    "30",
    "How long one page may take before its process is ended as hung. Too low, and large pages "
    "fail on a busy machine; too high, and a bad file holds a worker longer.",
)
PATIENCE_SECONDS = Setting(
    "POSTSORT_PATIENCE_SECONDS",
    "120",
    "How long a running `submit` waits for a database or Redis that is away, locked or full "
    "before it stops. `watch` and `worker` wait for ever.",
)
SETTLE_SECONDS = Setting(
    "POSTSORT_SETTLE_SECONDS",
    "2",
    "How long a file must stay unchanged before `watch` reads it. Too low, and half-written "
    "files show as failed for a moment; too high, and mail waits.",
)
REVIEW_PORT = 8000
"""Where `review serve` listens unless --port says otherwise."""
REVIEW_URL = Setting(
    "POSTSORT_REVIEW_URL",
    "",
    "The address at which keyers reach the review page, such as `https://mail.example.org` behind "
    "a proxy. Unset, it is the address that the server listens on.",
)
CLAIM_SECONDS = Setting(
    "POSTSORT_CLAIM_SECONDS",
    "120",
    "How long a keyer who presses no key keeps their pieces. Too low, and a hard piece goes to "
    "someone else midway; too high, and the pieces of one who walked away wait longer.",
)
MOST_IMAGE_DAYS = 100_000
IMAGE_DAYS = Setting(
    "POSTSORT_IMAGE_DAYS",
    "",
    "The days after which a running `review serve`, `watch` or `worker` deletes the images of "
    "finished pieces, as `purge` does. Unset, none is deleted. Too low, and answers cannot be "
    "undone or learned from; too high, and people's mail is kept longer.",
)
SETTINGS = (
    DATABASE_URL,
    BROKER_URL,
    BROKER_MEGABYTES,
    LEASE_SECONDS,
    HANG_SECONDS,
    PATIENCE_SECONDS,
    SETTLE_SECONDS,
    REVIEW_URL,
    CLAIM_SECONDS,
    IMAGE_DAYS,
)

# A password runs up to the last @, because people leave its own @ and / unescaped.
_PASSWORD = re.compile(
    r"^(?:[\w+]+:/+)?[^:]*:(?!//)((?:(?![?&]password=).)+)@|password=([^&]+)",
    re.DOTALL | re.IGNORECASE,
)


def image_days() -> float | None:
    if not (text := IMAGE_DAYS.text()):
        return None
    with suppress(ValueError):
        if 0 <= (days := float(text)) <= MOST_IMAGE_DAYS:
            return days
    raise UsageError(f"{IMAGE_DAYS.name} takes days from 0 to {MOST_IMAGE_DAYS}, not {text!r}.")


def _passwords(url: str) -> list[tuple[int, int]]:
    return [found.span(found.lastindex or 0) for found in _PASSWORD.finditer(url)]


def public_url(url: str) -> str:
    """A URL with its password starred out."""
    for start, end in reversed(_passwords(url)):
        url = f"{url[:start]}***{url[end:]}"
    return url


def without_passwords(message: str) -> str:
    """A library's message, with any password of the database or broker starred out."""
    for url in (DATABASE_URL.text(), BROKER_URL.text()):
        for start, end in _passwords(url):
            password = url[start:end]
            # A password with a bare @ is cut there, and its tail is reported as the host.
            forms = {password, unquote(password), password.partition("@")[2]} - {""}
            for form in sorted(forms, key=len, reverse=True):
                message = re.sub(rf"(?<!\w){re.escape(form)}(?=[@&]|$)", "***", message)
    return message
