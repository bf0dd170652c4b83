"""Read the numbers in one line of text that may be a code."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from postsort.shared.postal.lengths import ZIP_DIGITS, ZIP_PLUS_4_DIGITS
from postsort.shared.postal.places import Places
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.field_reader import read_code
from postsort.shared.reading.frame import fractions_of, moved_to_page
from postsort.shared.reading.image.ink import grey, less
from postsort.shared.reading.image.strikes import is_struck_out
from postsort.shared.reading.judge.codes import Judge, struck_out
from postsort.shared.reading.judge.numbers import Setting, is_sure_tail, judge_number, may_be_code
from postsort.shared.reading.judge.place_check import PlaceCheck, Surroundings, Words
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, Affine, TextRow, affine
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Box
from postsort.shared.reading.text.characters import PRINTED
from postsort.shared.reading.text.numbers import Number, find_numbers
from postsort.shared.reading.text.text_line import PricedLine, TextLine
from postsort.shared.reading.text.text_model import bundled_text_model

_PLAINLY_BY_HAND = -2.0
_PLUS_4 = ZIP_PLUS_4_DIGITS - ZIP_DIGITS


class LineReader:
    def __init__(
        self, judge: Judge, places: Places | None, row: TextRow, page_shape: tuple[int, ...]
    ) -> None:
        self._judge, self._places, self._row, self._page_shape = judge, places, row, page_shape
        self.text = TextLine(draw_line(row, FIRST_SETTINGS), bundled_text_model())

    @property
    def is_printed(self) -> bool:
        return self.text.evidence_of(PRINTED) > 0

    @property
    def is_plainly_by_hand(self) -> bool:
        return self.text.evidence_of(PRINTED) < _PLAINLY_BY_HAND

    def codes(
        self, setting: Setting, line_above: Callable[[], PricedLine | None] = lambda: None
    ) -> Iterator[Reading]:
        """The verdict on each number that may be the code."""
        rules, line = self._judge.rules, self.text.priced
        for number in find_numbers(line, rules.code_lengths):
            if after_state := self._read_after_state(number):
                yield after_state
            elif may_be_code(number, setting, rules):
                is_lone = setting.is_alone and number.stands_alone
                check = None if is_lone else self._place_check(number, line_above)
                reading = self._read_number(number, check)
                reading = reading._replace(found_by="field" if is_lone else "address")
                before = None if number.starts_line else Words(line, number.start, backwards=True)
                if verdict := judge_number(reading, number, setting, before, check, rules):
                    yield verdict

    def _read_after_state(self, number: Number) -> Reading | None:
        """A state's last letters may pass for digits, as the O of MO does. Its town tells."""
        head = number.text.partition("-")[0]
        if not (self._places and self._places.in_us and 0 < (extra := len(head) - ZIP_DIGITS) < 4):
            return None
        line, glyphs = self.text.priced, number.glyphs[extra:]
        check = PlaceCheck(self._places, [Words(line, line.spans[glyphs[0], 0], backwards=True)])
        if not check.confirms(head[extra:]):
            return None
        reading = self._read_number(number._replace(glyphs=glyphs, text=number.text[extra:]), check)
        return reading._replace(found_by="address") if check.confirms(reading.guess or "") else None

    def _place_check(
        self, number: Number, line_above: Callable[[], PricedLine | None]
    ) -> PlaceCheck | None:
        if self._places is None:
            return None
        line, sides = self.text.priced, []
        if number.before:
            sides.append(Words(line, number.start, backwards=True))
        if number.starts_line and (above := line_above()):
            sides.append(Words(above, above.last, backwards=True))
        if not (number.ends_line or self._places.in_us):
            sides.append(Words(line, number.end, backwards=False))
        return PlaceCheck(self._places, sides)

    def _read_number(self, number: Number, check: PlaceCheck | None) -> Reading:
        """A ZIP+4 is read in two parts, so that a doubtful tail does not hold up its letter."""
        judge, lengths = self._judge, self._judge.lengths
        if not (judge.rules.country == "US" and ZIP_DIGITS in lengths):
            return self._read_part(judge, number.glyphs, check)
        split = _end_of_zip(number)
        if split or set(lengths) <= {ZIP_DIGITS, ZIP_PLUS_4_DIGITS}:
            judge = replace(judge, rules=replace(judge.rules, lengths=(ZIP_DIGITS,)))
        head = self._read_part(judge, number.glyphs[:split], check)
        rest = number.text[split:].lstrip("-.") if split else ""
        if ZIP_PLUS_4_DIGITS in lengths and len(head.guess or "") == ZIP_DIGITS and rest:
            tail_judge = Judge(judge.model, replace(judge.rules, lengths=(_PLUS_4,)), None)
            tail = self._read_part(tail_judge, number.glyphs[-len(rest) :], None)
            if is_sure_tail(tail, rest.strip("-."), self.is_printed):
                runner_up = head.runner_up and f"{head.runner_up}{tail.guess}"
                head = head._replace(
                    guess=f"{head.guess}{tail.guess}",
                    runner_up=runner_up,
                    box=self._box(number.glyphs),
                )
        return head

    def _read_part(self, judge: Judge, glyphs: list[int], check: PlaceCheck | None) -> Reading:
        line, row = self.text.priced, self._row
        field, from_page, box = _cut_out(line, row, glyphs)
        around = Surroundings(Words(line, line.spans[glyphs[0], 0], backwards=False), check)
        # In print, a row of serifs would pass for ruling.
        reading = read_code(judge, field, around, ruled=not self.is_printed)
        if reading.guess and is_struck_out(row.with_ruling, row.levels, box):
            reading = struck_out(reading)
        reading = moved_to_page(reading, field.shape, from_page, self._page_shape)
        return reading._replace(box=self._box(glyphs))

    def _box(self, glyphs: list[int]) -> Box:
        left, top, right, bottom = zip(*self.text.priced.boxes[glyphs].tolist(), strict=True)
        box = min(left), min(top), max(right), max(bottom)
        return fractions_of(box, self.text.lattice.line.from_page, self._page_shape)


