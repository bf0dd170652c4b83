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
    "no_address",
    "no_code",
    "conflict",
    "struck_out",
    "side_unreadable",
]
FoundBy = Literal["field", "address", "barcode"]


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
    """Where the most doubtful digit of a code stands, on the page as it was given."""
    found_by: FoundBy | None = None
    """Where the guess came from; None without one."""
    box: Box | None = None
    """Where the code stands, or else the likely address, on the page as it was given."""
    turn: float = 0.0
    """The degrees clockwise that turn the page upright."""

    @property
    def accepted(self) -> bool:
        return self.reason is None
