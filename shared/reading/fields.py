"""Spell out fields: score whole blobs first, and cut only those that leave doubt."""

from collections.abc import Callable, Sequence

import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Indices
from postsort.shared.reading.classifiers import target_costs
from postsort.shared.reading.lattice import Lattice
from postsort.shared.reading.lines import TEXT_HEIGHT, Line
from postsort.shared.reading.model import FIELD_OUTPUTS, STRAY
from postsort.shared.reading.search import Spellings, Step

Scorer = Callable[[Floats, Floats], Floats]
"""Takes the features and context of glyphs to their scores (n, FIELD_OUTPUTS)."""

UNSCORED = 999.0
_DOUBTS = (0.012, 0.05, 0.08)
"""For each round of cutting, the cost from which a glyph of the best path is in doubt."""
_PROMISING = 0.3
_PROMISING_CUTS = 3


class Attempt:
    """What one look at a field makes of it."""

    spellings: Spellings
    best_code: str
    best_path: list[Step]

    def __init__(self, line: Line, breadth: int) -> None:
        self.lattice, self._breadth = Lattice(line), breadth
        self.costs = np.full((len(self.lattice.spans), STRAY + 1), UNSCORED, np.float32)
        """(glyphs, 11): as each digit, and as a stray mark."""
        self.scores = np.zeros((len(self.costs), FIELD_OUTPUTS), np.float32)
        self._clean = self.lattice.seams.clean
        self._starts, self._ends = self._clean.copy(), self._clean.copy()
        """The seams at which a digit is likely to start, and to end."""

    @property
    def scored(self) -> Flags:
        return self.costs[:, 0] < UNSCORED

    def whole_blobs(self) -> Indices:
        return np.flatnonzero(self._clean[self.lattice.spans].all(axis=1))

    def cuts_within(self, path: list[Step], doubt: float) -> Indices:
        """The glyphs to score next, around the steps of `path` that cost more than `doubt`."""
        doubted = [step.glyph for step in path if self.costs[step] > doubt]
        if not doubted:
            return np.empty(0, np.intp)
        spans, clean = self.lattice.spans, self._clean
        blob = clean.cumsum()
        open_seams = clean.copy()
        for left, right in spans[doubted].tolist():
            open_seams |= (blob >= blob[left]) & (blob <= blob[right - 1])
        # Where one digit plausibly ends, the next may start.
        cheapest = self.costs.min(axis=1)
        plausible = np.flatnonzero(cheapest < _PROMISING)
        plausible = spans[plausible[cheapest[plausible].argsort(kind="stable")]]
        for likely, seams in (self._starts, plausible[:, 1]), (self._ends, plausible[:, 0]):
            fresh = dict.fromkeys(seams[open_seams[seams] & ~likely[seams]].tolist())
            likely[list(fresh)[:_PROMISING_CUTS]] = True
        left, right = spans.T
        wanted = (self._starts[left] | self._ends[right]) & open_seams[left] & open_seams[right]
        return np.flatnonzero(wanted & (cheapest == UNSCORED))

    def learn(self, glyphs: Indices, costs: Floats, scores: Floats) -> None:
        # Or one wide blob that is no digit would cost less than the poor digits that make it up.
        left, _, right, _ = self.lattice.boxes[glyphs].T
        breadths = np.maximum(1, (right - left) / TEXT_HEIGHT)
        self.costs[glyphs], self.scores[glyphs] = costs * breadths[:, None], scores
        scored = np.flatnonzero(self.scored)
        self.spellings = Spellings(self.lattice.spans, self.costs, scored, self._breadth)
        self.best_code = next(iter(self.spellings.costs))
        self.best_path = self.spellings.path(self.best_code)


def spell_lines(scorer: Scorer, lines: Sequence[Line], breadth: int) -> list[Attempt]:
    attempts = [Attempt(line, breadth) for line in lines]
    score_glyphs(scorer, {attempt: attempt.whole_blobs() for attempt in attempts})
    unsettled = attempts
    for doubt in _DOUBTS:
        cuts = {attempt: attempt.cuts_within(attempt.best_path, doubt) for attempt in unsettled}
        unsettled = score_glyphs(scorer, cuts)
    return attempts


def score_glyphs(scorer: Scorer, wanted: dict[Attempt, Indices]) -> list[Attempt]:
    """Score the glyphs of many attempts as one array; return the attempts that had any."""
    wanted = {attempt: glyphs for attempt, glyphs in wanted.items() if len(glyphs)}
    if wanted:
        described = [attempt.lattice.describe(glyphs) for attempt, glyphs in wanted.items()]
        scores = scorer(*map(np.concatenate, zip(*described, strict=True)))
        costs, start = target_costs(scores[:, : STRAY + 1], one_sided=True), 0
        for attempt, glyphs in wanted.items():
            rows = slice(start, start := start + len(glyphs))
            attempt.learn(glyphs, costs[rows], scores[rows])
    return list(wanted)
