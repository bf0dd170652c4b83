"""Find the cheapest codes that a line's glyphs spell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Indices, Ints
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.model import STRAY
from postsort.shared.reading.rules import LONGEST_CODE

_LENGTHS = LONGEST_CODE + 2
_NO_PATH = 1e9
BEAM = 2.5
"""Codes that cost this much more than the best are of no interest."""


class Step(NamedTuple):
    glyph: int
    output: int
    """A digit, or STRAY."""


class Spellings:
    """The few cheapest different codes of each length, with the path that spells each."""

    def __init__(self, spans: Ints, costs: Floats, glyphs: Indices, breadth: int) -> None:
        """`costs` (n, 11) prices each of `glyphs` as each digit and as a stray mark."""
        self._spans = spans
        shape = int(spans[:, 1].max()) + 1, _LENGTHS, breadth
        totals = np.full(shape, _NO_PATH, np.float32)
        codes = np.zeros(shape, np.int64)
        self._came_from = np.empty((*shape, 3), np.int32)
        totals[0, 0, 0] = 0
        _extend_paths(spans, costs, glyphs, totals, codes, self._came_from)
        lengths, ranks = np.nonzero(totals[-1] < totals[-1].min() + BEAM)
        ends = zip(lengths.tolist(), ranks.tolist(), strict=True)
        found = zip(totals[-1, lengths, ranks].tolist(), codes[-1, lengths, ranks].tolist(), ends)
        self.costs: dict[str, float] = {}
        """Cheapest first."""
        self._ends: dict[str, tuple[int, int]] = {}
        for total, number, (length, rank) in sorted(found):
            code = str(number).zfill(length) if length else ""
            self.costs[code], self._ends[code] = total, (length, rank)

    def path(self, code: str) -> list[Step]:
        seam, (length, rank) = len(self._came_from) - 1, self._ends[code]
        steps = []
        while seam:
            glyph, output, rank = self._came_from[seam, length, rank].tolist()
            steps.append(Step(glyph, output))
            seam, length = self._spans[glyph, 0], length - (output != STRAY)
        return steps[::-1]


@kernel
def _extend_paths(
    spans: Ints,
    costs: Floats,
    glyphs: Indices,
    totals: Floats,
    codes: NDArray[np.int64],
    came_from: Ints,
) -> None:
    breadth = totals.shape[2]
    for glyph in glyphs:
        start, end = spans[glyph, 0], spans[glyph, 1]
        cheapest = _NO_PATH
        for length in range(_LENGTHS):
            cheapest = min(cheapest, totals[start, length, 0])
        for length in range(_LENGTHS):
            if totals[start, length, 0] > min(cheapest + BEAM, _NO_PATH / 2):
                continue
            for output in range(STRAY if length == _LENGTHS - 1 else 0, STRAY + 1):
                longer = length + (output != STRAY)
                for rank in range(breadth):
                    total = totals[start, length, rank] + costs[glyph, output]
                    if total >= min(totals[end, longer, breadth - 1], _NO_PATH / 2):
                        break
                    code = codes[start, length, rank]
                    if output != STRAY:
                        code = code * 10 + output
                    # The new path replaces a dearer one to the same code, or else the dearest.
                    slot = 0
                    while slot < breadth - 1 and codes[end, longer, slot] != code:
                        slot += 1
                    if totals[end, longer, slot] <= total:
                        continue
                    while slot > 0 and totals[end, longer, slot - 1] > total:
                        totals[end, longer, slot] = totals[end, longer, slot - 1]
                        codes[end, longer, slot] = codes[end, longer, slot - 1]
                        for part in range(3):
                            came_from[end, longer, slot, part] = came_from[
                                end, longer, slot - 1, part
                            ]
                        slot -= 1
                    totals[end, longer, slot], codes[end, longer, slot] = total, code
                    came_from[end, longer, slot, 0] = glyph
                    came_from[end, longer, slot, 1] = output
                    came_from[end, longer, slot, 2] = rank
