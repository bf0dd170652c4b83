"""What the reader says of a page."""

from typing import Literal, NamedTuple

from postsort.shared.reading.rules import Box

Reason = Literal[
    "low_margin",
    "not_a_digit",
    "blank",
    "wrong_length",
    "crowded",
    "upside_down",
    "not_in_directory",
]


class Reading(NamedTuple):
    """The machine's answer for one page. It may be trusted only when `reason` is None."""

    guess: str | None = None
    runner_up: str | None = None
    residual: float | None = None
    margin: float | None = None
    """How much larger the runner-up's residual is."""
    reason: Reason | None = None
    detail: str | None = None
    """The reason in plain words."""
    doubt: Box | None = None
    """Where the most doubtful digit of a code stands on the framed page."""

    @property
    def accepted(self) -> bool:
        return self.reason is None
