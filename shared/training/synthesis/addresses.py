"""Make up the text of addresses. Names are those of firms, from a list of plain words."""

import string
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.places import us_place_names
from postsort.shared.postal.us_states import STATE_SPELLINGS

_WORDS = (
    "Acorn Basalt Canyon Delta Ember Fjord Glacier Harbor Island Jasper Kiln Lagoon Meadow Nickel "
    "Orchard Prairie Quartz River Summit Timber Upland Violet Willow Yarrow Zephyr"
)
_FIRMS = "Bakery Books Dental Foundry Garage Hardware Hotel Mills Museum Nursery Press Works"
_ROADS = "St Street Ave Avenue Rd Road Blvd Ln Dr Way Court Parkway"
_NUMBERED = "PO Box|P.O. Box|Box|Suite|Apt|Unit|Room|Dept|Account|Acct #|Ref|No.|Lot"


class Address(NamedTuple):
    lines: list[str]
    code: str
    """Digits only; empty if the address has none."""


def pick[T](items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


def digits(count: int, rng: np.random.Generator) -> str:
    return "".join(map(str, rng.integers(10, size=count)))


@cache
def _us_places() -> list[tuple[str, str]]:
    return list(us_place_names().items())


def us_place(rng: np.random.Generator) -> tuple[str, str, str]:
    """A code, its town and its state."""
    code, name = pick(_us_places(), rng)
    return code, name[:-4], name[-2:]


def numbered_line(rng: np.random.Generator) -> str:
    return f"{pick(_NUMBERED.split('|'), rng)} {digits(pick((3, 4, 5, 5, 5), rng), rng)}"


def _upper_lines(rng: np.random.Generator, number_first: bool) -> list[str]:
    words = _WORDS.split()
    road = f"{pick(words, rng)} {pick(_ROADS.split(), rng)}"
    house = str(rng.integers(1, 10 ** rng.integers(2, 6 if number_first else 4)))
    street = f"{house} {road}" if number_first else f"{road} {house}"
    lines = [f"{pick(words, rng)} {pick(_FIRMS.split(), rng)}"]
    if rng.random() < 0.25:
        lines.append(numbered_line(rng))
    return [*lines, street if rng.random() < 0.8 else numbered_line(rng)]


def us_address(rng: np.random.Generator, flaw: str | None = None) -> Address:
    """`flaw` is `no_code`, or `other_state` for a code that belongs elsewhere."""
    code, town, state = us_place(rng)
    while flaw == "other_state" and us_place_names()[code].endswith(state):
        code = us_place(rng)[0]
    spelled = state if rng.random() < 0.8 else pick(STATE_SPELLINGS[state], rng)
    last = f"{town}{pick((', ', ' '), rng)}{spelled}"
    lines = _upper_lines(rng, number_first=True)
    if flaw == "no_code":
        endings = ([last], [last], [last, numbered_line(rng)], [numbered_line(rng)])
        return Address(lines + pick(endings, rng), "")
    written = f"{code}-{digits(4, rng)}" if rng.random() < 0.25 else code
    gap = pick((" ", " ", "  "), rng)
    lines += [last, written] if rng.random() < 0.12 else [f"{last}{gap}{written}"]
    if rng.random() < 0.1:
        lines.append(pick(("USA", "U.S.A.", "United States"), rng))
    return Address(lines, "" if flaw else written.replace("-", ""))


def foreign_address(country: str, rng: np.random.Generator, flaw: str | None = None) -> Address:
    """The towns' names are borrowed from the US list."""
    facts, town = COUNTRIES[country], us_place(rng)[1]
    form = facts.forms[0] if rng.random() < 0.7 else "#" * facts.lengths[0]
    code = pick(facts.first_digits, rng) + digits(facts.lengths[0] - 1, rng)
    written = form.replace("#", "{}").format(*code)
    if facts.prefixes and rng.random() < 0.2:
        written = f"{pick(facts.prefixes, rng)}-{written}"
    lines, position = _upper_lines(rng, number_first=False), facts.positions[0]
    if flaw:
        lines, code = [*lines, town], ""
    elif position == "first":
        lines = [written, town, *lines[::-1]]
    elif rng.random() < 0.15:
        lines += [town, written]
    elif position == "before_town":
        lines.append(f"{written} {town}")
    else:
        lines.append(f"{town}{pick((' ', ', ', ' - '), rng)}{written}")
    if facts.phone_below and rng.random() < 0.4:
        lines.append(pick(("", "Ph ", "Mob: "), rng) + digits(10, rng))
    elif position != "first" and rng.random() < 0.15:
        lines.append(facts.name)
    return Address(lines, code)


def practice_line(rng: np.random.Generator) -> str:
    """A line of an address, or random characters so that rare ones are learnt too."""
    kind = rng.random()
    if kind < 0.45:
        _, town, state = us_place(rng)
        spelled = pick(STATE_SPELLINGS[pick(list(STATE_SPELLINGS), rng)], rng)
        code = digits(5, rng) + pick(("", "", f"-{digits(4, rng)}"), rng)
        line = f"{town}{pick((', ', ' '), rng)}{pick((state, spelled), rng)} {code}"
    elif kind < 0.6:
        line = pick(_upper_lines(rng, number_first=True), rng)
    elif kind < 0.76:
        # A code alone is set to another height than one in a line.
        first = pick(
            ("", "", "#", "D-", "(", *"ABCDGIOOOQSZ0", "L-", "CH-", "SE-", f"{digits(1, rng)}-"),
            rng,
        )
        line = first + digits(int(rng.integers(4, 7)), rng) + ")" * (first == "(")
    else:
        line = " ".join(_random_word(rng) for _ in range(4))
    return line.upper() if rng.random() < 0.35 else line


def _random_word(rng: np.random.Generator) -> str:
    kind = rng.random()
    if kind < 0.25:
        return "".join(pick("0123456789--#/&().,:$@+", rng) for _ in range(4))
    rest = string.ascii_lowercase if kind < 0.7 else string.ascii_uppercase
    return pick(string.ascii_uppercase, rng) + "".join(pick(rest, rng) for _ in range(3))
