"""Find the cheapest codes that a line's glyphs spell."""

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.model.model import STRAY
from postsort.shared.reading.rules import LONGEST_CODE

_LENGTHS = LONGEST_CODE + 2
_NO_PATH = 1e9
UNSCORED = 4096.0
BEAM = 2.5
"""Codes that cost this much more than the best are of no interest."""

Path = Ints
"""(steps, 2): a glyph, and the digit that it is read as, or STRAY."""


class CodeSearch:
    """The few cheapest different codes of each length, with the path that spells each."""

    best_length: int
    best_path: Path

    def __init__(self, spans: Ints, seams: int, breadth: int) -> None:
        self._spans = spans
        self._totals = np.empty((seams, _LENGTHS, breadth), np.float32)
        self._codes = np.zeros(self._totals.shape, np.int64)
        self._came_from = np.empty((*self._totals.shape, 3), np.int32)
        self._costs: dict[str, float] = {}

    def run(self, costs: Floats) -> None:
        """`costs` (glyphs, 11) prices each glyph as each digit and as a stray mark."""
        self._totals.fill(_NO_PATH)
        self._costs = {}
        arrays = self._totals, self._codes, self._came_from
        self.best_length = _extend_paths(self._spans, costs, *arrays)
        self.best_path = self._trace(self.best_length, 0)

    @property
    def costs(self) -> dict[str, float]:
        """Each code's cost, cheapest first."""
        if not self._costs:
            totals = self._totals[-1]
            near = totals < totals[self.best_length, 0] + BEAM
            columns = totals[near], near.nonzero()[0], self._codes[-1][near]
            found = sorted(zip(*(column.tolist() for column in columns), strict=True))
            self._costs = {str(code).zfill(n) if n else "": total for total, n, code in found}
        return self._costs

    def cost_beyond(self, length: int) -> float:
        """The least that a code of this length can cost, if it is not among those found."""
        return float(self._totals[-1, length, -1])

    def path(self, code: str) -> Path:
        return self._trace(len(code), self._codes[-1, len(code)].tolist().index(int(code or 0)))

    def _trace(self, length: int, rank: int) -> Path:
        steps = np.empty((len(self._totals), 2), np.int32)
        return steps[_trace_back(self._spans, self._came_from, length, rank, steps) :]


@kernel
def _trace_back(spans: Ints, came_from: Ints, length: int, rank: int, steps: Ints) -> int:
    """Fill `steps` from its end; return where the path starts."""
    seam, place = came_from.shape[0] - 1, steps.shape[0]
    while seam > 0:
        place -= 1
        glyph, output = came_from[seam, length, rank, 0], came_from[seam, length, rank, 1]
        steps[place, 0], steps[place, 1] = glyph, output
        rank = came_from[seam, length, rank, 2]
        seam, length = spans[glyph, 0], length - (output != STRAY)
    return int(place)


@kernel
def _extend_paths(
    spans: Ints,
    costs: Floats,
    totals: Floats,
    codes: NDArray[np.int64],
    came_from: Ints,
) -> int:
    """Returns the length of the cheapest code."""
    breadth = totals.shape[2]
    totals[0, 0, 0] = 0
    for glyph in range(spans.shape[0]):
        if costs[glyph, 0] == UNSCORED:
            continue
        start, end = spans[glyph, 0], spans[glyph, 1]
        cheapest = least_cost = _NO_PATH
        for length in range(_LENGTHS):
            cheapest = min(cheapest, totals[start, length, 0])
        for output in range(STRAY):
            least_cost = min(least_cost, costs[glyph, output])
        for length in range(_LENGTHS):
            if totals[start, length, 0] > min(cheapest + BEAM, _NO_PATH / 2):
                continue
            no_digit = length == _LENGTHS - 1 or (
                totals[start, length, 0] + least_cost >= totals[end, length + 1, breadth - 1]
            )
            for output in range(STRAY if no_digit else 0, STRAY + 1):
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
    best = 0
    for length in range(_LENGTHS):
        best = length if totals[-1, length, 0] < totals[-1, best, 0] else best
    return best
