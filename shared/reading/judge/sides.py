"""Give one verdict on a piece from the readings of its two sides. Either may be the front."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.frame import turn_box, turn_page
from postsort.shared.reading.judge.codes import refuse
from postsort.shared.reading.judge.numbers import weakness
from postsort.shared.reading.locate.kind_of_page import is_too_small_for_a_piece
from postsort.shared.reading.locate.page_ink import PageInk, dark_on_light, find_page_ink
from postsort.shared.reading.locate.postage import has_postage
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Box, Rules

_LOWEST_FLAP = 0.55
"""A return address on the flap ends above this share of the page's height."""
_SMALLEST_LONE_CODE, _EDGE = 0.045, 0.2
"""Shares of the page. A number that is smaller, or nearer the edge, may be the printer's."""
_FILLS_A_CROP = 0.15
_SHORT_CODE = 4
_FULLER = 1.5
"""A side with this many times the marks of the other has plainly more writing."""

_MAY_BE_STOCK = "There is only a number that may be the printer's."
_MAY_BE_SENDER = "The only code stands where it may be the sender's, on the back."


@dataclass(frozen=True)
class _Side:
    index: int
    page: Grey
    reading: Reading
    rules: Rules

    @property
    def is_blank(self) -> bool:
        return self.reading.reason == "blank"

    @property
    def has_address(self) -> bool:
        """With a code or without."""
        return self.reading.found_by in ("address", "barcode") or self.reading.reason == "no_code"

    @property
    def has_code(self) -> bool:
        return bool(self.reading.guess) and not weakness(self.reading)

    @property
    def is_crop(self) -> bool:
        """Whether someone has already said where the code is."""
        if self.rules.region or is_too_small_for_a_piece(self.page.shape):
            return True
        _, top, _, bottom = self._upright_box
        return self.reading.found_by == "field" and bottom - top > _FILLS_A_CROP

    @cached_property
    def has_postage(self) -> bool:
        return not (self.is_blank or self.is_crop) and has_postage(self._ink)

    def may_be_front_of(self, side: _Side) -> bool:
        """A front has postage, or at least two addresses where a back has one."""
        if self.is_blank:
            return False
        return self.has_postage or len(self._ink.marks) > _FULLER * len(side._ink.marks)

    @cached_property
    def _ink(self) -> PageInk:
        return find_page_ink(dark_on_light(turn_page(self.page, self.reading.turn)))

    @property
    def may_be_on_flap(self) -> bool:
        is_written = self.reading.found_by == "address" and not self.is_crop
        return is_written and self._upright_box[3] < _LOWEST_FLAP

    @property
    def may_be_stock_number(self) -> bool:
        if self.reading.found_by != "field" or self.is_crop:
            return False
        left, top, right, bottom = self._upright_box
        middle = (left + right) / 2, (top + bottom) / 2
        is_central = all(_EDGE < along < 1 - _EDGE for along in middle)
        return not is_central or bottom - top < _SMALLEST_LONE_CODE

    @property
    def _upright_box(self) -> Box:
        return turn_box(self.reading.box or (0, 0, 1, 1), self.page.shape, self.reading.turn)


def judge_sides(
    pages: Sequence[Grey], readings: Sequence[Reading], rules: Rules
) -> tuple[int, Reading]:
    """The side that is likelier to hold the destination, and the verdict, whose boxes are on it.

    A side without a partner comes alone, and may be a back too.
    """
    sides = [
        _Side(index, page, reading, rules)
        for index, (page, reading) in enumerate(zip(pages, readings, strict=True))
    ]
    sides.sort(key=_unlikeliness)
    best, other = sides[0], sides[1] if len(sides) > 1 else None
    if other and _are_rivals(best, other):
        if _is_flap_of(best, other):
            return other.index, other.reading
        if _is_flap_of(other, best):
            return best.index, best.reading
        if other.has_postage and not best.has_postage:
            return _judge_two_codes(other, best)
        return _judge_two_codes(best, other)
    if not (doubt := _doubt(best, other)):
        return best.index, best.reading
    # The number is not offered as a guess, which one key would confirm.
    if other and other.has_address:
        return other.index, other.reading
    shown = other if other and other.may_be_front_of(best) else best
    return shown.index, Reading(reason="no_address", detail=doubt, turn=shown.reading.turn)


def _unlikeliness(side: _Side) -> tuple[bool, ...]:
    is_destination = side.has_code and (side.has_address or side.is_crop)
    is_lone_number = bool(side.reading.guess) and not side.may_be_stock_number
    return (
        not is_destination,
        not side.has_address,
        not is_lone_number,
        side.is_blank,
        side.may_be_stock_number,
        not side.reading.accepted,
    )


def _are_rivals(best: _Side, other: _Side) -> bool:
    """A lone number on a whole sheet is no rival of an address."""
    # Where the code should stand, a long number counts even if it was not read well.
    has_number = other.has_code or (other.is_crop and len(other.reading.guess or "") >= _SHORT_CODE)
    if not (best.has_code and has_number) or other.may_be_stock_number:
        return False
    return other.has_address or other.is_crop or not best.has_address


def _is_flap_of(back: _Side, front: _Side) -> bool:
    if not back.may_be_on_flap or front.may_be_on_flap or not front.has_address:
        return False
    return front.has_postage and not back.has_postage


def _judge_two_codes(best: _Side, other: _Side) -> tuple[int, Reading]:
    one, two = best.reading, other.reading
    if not is_same_code(one.guess or "", two.guess or ""):
        detail = f"One side has {one.guess}, and the other {two.guess}."
        return best.index, refuse(one, "conflict", detail)._replace(runner_up=two.guess)

    def standing(side: _Side) -> tuple[bool, bool, int]:
        reading = side.reading
        is_contested = reading.reason in ("conflict", "struck_out")
        return is_contested, reading.accepted, len(reading.guess or "")

    chosen = max(best, other, key=standing)
    return chosen.index, chosen.reading


def _doubt(best: _Side, other: _Side | None) -> str | None:
    """Why the only code of a piece may not be its destination's."""
    found_by = best.reading.found_by
    if found_by == "field":
        if other is None or other.is_blank:
            return _MAY_BE_STOCK if best.may_be_stock_number else None
        # Writing on the other side may be an address that could not be read.
        return None if best.is_crop and not other.has_address else _MAY_BE_STOCK
    if found_by != "address" or best.is_crop:
        return None
    # Where the code is written first, it stands high on the front too.
    is_high = best.may_be_on_flap and "first" not in COUNTRIES[best.rules.country].positions
    if other and other.has_address:
        is_front = best.has_postage and not other.has_postage
        return None if is_front or not best.has_code else _MAY_BE_SENDER
    if is_high or (other and other.may_be_front_of(best)):
        return None if best.has_postage else _MAY_BE_SENDER
    return None
