"""What a user may do. Standard library only, so that any command can import it."""

from enum import StrEnum


class Role(StrEnum):
    KEYER = "keyer"
    """Keys pieces."""
    SUPERVISOR = "supervisor"
    """Also sees the dashboard, searches, corrects, and adds or removes people."""
    SYSTEM = "system"
    """A program. Its key does not sign in to the pages."""
