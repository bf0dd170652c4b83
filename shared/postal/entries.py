"""One entry of a plan: a code, a prefix or a range of either, and its bin."""

from dataclasses import dataclass

from postsort.shared.postal.lengths import ZIP_DIGITS, ZIP_PLUS_4_DIGITS

PREFIX_DIGITS = 3
"""A prefix of this length needs no star."""


@dataclass(frozen=True)
class Entry:
    first: str
    last: str
    """As long as `first`, and the same unless the entry is a range."""
    is_prefix: bool
    bin: str
    line: int = 0

    def covers_length(self, length: int) -> bool:
        """Whether codes of `length` digits can match. A ZIP+4 matches on its first five."""
        own = len(self.first)
        if self.is_prefix:
            return own <= length
        return own == length or (own, length) == (ZIP_DIGITS, ZIP_PLUS_4_DIGITS)

    def __str__(self) -> str:
        star = "*" if self.is_prefix and len(self.first) != PREFIX_DIGITS else ""
        return "-".join(end + star for end in dict.fromkeys((self.first, self.last)))
