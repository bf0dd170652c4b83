"""The statuses of a piece. Standard library only, so that any command can import it."""

from enum import StrEnum


class Status(StrEnum):
    ACCEPTED = "accepted"
    """The machine is sure of the code."""
    REVIEW = "review"
    """The piece waits for a person."""
    REVIEWED = "reviewed"
    """A person gave the code."""
    REJECTED = "rejected"
    """A person found the piece unreadable."""
    FAILED = "failed"
    """No image could be had from the file."""
