"""Find the numbers in a line: runs of digits that stand apart from what is beside them."""

import re
from collections.abc import Collection
from statistics import median
from typing import NamedTuple

import numpy as np

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.reading.arrays import Floats, Indices, Ints
from postsort.shared.reading.field.lines import TEXT_HEIGHT
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.text.characters import BRACKET, DASH, DIGIT_CLASSES, DOT, NAMES
from postsort.shared.reading.text.text_line import FAR, PricedLine

_MOST_DIGITS = 17
_DIGIT_GAIN = 1.25
"""Each digit makes a run likelier, since a letter is seldom followed by one."""
_ALLOWED_GAIN = 2.0
_WORD_GAP = 0.5
"""In text heights."""
_NO_GAP, _INNER_GAP = 4.5, 3.0
"""What it costs for a number to end with no gap at all, and for a text height of gap in one."""
_AS_A_DIGIT = np.array([name.isdigit() or 0.07 * (name in "BDGILOQSTYZ(") for name in NAMES], "f4")
"""How much of each class's probability counts for a digit, which in some hands looks the same."""
_SKIP, _BESIDE_A_DIGIT = 0.9, 1.5
_UNLIKELY = 3.0
_MOST_FOUND = 3
_MARKS = "-.("
_PREFIXES = {prefix for country in COUNTRIES.values() for prefix in country.prefixes}


class Number(NamedTuple):
    start: int
    end: int
    """The seams at its two ends."""
    glyphs: list[int]
    text: str
    """As the text model reads it: a digit, a dash or a dot for each of the glyphs."""
    before: str
    after: str
    """The rest of the line, in the same way."""
    cost: float
    is_part: bool
    """Whether more digits stand so close to it that it may be part of a longer number."""

    @property
    def digits(self) -> str:
        return self.text.replace("-", "").replace(".", "")

    @property
    def prefix(self) -> str:
        """The letters of a country that are joined to the number by a dash, as in D-10115."""
        letters = self.before.lstrip(".")
        if letters in _PREFIXES:
            return letters  # The dash is left out, or has run into its neighbour.
        return letters[:-1] if letters.endswith("-") and 1 < len(letters) <= 4 else ""

    @property
    def starts_line(self) -> bool:
        """A prefix or a postal sign may come first."""
        return bool(self.prefix) or len(self.before.strip(_MARKS)) <= 1

    @property
    def ends_line(self) -> bool:
        """The tail of a ZIP+4 may follow, even if it could not be read."""
        return not self.after.strip(_MARKS) or (self.after[0] == "-" and len(self.after) <= 6)

    @property
    def stands_alone(self) -> bool:
        """Whether it is all that there is in its line, but for a prefix."""
        return bool(self.prefix or not self.before.strip(".")) and not self.after.strip("-.")


