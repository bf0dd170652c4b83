"""The times that --since and --until name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.errors import UsageError

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class EmptyPeriod(UsageError):
    """It ends before it begins."""


class Period(NamedTuple):
    """From `since` to before `until`. None leaves that end open."""

    since: datetime | None = None
    until: datetime | None = None

    def holds(self, column: sa.ColumnElement[datetime]) -> Iterator[sa.ColumnElement[bool]]:
        if self.since is not None:
            yield column >= self.since
        if self.until is not None:
            yield column < self.until

    def describe(self) -> str:
        """In local time, with its offset from UTC."""
        return " ".join(
            f"{word} {moment.astimezone().isoformat(' ', 'seconds')}"
            for word, moment in (("from", self.since), ("before", self.until))
            if moment
        )


def parse_period(since: str | None, until: str | None, local: bool = False) -> Period:
    period = Period(
        None if since is None else parse_since(since, local),
        None if until is None else parse_until(until, local),
    )
    if period.since and period.until and period.until < period.since:
        raise EmptyPeriod(f"--until {until} is earlier than --since {since}.")
    return period


def parse_since(text: str, local: bool = False) -> datetime:
    """A date or time, in UTC or `local` time unless it names a zone, or an age such as 2h."""
    return _parse(text, "--since", local, days_on=0)


def parse_until(text: str, local: bool = False) -> datetime:
    """The same, but a date stands for the whole of its day."""
    return _parse(text, "--until", local, days_on=1)


def _parse(text: str, option: str, local: bool, days_on: int) -> datetime:
    try:
        if age := _AGE.fullmatch(text.strip()):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        else:
            moment = datetime.fromisoformat(text.strip())
            with suppress(ValueError):
                day = date.fromisoformat(text.strip()) + timedelta(days=days_on)
                moment = datetime.combine(day, time())
        if not (local or moment.tzinfo):
            moment = moment.replace(tzinfo=UTC)
        return moment.astimezone(UTC)
    except ValueError, OverflowError:
        raise UsageError(
            f"{option} takes a date (2025-01-31), a {'local time' if local else 'time in UTC'} "
            f"(2025-01-31T09:30) or an age (30m, 2h, 7d), not {text!r}."
        ) from None
