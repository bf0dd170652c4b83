"""Read a whole piece: its destination, its printed boxes and its barcode."""

from collections.abc import Callable, Iterator
from functools import cached_property

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.places import Places
from postsort.shared.reading.address_reader import AddressReader
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.barcode import Barcode, find_barcodes
from postsort.shared.reading.box_reader import read_boxes
from postsort.shared.reading.frame import fractions_of, turn_page
from postsort.shared.reading.judge import addresses as verdicts
from postsort.shared.reading.judge.codes import Judge
from postsort.shared.reading.judge.numbers import unsupported, weakness
from postsort.shared.reading.locate.blocks import Block
from postsort.shared.reading.locate.box_rows import BoxRow, find_box_rows
from postsort.shared.reading.locate.field_row import affine
from postsort.shared.reading.locate.layout import Layout
from postsort.shared.reading.locate.page_ink import dark_on_light, find_page_ink
from postsort.shared.reading.locate.text_lines import TextLineBox
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.text.characters import UPRIGHT

_PLAINLY_UP, _PLAINLY_DOWN = 6.0, -16.0
"""Most mail is fed upright, so it takes more to turn a piece than to leave it."""
_LINES_FOR_UP = 7
_BLOCKS_READ = 3


class PageReader:
    def __init__(
        self, judge: Judge, places: Places | None, page: Grey, red: Callable[[], Grey | None]
    ) -> None:
        page = dark_on_light(page)
        self._judge, self._places, self._page, self._red = judge, places, page, red
        self._country = COUNTRIES[judge.rules.country]
        self._barcodes = find_barcodes(page) if judge.rules.country == "US" else []
        # Bars would pass for a line of ones.
        self._ink = find_page_ink(page).without([barcode.box for barcode in self._barcodes])
        self.addresses = self._upright()

    def read(self) -> Reading:
        written = self._read_written(self.addresses)
        if not written.guess and "first" in self._country.positions:
            # Japanese and Chinese addresses may run down the page, under a code that runs across.
            for turn in {0, 90, 180, 270} - {self.layout.turn} if self._may_turn else ():
                if (other := self._read_written(self._reader(turn))).accepted:
                    return other
        routed = [self._read_barcode(barcode) for barcode in self._barcodes if barcode.routing]
        if not routed:
            return written
        return verdicts.judge_with_barcode(written, verdicts.judge_destinations(routed))

    @property
    def layout(self) -> Layout:
        return self.addresses.layout

    @cached_property
    def lone_line(self) -> TextLineBox | None:
        """The line that is all the writing there is."""
        lines = self.layout.lines_of_writing
        return lines[0] if len(lines) == 1 and not self._barcodes else None

    def judge_lone_code(self, reading: Reading) -> Reading:
        """A code that was read as a field may yet be a printer's number at the sheet's edge."""
        if not (self.lone_line and (line := self.addresses.line(self.lone_line))):
            return reading
        block = next(block for block in self.layout.blocks if self.lone_line in block.lines)
        return verdicts.judge_lone_code(reading, block, not line.is_plainly_by_hand)

    @property
    def _may_turn(self) -> bool:
        return self._judge.rules.rotate is None

    def _reader(self, turn: int) -> AddressReader:
        layout = Layout(self._page, self._ink, turn)
        return AddressReader(self._judge, self._places, layout)

    def _upright(self) -> AddressReader:
        if not self._may_turn:
            return self._reader(0)
        if self._barcodes:
            return self._reader(self._barcodes[0].turn)
        level = self._reader(0)
        if level.layout.is_mostly_text and _uprightness(level) >= _PLAINLY_UP:
            return level
        sideways = self._reader(90)
        amounts = {
            level: 1.5 * level.layout.amount_of_text,
            sideways: sideways.layout.amount_of_text,
        }
        tried = [reader for reader in amounts if amounts[reader] >= 0.4 * max(amounts.values())]
        tried.sort(key=lambda reader: -amounts[reader])
        upright, best = _uprightness(tried[0]), tried[0]
        for other in tried[1:] if abs(upright) < _PLAINLY_UP else ():
            if abs(found := _uprightness(other)) > abs(upright) + 1:
                upright, best = found, other
        return best if upright > -1.5 else self._reader(best.layout.turn + 180)

    def _read_written(self, addresses: AddressReader) -> Reading:
        layout = addresses.layout
        blocks = [block for block in layout.blocks if not block.in_margin][:_BLOCKS_READ]
        address = next((block for block in blocks if block.is_like_an_address), None)
        if len(layout.lines_of_writing) == 1:
            blocks = [b for b in layout.blocks if layout.lines_of_writing[0] in b.lines]
        found = self._codes_of_blocks(addresses, blocks, address)
        if self._judge.rules.country != "US" or not (found and found[0].accepted):
            found = verdicts.prefer_boxed(list(self._boxed_codes(addresses, address)), found)
        if found:
            reading = verdicts.judge_destinations(found)
        elif address:
            box = fractions_of(address.box, layout.from_page, self._page.shape)
            reading = verdicts.NO_CODE._replace(box=box)
        else:
            reading = verdicts.NO_ADDRESS
        return reading._replace(turn=float(layout.turn))

    def _codes_of_blocks(
        self, addresses: AddressReader, blocks: list[Block], address: Block | None
    ) -> list[Reading]:
        """Those of the destination, and then those that may contradict it."""
        code_first = "first" in self._country.positions
        found: list[Reading] = []
        for block in sorted(blocks, key=lambda block: block is not address):
            belongs = address is None or block is address or block.adjoins(address, code_first)
            if block.is_like_an_address or not found or (belongs and all(map(weakness, found))):
                readings = addresses.codes(block)
                # A number in another block may be the sender's code, or that of an offer.
                found += (
                    readings
                    if belongs or any(each.accepted for each in found)
                    else map(unsupported, readings)
                )
        if code_first and not found:
            for block in [b for b in addresses.layout.blocks if b.is_above_the_address][:2]:
                found += addresses.codes(block)
        return sorted(found, key=weakness)

    def _boxed_codes(self, addresses: AddressReader, address: Block | None) -> Iterator[Reading]:
        layout = addresses.layout
        rows = find_box_rows(turn_page(self._ink.faint, layout.turn))
        for row in [row for row in rows if self._may_hold_the_code(layout, row)][:2]:
            check = addresses.place_check_after(address) if address else None
            # Boxes are mostly printed in red or orange, so that they vanish in that colour.
            pages = [page for page in (self._red(), self._page) if page is not None]
            readings = [read_boxes(self._judge, layout, page, row, check) for page in pages]
            if reading := verdicts.judge_boxed(readings, check):
                yield reading

    def _may_hold_the_code(self, layout: Layout, row: BoxRow) -> bool:
        if not any(abs(len(row.middles) - length) <= 1 for length in self._judge.lengths):
            return False
        (x, y), (left, top, right, bottom) = row.middle, layout.sheet
        x, y = (x - left) / (right - left), (y - top) / (bottom - top)
        # Where the code comes first, the sender's boxes are at the foot.
        return y < 0.6 if "first" in self._country.positions else y > 0.35 or 0.4 < x < 0.6

    def _read_barcode(self, barcode: Barcode) -> Reading:
        box = fractions_of(barcode.box, affine(1, 0, 0, 0, 1, 0), self._page.shape)
        return self._judge.barcode(barcode.routing)._replace(box=box, turn=float(barcode.turn))


def _uprightness(reader: AddressReader) -> float:
    """Below 0 if the text is upside down, and near 0 if it is no text this way round."""
    blocks, total = reader.layout.blocks, 0.0
    # The likeliest block's last lines come first, since they are read anyway.
    lines = [line for block in blocks for line in block.lines[::-1] if line.length > 2.5]
    for line in lines[:_LINES_FOR_UP]:
        if _PLAINLY_DOWN < total < _PLAINLY_UP and (read := reader.line(line)):
            total += read.text.evidence_of(UPRIGHT)
    return total
