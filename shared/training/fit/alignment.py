"""Align a field with its known code, to learn which glyphs are digits and which are not."""

from typing import NamedTuple, Self

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Indices, Ints
from postsort.shared.reading.field.attempts import Attempt, Scorer, read_lines, score_glyphs
from postsort.shared.reading.field.lattice import Lattice, cut_depths, glyph_heights, turn_context
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.field.search import Path
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, InkSettings, find_row
from postsort.shared.reading.model.classifiers import Classifier
from postsort.shared.reading.model.features import TURNED
from postsort.shared.reading.model.model import FIELD_OUTPUTS, NUMERAL, STRAY, UPRIGHT
from postsort.shared.training.fit.digits import LIKE_DIGITS, NEVER_DIGITS_TURNED
from postsort.shared.training.fit.least_squares import Targets
from postsort.shared.training.synthesis.pens import trim

_OTHER_INK = 0.7
"""A glyph with less than this share of ink in common with a digit is not that digit."""
_MOST_OF_A_DIGIT = 0.6
_MISALIGNED = 1.1
_NO_PATH = np.empty((0, 2), np.int32)


class GlyphExamples(NamedTuple):
    """Glyphs, and what a `GlyphClassifier` should say of them."""

    features: Floats
    context: Floats
    detector: Targets
    digits: Ints
    """The digit that each glyph is, or nearly is; -1 for none."""

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def score_by_shape(digits: Classifier, classes: str, features: Floats) -> Scorer:
    """A rule of thumb, until there is a field classifier: shapes count, and small marks stray."""
    costs = np.sort(digits.costs(features[:: max(1, len(features) // 2000)]), axis=1)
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


def field_examples(
    scorer: Scorer, page: Grey, code: str, settings: InkSettings
) -> GlyphExamples | None:
    """What a field with this code, or word, can still teach `scorer`; None if it does not align."""
    is_word = not code.isdigit()
    attempt, path = align_field(scorer, page, "" if is_word else code, settings)
    if attempt is None or not (is_word or len(path)):
        return None
    lattice = attempt.lattice
    targets, digits = _targets(lattice, path)
    true_digits = path[path[:, 1] != STRAY, 0]
    targets[true_digits, NUMERAL] = targets[true_digits[::2], UPRIGHT] = 1
    if is_word:
        # A piece of a letter may well be a 1, a 0 or a mark.
        whole = (lattice.heights > 0.6) & lattice.seams.clean[lattice.spans].all(axis=1)
        targets[~whole | any(letter in LIKE_DIGITS for letter in code)] = 0
        misread = attempt.search.best_path
        targets[misread[misread[:, 1] != STRAY, 0], NUMERAL] = -1
    useful = ((targets != 0) & (targets * attempt.scores < 1.15)).any(axis=1)
    useful[np.flatnonzero(digits >= 0)[::4]] = useful[true_digits] = True
    glyphs = np.flatnonzero(useful & attempt.scored)
    upright = GlyphExamples(*lattice.describe(glyphs), targets[glyphs], digits[glyphs])

    rows = glyphs.searchsorted(true_digits[::2])
    turned = np.zeros((len(rows), FIELD_OUTPUTS), np.int8)
    turned[[str(digit) in NEVER_DIGITS_TURNED for digit in upright.digits[rows]]] = -1
    turned[:, UPRIGHT:] = -1, 0
    inputs = upright.features[rows][:, TURNED], turn_context(upright.context[rows])
    return GlyphExamples.join(
        [upright, GlyphExamples(*inputs, turned, np.full(len(rows), -1, np.int32))]
    )


def cut_out_digits(scorer: Scorer, page: Grey, code: str) -> list[Grey]:
    """The ink of each digit of `code`; none if the field does not align."""
    attempt, path = align_field(scorer, page, code, FIRST_SETTINGS)
    inks = []
    for glyph, output in path:
        if attempt and output != STRAY:
            ink, lattice = attempt.lattice.line.ink, attempt.lattice
            left, right = lattice.seams.paths[lattice.spans[glyph], :, None]
            columns = np.arange(ink.shape[1])
            inks.append(np.pad(trim(ink * ((left <= columns) & (columns < right))), 4))
    return inks


def align_field(
    scorer: Scorer, page: Grey, code: str, settings: InkSettings
) -> tuple[Attempt | None, Path]:
    """Read a field, and cut it further where that did not bring out `code`."""
    text_row = find_row(page, settings)
    if text_row is None or not text_row.is_one_line:
        return None, _NO_PATH
    attempt = read_lines(scorer, [draw_line(text_row, settings)], breadth=1)[0]
    path = _align(attempt, code)
    if not code:
        return attempt, _NO_PATH
    for _ in range(0 if code == next(iter(attempt.search.costs)) else 3):
        around = (path, 0.03) if len(path) else (attempt.search.best_path, -1.0)
        if score_glyphs(scorer, {attempt: attempt.cuts_within(*around)}):
            path = _align(attempt, code)
    return attempt, path if (attempt.costs_along(path) < _MISALIGNED).all() else _NO_PATH


def _align(attempt: Attempt, code: str) -> Path:
    """The cheapest path that spells `code`; empty if there is none."""
    spans, last = attempt.lattice.spans, len(attempt.lattice.seams.paths) - 1
    totals = np.full((last + 1, len(code) + 1), 1e9, np.float32)
    totals[0, 0] = 0
    came_by = np.full((*totals.shape, 2), -1, np.int32)
    digits = np.array([int(digit) for digit in code], np.int32)
    _follow_code(spans, attempt.costs, np.flatnonzero(attempt.scored), digits, totals, came_by)
    steps, seam, matched = [], last, len(code)
    while came_by[seam, matched, 0] >= 0:
        glyph, output = came_by[seam, matched].tolist()
        steps.append((glyph, output))
        seam, matched = spans[glyph, 0], matched - (output != STRAY)
    return np.array(steps[::-1], np.int32).reshape(-1, 2)


@kernel
def _follow_code(
    spans: Ints, costs: Floats, glyphs: Indices, digits: Ints, totals: Floats, came_by: Ints
) -> None:
    for glyph in glyphs:
        start, end = spans[glyph, 0], spans[glyph, 1]
        for matched in range(totals.shape[1]):
            for further in range(matched, min(matched + 2, totals.shape[1])):
                output = digits[matched] if further > matched else STRAY
                total = totals[start, matched] + costs[glyph, output]
                if total < min(totals[end, further], 1e8):
                    totals[end, further] = total
                    came_by[end, further, 0], came_by[end, further, 1] = glyph, output


def _targets(lattice: Lattice, path: Path) -> tuple[Targets, Ints]:
    """`detector` and `digits`: all low for a glyph off the path, silent where it is nearly on."""
    starts, ends = (lattice.seams.before[seams] for seams in lattice.spans.T)
    masses = (ends - starts).clip(0).sum(axis=1) + 1e-3
    targets = np.full((len(masses), FIELD_OUTPUTS), -1, np.int8)
    targets[:, UPRIGHT:] = 0
    digits = np.full(len(masses), -1, np.int32)
    stray_ink, held = np.zeros_like(masses), np.zeros(len(masses), int)
    for glyph, output in path:
        common = np.minimum(ends, ends[glyph]) - np.maximum(starts, starts[glyph])
        shared = np.maximum(common, 0).sum(axis=1)
        if output == STRAY:
            stray_ink += shared
            continue
        likeness = shared / (masses + masses[glyph] - shared)
        targets[likeness > _OTHER_INK, output] = 0
        digits[likeness > _OTHER_INK] = output
        targets[glyph, output] = 1
        held += shared > _MOST_OF_A_DIGIT * masses[glyph]
    # A thin 1 adds little ink to its neighbour, but to swallow it is to misread the code.
    pairs = held > 1
    pairs[path[:, 0]] = False
    targets[pairs, :STRAY], digits[pairs] = -1, -1
    targets[stray_ink > 0.7 * masses, STRAY] = 0
    targets[stray_ink > 0.95 * masses, STRAY] = 1
    return targets, digits
