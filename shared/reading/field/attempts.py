"""Read lines: score whole blobs first, and cut only those that leave doubt."""

from collections.abc import Callable, Sequence

import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Indices, Ints
from postsort.shared.reading.field.lattice import Lattice, glyph_widths
from postsort.shared.reading.field.lines import Line
from postsort.shared.reading.field.search import UNSCORED, CodeSearch, Path
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.model.classifiers import target_costs
from postsort.shared.reading.model.model import FIELD_OUTPUTS, STRAY

Scorer = Callable[[Floats, Floats], Floats]
"""Takes the features and context of glyphs to their scores (n, FIELD_OUTPUTS)."""

_DOUBTS = (0.012, 0.05, 0.08)
"""For each round of cutting, the cost from which a glyph of the best path is in doubt."""
_PROMISING = 0.3
_PROMISING_CUTS = 3
_GLYPHS_AT_ONCE = 1000


class Attempt:
    """What is made of a field with one choice of ink settings."""

    def __init__(self, line: Line, breadth: int) -> None:
        self.lattice = Lattice(line)
        glyphs = len(self.lattice.spans)
        self.costs = np.full((glyphs, STRAY + 1), UNSCORED, np.float32)
        """As each digit, and as a stray mark."""
        self.scores = np.zeros((glyphs, FIELD_OUTPUTS), np.float32)
        self._clean = self.lattice.seams.clean
        self._likely = np.array([self._clean, self._clean])
        """The seams at which a digit is likely to start, and to end."""
        self.search = CodeSearch(self.lattice.spans, len(self._clean), breadth)

    @property
    def scored(self) -> Flags:
        return self.costs[:, 0] < UNSCORED

    def costs_along(self, path: Path) -> Floats:
        return self.costs[path[:, 0], path[:, 1]]

    def mean_scores(self, glyphs: list[int]) -> list[float]:
        return [total / len(glyphs) for total in self.scores.take(glyphs, 0).sum(axis=0).tolist()]

    def whole_blobs(self) -> Indices:
        clean = self._clean.take(self.lattice.spans)
        return (clean[:, 0] & clean[:, 1]).nonzero()[0]

    def cuts_within(self, path: Path, doubt: float) -> Indices:
        """The glyphs to score next, around the steps of `path` that cost more than `doubt`."""
        spans, wanted = self.lattice.spans, np.empty(len(self.costs), np.intp)
        work = np.empty(len(self._clean), np.float32), self._clean.copy()
        return wanted[: _choose_cuts(spans, self.costs, path, doubt, self._likely, *work, wanted)]

    def learn(self, glyphs: Indices, costs: Floats, scores: Floats) -> None:
        self.costs[glyphs], self.scores[glyphs] = costs, scores
        self.search.run(self.costs)


def read_lines(scorer: Scorer, lines: Sequence[Line], breadth: int) -> list[Attempt]:
    attempts = [Attempt(line, breadth) for line in lines]
    unsettled = score_glyphs(scorer, {attempt: attempt.whole_blobs() for attempt in attempts})
    for doubt in _DOUBTS:
        cuts = {one: one.cuts_within(one.search.best_path, doubt) for one in unsettled}
        unsettled = score_glyphs(scorer, cuts)
    return attempts


def score_glyphs(scorer: Scorer, wanted: dict[Attempt, Indices]) -> list[Attempt]:
    """Score the glyphs of many attempts together; return the attempts that had any."""
    wanted = {attempt: glyphs for attempt, glyphs in wanted.items() if len(glyphs)}
    together: dict[Attempt, Indices] = {}
    count = 0
    for attempt, glyphs in wanted.items():
        together[attempt] = glyphs
        if (count := count + len(glyphs)) >= _GLYPHS_AT_ONCE:
            _score_as_one_array(scorer, together)
            together, count = {}, 0
    if together:
        _score_as_one_array(scorer, together)
    return list(wanted)


def _score_as_one_array(scorer: Scorer, wanted: dict[Attempt, Indices]) -> None:
    described = [attempt.lattice.describe(glyphs) for attempt, glyphs in wanted.items()]
    features, context = map(np.concatenate, zip(*described, strict=True))
    scores, start = scorer(features, context), 0
    costs = target_costs(scores[:, : STRAY + 1], one_sided=True)
    # Or one wide blob that is no digit would cost less than the poor digits that make it up.
    costs *= np.maximum(1, glyph_widths(context))[:, None]
    for attempt, glyphs in wanted.items():
        rows = slice(start, start := start + len(glyphs))
        attempt.learn(glyphs, costs[rows], scores[rows])


@kernel
def _choose_cuts(
    spans: Ints,
    costs: Floats,
    path: Path,
    doubt: float,
    likely: Flags,
    promise: Floats,
    usable: Flags,
    wanted: Indices,
) -> int:
    """`usable` comes as the clean seams, and gains those in the blobs that are in doubt."""
    doubted = False
    for step in range(path.shape[0]):
        if costs[path[step, 0], path[step, 1]] > doubt:
            doubted = True
            left, right = spans[path[step, 0], 0], spans[path[step, 0], 1]
            while not usable[left]:
                left -= 1
            while not usable[right]:
                right += 1
            for seam in range(left, right):
                usable[seam] = True
    if not doubted:
        return 0

    # Where one digit plausibly ends, the next may start; and the other way round.
    for side in range(2):
        for seam in range(promise.shape[0]):
            promise[seam] = _PROMISING
        for glyph in range(spans.shape[0]):
            seam = spans[glyph, 1 - side]
            if usable[seam] and not likely[side, seam]:
                for output in range(STRAY + 1):
                    promise[seam] = min(promise[seam], costs[glyph, output])
        for _ in range(_PROMISING_CUTS):
            best = 0
            for seam in range(promise.shape[0]):
                best = seam if promise[seam] < promise[best] else best
            likely[side, best], promise[best] = True, _PROMISING

    count = 0
    for glyph in range(spans.shape[0]):
        left, right = spans[glyph, 0], spans[glyph, 1]
        anchored = likely[0, left] or likely[1, right]
        if anchored and usable[left] and usable[right] and costs[glyph, 0] == UNSCORED:
            wanted[count] = glyph
            count += 1
    return count
