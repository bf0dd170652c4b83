"""Decide whether a number is its address's code, by where it stands and what is beside it."""

from typing import NamedTuple

from postsort.shared.postal.countries import COUNTRIES, Country
from postsort.shared.reading.judge.codes import refuse, turned_code
from postsort.shared.reading.judge.place_check import PlaceCheck, Words
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.reading.text.numbers import Number

SOME_SUPPORT = 0.5
_PLAIN_STATE, _PLAIN_LABEL = 3.5, 3.5
_LIKE_A_NUMBER = -2.5
"""A run of glyphs that costs more than this may as well be a word."""
_SURE_IN_PRINT, _SURE_BY_HAND = 0.25, 0.55
_AS_LETTERS = str.maketrans("0158", "DISB")


class Setting(NamedTuple):
    """Where a line stands."""

    lines_above: int = 0
    lines_below: int = 0
    is_alone: bool = True
    """Whether it is all the writing on its page."""


def may_be_code(number: Number, setting: Setting, rules: Rules) -> bool:
    """Whether it stands where this country's codes do, and is about as long."""
    country, count = COUNTRIES[rules.country], len(number.digits)
    # A ZIP+4 is worth reading for its first five digits, whatever has become of the rest.
    is_long_zip = rules.country == "US" and (count == 7 or number.text.find("-") in (4, 5, 6))
    if min(abs(count - length) for length in rules.code_lengths) > 1 and not is_long_zip:
        return False
    if number.starts_line and number.ends_line:
        return True
    # Codes of other lengths than the country's are not the country's codes.
    is_own = not set(country.lengths).isdisjoint(rules.code_lengths)
    positions = country.positions if is_own else ("before_town", "after_town")
    if number.starts_line:
        # The first line of an address is a name or a reference.
        is_town_line = setting.lines_above > 0 or not setting.lines_below
        return "first" in positions or ("before_town" in positions and is_town_line)
    short_tail = len(number.after) <= (12 if country.phone_below else 3)
    return "after_town" in positions and (short_tail or number.ends_line)


def judge_number(
    reading: Reading,
    number: Number,
    setting: Setting,
    before: Words | None,
    check: PlaceCheck | None,
    rules: Rules,
) -> Reading | None:
    """The verdict on a number that was read; None if it is something other than the code.

    `before` are the words that it follows in its own line.
    """
    if not reading.guess:
        return None
    if check and check.confirms(reading.guess):
        return reading
    country = COUNTRIES[rules.country]
    support = check.support(reading.guess) if check else 0.0
    state = check.written_state[0] if check else 0.0
    if before and before.label_evidence() > max(_PLAIN_LABEL, support, state):
        return None
    if state < _PLAIN_STATE:
        is_word = number.cost > (_LIKE_A_NUMBER if weakness(reading) > 1 else 0)
        if is_word or (number.is_part and support < SOME_SUPPORT):
            return None
    if number.is_part and not (state >= _PLAIN_STATE and number.ends_line):
        return unsupported(reading)
    if number.before.endswith("#") and "first" not in country.positions:
        return unsupported(reading)
    if check and check.places.in_us and setting.is_alone:
        return unsupported(reading)
    if check and check.places.in_us:
        return _judge_by_state(reading, check, setting.lines_below == 0 and number.ends_line)
    if check and (town := check.other_town(reading.guess)) and not weakness(reading):
        return refuse(reading, "conflict", f"{reading.guess} is no code of {town}, as addressed.")
    return _judge_by_form(reading, number, setting, country) if reading.accepted else reading


def _judge_by_state(reading: Reading, check: PlaceCheck, ends_address: bool) -> Reading | None:
    """Of a US code whose own town is not plainly written."""
    code, (evidence, state) = reading.guess or "", check.written_state
    is_supported = check.support(code) >= SOME_SUPPORT
    if evidence < _PLAIN_STATE and not ends_address:
        return unsupported(reading) if is_supported else None
    if reading.reason not in (None, "low_margin"):
        return reading
    if place := state if check.contradicts(code) else check.other_town(code):
        return refuse(reading, "conflict", f"{code} is no code of {place}, as addressed.")
    return reading if is_supported else unsupported(reading)


def _judge_by_form(reading: Reading, number: Number, setting: Setting, country: Country) -> Reading:
    code, prefix = reading.guess or "", number.prefix.translate(_AS_LETTERS)
    if prefix and prefix not in country.prefixes and (country.prefixes or setting.is_alone):
        return refuse(reading, "conflict", f"{prefix}- marks no code of {country.name}.")
    if code[0] not in country.first_digits and len(code) in country.lengths:
        return refuse(reading, "conflict", f"No code of {country.name} begins with {code[0]}.")
    # With no address around it, a letter against the digits may as well be one of them.
    if setting.is_alone and not number.stands_alone and len(number.before + number.after) < 4:
        return refuse(reading, "not_a_digit", "Part of this looks like no digit.")
    if setting.is_alone and number.stands_alone and turned_code(code) not in (None, code):
        return refuse(reading, "upside_down", f"Upside down, this reads as {turned_code(code)}.")
    is_first = setting.lines_below and not setting.lines_above
    if is_first and "first" not in country.positions and not country.phone_below:
        return unsupported(reading)
    return reading


def is_sure_tail(tail: Reading, second_opinion: str, printed: bool) -> bool:
    """No list can check the last four digits of a ZIP+4, and a letter gets there without them."""
    is_read = tail.reason in (None, "low_margin", "upside_down") and tail.guess == second_opinion
    return is_read and (tail.margin or 0) > (_SURE_IN_PRINT if printed else _SURE_BY_HAND)


def unsupported(reading: Reading) -> Reading:
    detail = f"Nothing beside {reading.guess} shows that it is the postal code."
    return reading if weakness(reading) else refuse(reading, "no_code", detail)


def weakness(reading: Reading) -> int:
    """Higher for a number that is less likely to be a code at all."""
    if reading.reason in ("wrong_length", "not_a_digit", "upside_down"):
        return 2
    return int(reading.reason == "no_code")
