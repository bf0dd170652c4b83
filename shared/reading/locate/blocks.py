"""Group lines into blocks, and rank the blocks by how much each looks like a destination."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from postsort.shared.reading.locate.text_lines import TextLineBox
from postsort.shared.reading.rules import Box

_MOST_LINES = 120


class Block(NamedTuple):
    lines: list[TextLineBox]
    """From the top."""
    box: Box
    """In the pixels of the marks."""
    place: Box
    """As fractions of the sheet."""
    size: float
    """The height of its text, as a fraction of the sheet's shorter side."""
    shape: float
    """The sheet's shorter side, as a fraction of its width."""
    is_first: bool = False
    """Whether no other block is a likelier destination."""

    @property
    def middle(self) -> tuple[float, float]:
        left, top, right, bottom = self.place
        return (left + right) / 2, (top + bottom) / 2

    @property
    def is_close_up(self) -> bool:
        """Whether it is too large for the picture to show a whole envelope around it."""
        left, top, right, bottom = self.place
        area = (right - left) * (bottom - top)
        is_large = area > 0.27 or (area > 0.09 and right - left > 0.52 and left < 0.35)
        return self.is_first and is_large and right - left < 55 * self.size * self.shape

    @property
    def in_margin(self) -> bool:
        """Whether it stands where senders, postage and printers' notes do."""
        (x, y), (left, top, right, bottom) = self.middle, self.place
        if self.is_close_up:
            return False
        upper_left = top < 0.2 and left < 0.2 and x < 0.4
        lower_left = y > 0.76 and right < 0.42 and left < 0.12
        return y < 0.3 or bottom < 0.38 or upper_left or lower_left or top > 0.9 or x > 0.92

    @property
    def is_above_the_address(self) -> bool:
        """Whether it stands where the code does in countries that write the code first."""
        x, y = self.middle
        return self.in_margin and y < 0.4 and 0.35 < x < 0.85 and len(self.lines) <= 2

    @property
    def is_like_an_address(self) -> bool:
        return self.weight >= 1.6

    def adjoins(self, address: Block, may_be_above: bool) -> bool:
        """Whether it may be the address's code, written a little apart from it."""
        left, top, right, bottom = address.box
        reach = 4 * max(line.height for line in (*self.lines, *address.lines))
        below, above = self.box[1] - bottom, top - self.box[3]
        is_near = -reach / 2 < below < reach or (may_be_above and above > 0)
        return is_near and len(self.lines) <= 2 and self.box[0] < right and self.box[2] > left

    @property
    def weight(self) -> float:
        """How much text it has, up to that of a whole address."""
        return sum(sorted(min(line.length / 7, 1) for line in self.lines)[-4:])

    @property
    def score(self) -> float:
        x, y = self.middle
        darkness = min(80, max(line.darkness for line in self.lines))
        distance = math.hypot(0.8 * (x - 0.56), y - 0.6)
        return (
            min(self.weight, 3.2)
            - 4.5 * distance
            + 0.6 * math.log(min(self.size, 0.04))
            + 0.7 * math.log(darkness)
        )


def find_blocks(lines: Sequence[TextLineBox], sheet: Box) -> list[Block]:
    """The likeliest destination first."""
    lines = sorted(lines, key=lambda line: -line.filled * line.height)[:_MOST_LINES]
    groups: list[list[TextLineBox]] = []
    for line in sorted(lines, key=lambda line: line.y):
        above = [group for group in groups if any(_follows(line, last) for last in group[-3:])]
        if above:
            min(above, key=lambda group: _distance(line, group[-1])).append(line)
        else:
            groups.append([line])
    blocks = sorted((_block(group, sheet) for group in groups), key=lambda block: -block.score)
    return [block._replace(is_first=not rank) for rank, block in enumerate(blocks)]


def _distance(line: TextLineBox, above: TextLineBox) -> float:
    apart = max(0, line.left - above.right, above.left - line.right)
    return line.y - above.y_at(line.x) + apart + 0.2 * abs(line.left - above.left)


def _follows(line: TextLineBox, above: TextLineBox) -> bool:
    low, high = sorted((line.height, above.height))
    apart = max(line.left - above.right, above.left - line.right)
    near = line.y - above.y_at(line.x) < 2.6 * high + 1.6 * low and apart < 2.5 * high
    faint, dark = sorted((line.darkness, above.darkness))
    return near and low > 0.33 * high and faint > 0.33 * dark


def _block(lines: list[TextLineBox], sheet: Box) -> Block:
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    top = min(line.y - 0.7 * line.height for line in lines)
    bottom = max(line.y + 0.7 * line.height for line in lines)
    x, y, width, height = sheet[0], sheet[1], sheet[2] - sheet[0], sheet[3] - sheet[1]
    place = (left - x) / width, (top - y) / height, (right - x) / width, (bottom - y) / height
    size = sum(line.height * line.filled for line in lines) / sum(line.filled for line in lines)
    return Block(
        lines,
        (left, top, right, bottom),
        place,
        size / min(width, height),
        min(width, height) / width,
    )