def _end_of_zip(number: Number) -> int | None:
    """How many of its glyphs the first five digits take, if more digits follow."""
    places = [place for place, character in enumerate(number.text) if character.isdigit()]
    dash = number.text.find("-", 3)
    if 0 < dash < places[-1]:
        return dash
    return places[ZIP_DIGITS - 1] + 1 if len(places) >= ZIP_PLUS_4_DIGITS - 1 else None


def _cut_out(
    line: PricedLine, row: TextRow, glyphs: list[int]
) -> tuple[Grey, Affine, tuple[int, int, int, int]]:
    """A field with only the ink from the first of `glyphs` to the last, and its box in the row."""
    drawn = line.lattice.line
    seams = line.lattice.seams.paths[[line.spans[glyphs[0], 0], line.spans[glyphs[-1], 1]]]
    columns = np.arange(drawn.ink.shape[1])
    first, last = line.boxes[glyphs, 0].min() - 6, line.boxes[glyphs, 2].max() + 6
    left, right = seams.clip(first, last)[:, :, None]
    between = ((left <= columns) & (columns < right)).view(np.uint8)
    to_line = (drawn.from_page @ np.linalg.inv(row.from_page))[:2]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    keep = grey(
        cv2.warpAffine(between, to_line, row.dark.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
    )
    x, y, width, height = cv2.boundingRect(row.mask & keep)
    box = x, y, x + width, y + height
    x, y = max(0, x - 3), max(0, y - 3)
    window = slice(y, y + height + 6), slice(x, x + width + 6)
    dark = less(row.dark[window], row.levels.paper + row.levels.grain) * keep[window]
    dark = grey(cv2.convertScaleAbs(dark, alpha=200 / max(10, int(dark.max(initial=0)))))
    margin = int(row.height / 3)
    field = cv2.copyMakeBorder(dark, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    return (
        np.asarray(255 - field, np.uint8),
        affine(1, 0, margin - x, 0, 1, margin - y) @ row.from_page,
        box,
    )