def find_numbers(line: PricedLine, lengths: Collection[int]) -> list[Number]:
    """The likeliest first. None overlaps a likelier one."""
    seams = line.lattice.seams
    bounds = np.flatnonzero(seams.clean)
    gaps = np.where(seams.clean, seams.facts[:, 2] / TEXT_HEIGHT, 0).astype(np.float32)
    digit_costs = -np.log(np.exp(-line.costs) @ _AS_A_DIGIT + 1e-12) - _DIGIT_GAIN
    # Some hands space their characters as widely as others do their words.
    usual = median(gaps[bounds[1:-1]].tolist()) if len(bounds) > 5 else 0
    word_gap = min(0.95, max(_WORD_GAP, 1.9 * usual))
    inner = _INNER_GAP * (gaps - 0.8 * word_gap).clip(0, 0.5)
    totals = np.full((len(bounds), line.last + 1, _MOST_DIGITS + 1), FAR, np.float32)
    came_by = np.empty(totals.shape, np.int32)
    _digit_runs(line.spans, digit_costs, line.skips, inner, bounds, totals, came_by)

    apart = np.tile(_NO_GAP * (1 - gaps / word_gap).clip(0), (2, 1))
    # A letter needs less of a gap to end a number, and a digit close by hardly ends one at all.
    is_digit = np.exp(np.minimum(line.free - digit_costs - _DIGIT_GAIN, 0))[line.steps]
    is_digit[0, 0] = is_digit[1, -1] = 0
    apart = apart * (1 + is_digit) / 2 + _BESIDE_A_DIGIT * is_digit * (gaps < 0.8 * word_gap)
    marks = line.costs[:, [DASH, DOT, BRACKET]].min(axis=1) < line.free + 0.7
    for side in 0, 1:
        beside_mark = line.spans[marks & (line.free < 1), 1 - side]
        apart[side, beside_mark] = np.minimum(apart[side, beside_mark], 0.4)
    costs = totals[:, bounds] - line.before[-1]
    costs += (line.before + apart[0])[bounds, None, None] + (line.after + apart[1])[bounds, None]
    costs[:, :, list(lengths)] -= _ALLOWED_GAIN
    costs[:, :, :2] = FAR

    found: list[Number] = []
    while len(found) < _MOST_FOUND and costs.min() < _UNLIKELY:
        first, last, count = map(int, np.unravel_index(costs.argmin(), costs.shape))
        start, end = int(bounds[first]), int(bounds[last])
        glyphs, text = _trace(line, came_by[first], start, end, count)
        rest = line.text_before(start), line.text_after(end)
        has_prefix = len(rest[0]) in (2, 3) and rest[0].endswith("-")
        is_part = (not has_prefix and _runs_on(rest[0][::-1], gaps[start] / word_gap)) or _runs_on(
            rest[1], gaps[end] / word_gap
        )
        cost = float(costs[first, last, count])
        found.append(Number(start, end, glyphs, text, *rest, cost, is_part))
        costs[:last, first + 1 :] = FAR
    return found


def _runs_on(beyond: str, gap: float) -> bool:
    """`beyond` is read outwards from the number, and `gap` is in gaps between words."""
    digits = re.match(r"[-.]?([0-9O]*)", beyond)
    count = len(digits[1]) if digits and digits[1].strip("O") else 0
    return count >= 2 or (count == 1 and bool(gap < 1))


def _trace(
    line: PricedLine, came_by: Ints, start: int, seam: int, count: int
) -> tuple[list[int], str]:
    glyphs, text = [], ""
    while seam != start:
        step = int(came_by[seam, count])
        glyphs.append(glyph := max(step, ~step))
        costs = line.costs[glyph]
        if step >= 0:
            text, count = NAMES[costs[DIGIT_CLASSES].argmin()] + text, count - 1
        else:
            text = ("-" if costs[DASH] < costs[DOT] else ".") + text
        seam = line.spans[glyph, 0]
    return glyphs[::-1], text


@kernel
def _digit_runs(
    spans: Ints,
    digit_costs: Floats,
    skips: Floats,
    inner: Floats,
    starts: Indices,
    totals: Floats,
    came_by: Ints,
) -> None:
    """From each start to each seam, the cheapest run of each count of digits.

    `came_by` has the last glyph, or its complement where that is passed over as punctuation.
    """
    for run in range(starts.shape[0]):
        best, steps = totals[run], came_by[run]
        best[starts[run], 0], furthest = 0, starts[run]
        for glyph in range(spans.shape[0]):
            left, right = spans[glyph, 0], spans[glyph, 1]
            if left > furthest:
                break
            if left < starts[run]:
                continue
            for count in range(_MOST_DIGITS):
                so_far = best[left, count] + (inner[left] if count else 0)
                if so_far > 20:
                    continue
                furthest = max(furthest, right)
                if so_far + digit_costs[glyph] < best[right, count + 1]:
                    best[right, count + 1] = so_far + digit_costs[glyph]
                    steps[right, count + 1] = glyph
                # A dash after one character marks a prefix.
                skipped = so_far + skips[glyph] + _SKIP * (4 if count == 1 else 1)
                if count and skipped < best[right, count]:
                    best[right, count], steps[right, count] = skipped, ~glyph
