"""Read the code of a block of text, from its last line upwards."""

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.places import Places
from postsort.shared.reading.judge.codes import Judge
from postsort.shared.reading.judge.numbers import Setting, weakness
from postsort.shared.reading.judge.place_check import PlaceCheck, Words
from postsort.shared.reading.line_reader import LineReader
from postsort.shared.reading.locate.blocks import Block
from postsort.shared.reading.locate.layout import STRIP_TEXT_HEIGHT, Layout
from postsort.shared.reading.locate.text_lines import TextLineBox
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.text.strips import row_of_strip, strip_darkness
from postsort.shared.reading.text.text_line import PricedLine

_LINES_READ, _LINES_READ_IN_FULL = 4, 8


class AddressReader:
    """Reads the blocks of one page, one way up. Each line is read once, when it is first needed."""

    def __init__(self, judge: Judge, places: Places | None, layout: Layout) -> None:
        self._judge, self._places, self.layout = judge, places, layout
        self._lines: dict[int, LineReader | None] = {}

    def line(self, box: TextLineBox) -> LineReader | None:
        if box.number not in self._lines:
            strip = self.layout.strip(box)
            dark = strip_darkness(strip.image, STRIP_TEXT_HEIGHT)
            row = row_of_strip(dark, strip.from_page, strip.own)
            shape = self.layout.page.shape
            self._lines[box.number] = row and LineReader(self._judge, self._places, row, shape)
        return self._lines[box.number]

    def codes(self, block: Block) -> list[Reading]:
        """The block's code, or all that compete for being it; none if it has no code."""
        country = COUNTRIES[self._judge.rules.country]
        anywhere = country.phone_below or "first" in country.positions
        found: list[Reading] = []
        indices = range(len(block.lines))[::-1]
        for index in indices[: _LINES_READ_IN_FULL if anywhere else _LINES_READ]:
            found += self._codes_in(block, index)
            if not anywhere and not all(map(weakness, found)):
                break
        return sorted(found, key=weakness)

    def place_check_after(self, block: Block) -> PlaceCheck | None:
        """For a code that stands below the block."""
        if self._places is None:
            return None
        lines = filter(None, map(self._priced, block.lines[-3:]))
        return PlaceCheck(self._places, [Words(line, line.last, backwards=True) for line in lines])

    def _priced(self, box: TextLineBox) -> PricedLine | None:
        return line.text.priced if (line := self.line(box)) else None

    def _codes_in(self, block: Block, index: int) -> list[Reading]:
        own = block.lines[index]
        if not (line := self.line(own)):
            return []
        above, below = (
            sum(_is_address_line(other, own) for other in others)
            for others in (block.lines[:index], block.lines[index + 1 :])
        )
        setting = Setting(above, below, is_alone=len(self.layout.lines_of_writing) <= 1)
        return list(
            line.codes(setting, lambda: self._priced(block.lines[index - 1]) if index else None)
        )


def _is_address_line(other: TextLineBox, own: TextLineBox) -> bool:
    """Rather than a flourish, small print or another part of the same line."""
    apart = abs(other.y - own.y_at(other.x)) > 0.6 * own.height
    return apart and other.length > 2.5 and other.height > 0.5 * own.height
