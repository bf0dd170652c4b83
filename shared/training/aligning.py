"""Align a field with its known code, to learn which glyphs are digits and which are not."""

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Indices, Ints
from postsort.shared.reading.classifiers import Classifier, Quadratic
from postsort.shared.reading.features import TURNED
from postsort.shared.reading.fields import Attempt, Scorer, score_glyphs, spell_lines
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.lattice import Lattice, cut_depths, glyph_heights, turn_context
from postsort.shared.reading.lines import draw_line
from postsort.shared.reading.model import FIELD_OUTPUTS, STRAY, UPRIGHT
from postsort.shared.reading.search import Step
from postsort.shared.reading.survey import Look, find_writing
from postsort.shared.training.digits import NEVER_DIGITS_TURNED
from postsort.shared.training.solving import Lessons, Targets

_OTHER_INK = 0.7
"""A glyph with less than this share of ink in common with a digit is not that digit."""
_MISALIGNED = 1.1


def score_by_shape(digits: Classifier, classes: str, features: Floats) -> Scorer:
    """A rule of thumb, until there is a field classifier: shapes count, and small marks stray."""
    costs = np.sort(digits.costs(features[:2000]), axis=1)
    own, other = np.median(costs[:, 0]), np.median(costs[:, 1])

    def score(features: Floats, context: Floats) -> Floats:
        heights, cuts = glyph_heights(context), cut_depths(context)
        shapes = 1 - 2 * (digits.costs(features) - own) / (other - own)
        doubts = 5 * np.maximum(0, 0.65 - heights) + 0.03 * cuts
        scores = np.full((len(shapes), FIELD_OUTPUTS), -3, np.float32)
        scores[:, [int(digit) for digit in classes]] = shapes.clip(-2, 1) - doubts[:, None]
        scores[:, STRAY] = np.minimum(0.9, 3 - 7 * heights) - 0.2 * cuts
        return scores

    return score


def learn_field(
    learner: Quadratic, scorer: Scorer, page: Grey, code: str, look: Look
) -> Lessons | None:
    """What a field, as `scorer` aligns it, can still teach `learner`; None if it does not align.

    An empty code marks a word.
    """
    attempt, path = align_field(scorer, page, code, look)
    if attempt is None or (code and not path):
        return None
    lattice = attempt.lattice
    if code:
        targets = _targets(lattice, path)
    else:
        # A piece of a letter may well be a 1, a 0 or a mark.
        targets = np.zeros((len(lattice.spans), FIELD_OUTPUTS), np.int8)
        whole = attempt.whole_blobs()
        targets[whole[lattice.heights[whole] > 0.6], : STRAY + 1] = -1
    digits = [step for step in path if step.output != STRAY]
    useful = (targets != 0) & (targets * attempt.scores < 1.15)
    useful[[step.glyph for step in digits]] = True
    glyphs = np.flatnonzero(useful.any(axis=1) & attempt.scored)
    features, context = lattice.describe(glyphs)
    targets[[step.glyph for step in digits[::2]], UPRIGHT] = 1
    upright = Lessons(*learner.inputs(features, context), targets[glyphs])

    digits = digits[::2]
    rows = glyphs.searchsorted([step.glyph for step in digits])
    turned = learner.inputs(features[rows][:, TURNED], turn_context(context[rows]))
    turned_targets = np.zeros((len(rows), FIELD_OUTPUTS), np.int8)
    turned_targets[[str(step.output) in NEVER_DIGITS_TURNED for step in digits]] = -1
    turned_targets[:, UPRIGHT] = -1
    return Lessons.join([upright, Lessons(*turned, turned_targets)])


def cut_out_digits(scorer: Scorer, page: Grey, code: str) -> list[Grey]:
    """The ink of each digit of `code`; none if the field does not align."""
    attempt, path = align_field(scorer, page, code, Look())
    inks = []
    for glyph, output in path:
        if attempt and output != STRAY:
            ink, lattice = attempt.lattice.line.ink, attempt.lattice
            left, right = lattice.seams.paths[lattice.spans[glyph], :, None]
            columns = np.arange(ink.shape[1])
            inks.append(ink * ((left <= columns) & (columns < right)))
    return inks


def align_field(
    scorer: Scorer, page: Grey, code: str, look: Look
) -> tuple[Attempt | None, list[Step]]:
    """Read a field, and cut it further where that did not bring out `code`."""
    writing = find_writing(page, look)
    if writing is None or not writing.is_one_line:
        return None, []
    attempt = spell_lines(scorer, [draw_line(writing)], breadth=1)[0]
    path = _align(attempt, code)
    for _ in range(3 if code and code != attempt.best_code else 0):
        cuts = (
            attempt.cuts_within(path, 0.03) if path else attempt.cuts_within(attempt.best_path, -1)
        )
        if score_glyphs(scorer, {attempt: cuts}):
            path = _align(attempt, code)
    plausible = code and all(attempt.costs[step] < _MISALIGNED for step in path)
    return attempt, path if plausible else []


def _align(attempt: Attempt, code: str) -> list[Step]:
    """The cheapest path that spells `code`; empty if there is none."""
    spans, last = attempt.lattice.spans, len(attempt.lattice.seams.paths) - 1
    totals = np.full((last + 1, len(code) + 1), 1e9, np.float32)
    totals[0, 0] = 0
    came_by = np.full((*totals.shape, 2), -1, np.int32)
    digits = np.array([int(digit) for digit in code], np.int32)
    _follow_code(spans, attempt.costs, np.flatnonzero(attempt.scored), digits, totals, came_by)
    path, seam, spelt = [], last, len(code)
    while came_by[seam, spelt, 0] >= 0:
        path.append(step := Step(*came_by[seam, spelt].tolist()))
        seam, spelt = spans[step.glyph, 0], spelt - (step.output != STRAY)
    return path[::-1]


@kernel
def _follow_code(
    spans: Ints, costs: Floats, glyphs: Indices, digits: Ints, totals: Floats, came_by: Ints
) -> None:
    for glyph in glyphs:
        start, end = spans[glyph, 0], spans[glyph, 1]
        for spelt in range(totals.shape[1]):
            for further in range(spelt, min(spelt + 2, totals.shape[1])):
                output = digits[spelt] if further > spelt else STRAY
                total = totals[start, spelt] + costs[glyph, output]
                if total < min(totals[end, further], 1e8):
                    totals[end, further] = total
                    came_by[end, further, 0], came_by[end, further, 1] = glyph, output


def _targets(lattice: Lattice, path: list[Step]) -> Targets:
    """All low for a glyph that is no step of the path; silent where it is nearly one."""
    starts, ends = (lattice.seams.before[seams] for seams in lattice.spans.T)
    masses = (ends - starts).clip(0).sum(axis=1) + 1e-3
    targets = np.full((len(masses), FIELD_OUTPUTS), -1, np.int8)
    targets[:, UPRIGHT] = 0
    stray_ink = np.zeros_like(masses)
    for glyph, output in path:
        common = np.minimum(ends, ends[glyph]) - np.maximum(starts, starts[glyph])
        shared = np.maximum(common, 0).sum(axis=1)
        if output == STRAY:
            stray_ink += shared
            continue
        likeness = shared / (masses + masses[glyph] - shared)
        targets[likeness > _OTHER_INK, output] = 0
        targets[glyph, output] = 1
    targets[stray_ink > 0.7 * masses, STRAY] = 0
    targets[stray_ink > 0.95 * masses, STRAY] = 1
    return targets
