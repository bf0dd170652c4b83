"""How each country writes its codes. Free of NumPy, so that commands can import it at once."""

from dataclasses import dataclass
from typing import Literal

from postsort.shared.errors import UsageError

DEFAULT_COUNTRY = "US"

Position = Literal["after_town", "before_town", "first"]
"""Where a code stands: it ends the town's line, begins it, or comes above the whole address.
In every country it may also have a line of its own, or printed boxes."""


@dataclass(frozen=True)
class Country:
    name: str
    forms: tuple[str, ...]
    """The ways a code is written, with # for each digit. Its space or hyphen may be left out."""
    positions: tuple[Position, ...]
    prefixes: tuple[str, ...] = ()
    """The letters that may stand before a code, with a hyphen, as in D-10115."""
    first_digits: str = "0123456789"
    phone_below: bool = False
    """Whether it is usual to write a phone number or a state on the lines below the code."""

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(sorted({form.count("#") for form in self.forms}))


_AFTER: tuple[Position, ...] = ("after_town",)
_BEFORE: tuple[Position, ...] = ("before_town",)
_NO_ZERO = "123456789"

COUNTRIES = {
    "AT": Country("Austria", ("####",), _BEFORE, ("A", "AT"), _NO_ZERO),
    "AU": Country("Australia", ("####",), _AFTER),
    "BE": Country("Belgium", ("####",), _BEFORE, ("B", "BE"), _NO_ZERO),
    "BR": Country("Brazil", ("#####-###",), (*_BEFORE, *_AFTER)),
    "CH": Country("Switzerland", ("####",), _BEFORE, ("CH",), _NO_ZERO),
    "CN": Country("China", ("######",), ("first", *_BEFORE, *_AFTER), phone_below=True),
    "CZ": Country("Czechia", ("### ##",), _BEFORE, ("CZ",), "1234567"),
    "DE": Country("Germany", ("#####",), _BEFORE, ("D", "DE")),
    "DK": Country("Denmark", ("####",), _BEFORE, ("DK",)),
    "ES": Country("Spain", ("#####",), _BEFORE, ("E", "ES"), "012345"),
    "FI": Country("Finland", ("#####",), _BEFORE, ("FI", "FIN")),
    "FR": Country("France", ("#####",), _BEFORE, ("F", "FR")),
    "HU": Country("Hungary", ("####",), _BEFORE, ("H", "HU"), _NO_ZERO),
    "IN": Country("India", ("### ###",), _AFTER, (), _NO_ZERO, phone_below=True),
    "IT": Country("Italy", ("#####",), _BEFORE, ("I", "IT")),
    "JP": Country("Japan", ("###-####",), ("first", *_AFTER)),
    "KR": Country("South Korea", ("#####",), (*_AFTER, *_BEFORE), (), "0123456"),
    "LU": Country("Luxembourg", ("####",), _BEFORE, ("L", "LU"), _NO_ZERO),
    "MX": Country("Mexico", ("#####",), (*_BEFORE, *_AFTER)),
    "NO": Country("Norway", ("####",), _BEFORE, ("N", "NO")),
    "NZ": Country("New Zealand", ("####",), _AFTER),
    "PL": Country("Poland", ("##-###",), _BEFORE, ("PL",)),
    "PT": Country("Portugal", ("####-###",), _BEFORE, ("P", "PT"), _NO_ZERO),
    "RU": Country("Russia", ("######",), (*_AFTER, *_BEFORE), (), "123469"),
    "SE": Country("Sweden", ("### ##",), _BEFORE, ("S", "SE"), _NO_ZERO),
    "SG": Country("Singapore", ("######",), _AFTER, ("S",)),
    "US": Country("United States", ("#####", "#####-####"), _AFTER),
}

_WITH_LETTERS = {
    "AR": "Argentina",
    "BN": "Brunei",
    "CA": "Canada",
    "GB": "the United Kingdom",
    "GG": "Guernsey",
    "IE": "Ireland",
    "IM": "the Isle of Man",
    "JE": "Jersey",
    "MT": "Malta",
    "NL": "the Netherlands",
    "UK": "the United Kingdom",
}


def parse_country(text: str) -> str:
    """The key in COUNTRIES of a country's two letters, as they were typed."""
    key = text.strip().upper()
    if key in COUNTRIES:
        return key
    if key in _WITH_LETTERS:
        raise UsageError(
            f"The postal codes of {_WITH_LETTERS[key]} have letters, and postsort reads only "
            "codes of digits."
        )
    raise UsageError(f"--country takes one of {', '.join(COUNTRIES)}, not {text!r}.")
