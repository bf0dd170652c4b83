"""Spell out fields: cut each line into glyphs, score them together, and search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.classifiers import Quadratic, target_costs
from postsort.shared.reading.lattice import Glyphs, list_glyphs
from postsort.shared.reading.lines import Line
from postsort.shared.reading.model import STRAY, UPRIGHT
from postsort.shared.reading.seams import Seams, find_seams
from postsort.shared.reading.search import Spellings, Step

_CLEAR_GLYPH = 0.012
"""A blob that costs less than this is one digit, and need not be cut."""


@dataclass(eq=False)
class Attempt:
    """What one look at a field made of it."""

    line: Line
    seams: Seams
    glyphs: Glyphs
    costs: Floats
    """(glyphs, 11): as each digit, and as a stray mark."""
    upright: Floats
    spellings: Spellings

    @cached_property
    def best_path(self) -> list[Step]:
        return self.spellings.path(next(iter(self.spellings.costs)))

    def seams_in_doubt(self) -> Ints:
        """The clean seams, and those that cut the blobs which are no clear digit or mark."""
        usable = np.zeros(len(self.seams.paths), bool)
        usable[self.seams.clean] = True
        for step in self.best_path:
            if self.costs[step] > _CLEAR_GLYPH:
                left, right = self.glyphs.spans[step.glyph]
                usable[left:right] = True
        return np.flatnonzero(usable).astype(np.int32)


def spell_lines(scorer: Quadratic, lines: Sequence[Line], breadth: int) -> list[Attempt]:
    """Read whole blobs first, and cut only those that leave doubt."""
    cuts = [(line, seams := find_seams(line.ink), seams.clean) for line in lines]
    attempts = _attempt(scorer, cuts, breadth)
    again = {
        index: (attempt.line, attempt.seams, usable)
        for index, attempt in enumerate(attempts)
        if len(usable := attempt.seams_in_doubt()) > len(cuts[index][2])
    }
    for index, attempt in zip(again, _attempt(scorer, list(again.values()), breadth), strict=True):
        attempts[index] = attempt
    return attempts


def glyph_costs(scores: Floats) -> Floats:
    return target_costs(scores[:, : STRAY + 1], one_sided=True)


def _attempt(
    scorer: Quadratic, cuts: Sequence[tuple[Line, Seams, Ints]], breadth: int
) -> list[Attempt]:
    if not cuts:
        return []
    listed = [list_glyphs(*cut) for cut in cuts]
    scores = scorer.scores(
        np.concatenate([glyphs.features for glyphs in listed]),
        np.concatenate([glyphs.context for glyphs in listed]),
    )
    costs = glyph_costs(scores)
    attempts, start = [], 0
    for (line, seams, _), glyphs in zip(cuts, listed, strict=True):
        rows = slice(start, start := start + len(glyphs.spans))
        spellings = Spellings(glyphs.spans, costs[rows], breadth)
        attempts.append(Attempt(line, seams, glyphs, costs[rows], scores[rows, UPRIGHT], spellings))
    return attempts
