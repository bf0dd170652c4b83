"""What a job asks of the reader. Free of NumPy, so that commands can import it at once."""

from dataclasses import dataclass
from typing import Self

from postsort.shared.errors import UsageError
from postsort.shared.postal.countries import COUNTRIES, DEFAULT_COUNTRY, parse_country

DEFAULT_LENGTHS = COUNTRIES[DEFAULT_COUNTRY].lengths
LONGEST_CODE = 16

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of a page."""


@dataclass(frozen=True)
class Rules:
    """How pages are framed, and which readings may be accepted."""

    lengths: tuple[int, ...] | None = None
    """None allows the country's lengths, and one digit on a crop of one character."""
    min_margin: float | None = None
    """None leaves the model's own thresholds in force."""
    region: Box | None = None
    """The part of the page to read, measured after `rotate`."""
    rotate: float | None = None
    """Degrees to turn each page clockwise. With None, the way up is found for each piece."""
    country: str = DEFAULT_COUNTRY

    @property
    def code_lengths(self) -> tuple[int, ...]:
        return self.lengths or COUNTRIES[self.country].lengths

    @property
    def allows_single_digits(self) -> bool:
        return self.lengths is None or 1 in self.lengths

    @property
    def expects_zips(self) -> bool:
        """With lengths of their own, the numbers may be anything, such as amounts."""
        return self.country == "US" and self.lengths is None

    @classmethod
    def parse(
        cls,
        digits: str | None = None,
        min_margin: float | None = None,
        region: str | None = None,
        rotate: float | None = None,
        country: str | None = None,
    ) -> Self:
        """Build rules from options as they are typed, refusing those that make no sense."""
        if min_margin is not None and not 0 <= min_margin < float("inf"):
            raise UsageError(f"--min-margin takes a number from 0 up, not {min_margin}.")
        if rotate is not None and not -360 <= rotate <= 360:
            raise UsageError(f"--rotate takes degrees from -360 to 360, not {rotate}.")
        return cls(
            lengths=None if digits is None else parse_lengths(digits),
            min_margin=min_margin,
            region=None if region is None else parse_region(region),
            rotate=None if rotate is None else rotate % 360,
            country=DEFAULT_COUNTRY if country is None else parse_country(country),
        )

    def describe_lengths(self) -> str:
        """The lengths in force, in words for a summary."""
        *others, last = map(str, self.code_lengths)
        listed = f"{', '.join(others)} or {last}" if others else last
        if self.lengths is None:
            return f"{listed} digits (1 on a crop of one character)"
        return f"{listed} digit" if self.lengths == (1,) else f"{listed} digits"


def parse_lengths(text: str) -> tuple[int, ...]:
    """Turn `5`, `4,5` or `2-8` into the lengths that it allows."""
    refusal = UsageError(
        f"--digits takes lengths from 1 to {LONGEST_CODE}, such as 5, 4,5 or 2-8, not {text!r}."
    )
    lengths: set[int] = set()
    for part in text.split(","):
        first, dash, last = part.partition("-")
        try:
            shortest, longest = int(first), int(last if dash else first)
        except ValueError:
            raise refusal from None
        if not 1 <= shortest <= longest <= LONGEST_CODE:
            raise refusal
        lengths.update(range(shortest, longest + 1))
    return tuple(sorted(lengths))


def parse_region(text: str) -> Box:
    """Turn `0.5,0.6,1,0.9` into a box."""
    refusal = UsageError(
        "--region takes LEFT,TOP,RIGHT,BOTTOM as fractions of the page from 0 to 1, "
        f"such as 0.5,0.6,1,0.9, not {text!r}."
    )
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise refusal from None
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise refusal
    return left, top, right, bottom
