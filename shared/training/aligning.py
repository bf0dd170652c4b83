"""Align a field with its known code, to learn which glyphs are digits and which are not."""

from collections.abc import Callable

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.classifiers import Classifier, Quadratic
from postsort.shared.reading.features import TURNED
from postsort.shared.reading.fields import glyph_costs
from postsort.shared.reading.lattice import Glyphs, list_glyphs, turn_context
from postsort.shared.reading.lines import Line, draw_line
from postsort.shared.reading.model import FIELD_OUTPUTS, STRAY, UPRIGHT
from postsort.shared.reading.seams import Seams, find_seams
from postsort.shared.reading.search import Step
from postsort.shared.reading.survey import Look, find_writing
from postsort.shared.training.digits import NEVER_DIGITS_TURNED
from postsort.shared.training.solving import Lessons, Targets

Pricing = Callable[[Glyphs], Floats]
"""Costs (glyphs, 11), as each digit and as a stray mark."""

_SAME_INK, _OTHER_INK = 0.92, 0.78
"""Shares of ink in common, from which a glyph is a digit's double and below which it is not."""
_MISALIGNED = 1.1


def price_by_shape(digits: Classifier, classes: str) -> Pricing:
    """A first pricing, before there is a field classifier: small marks are stray."""

    def price(glyphs: Glyphs) -> Floats:
        shapes = digits.costs(glyphs.features)
        costs = np.full((len(shapes), STRAY + 1), 9, np.float32)
        costs[:, [int(digit) for digit in classes]] = shapes / np.median(shapes) / 1.5
        costs[:, :STRAY] += 3 * np.maximum(0, 0.6 - glyphs.heights)[:, None]
        costs[:, STRAY] = 0.05 + 3 * np.maximum(0, glyphs.heights - 0.33) + 0.05 * glyphs.cuts
        costs[:, :STRAY] += 0.01 * glyphs.cuts[:, None]
        return costs

    return price


def learn_field(
    scorer: Quadratic, page: Grey, code: str, look: Look, price: Pricing | None = None
) -> Lessons | None:
    """What a field teaches `scorer`; None if it does not align. An empty code marks a word.

    The field is aligned by `price`, or else by `scorer` itself, and then only the glyphs that
    `scorer` is unsure of are returned.
    """
    if not (cut := _cut(page, look)):
        return None
    _, seams, glyphs = cut
    linear, terms = scorer.inputs(glyphs.features, glyphs.context)
    scores = scorer.scores_of(linear, terms)
    if code:
        costs = price(glyphs) if price else glyph_costs(scores)
        if not (path := align(glyphs.spans, costs, code)):
            return None
        targets = _targets(glyphs, seams, path)
    else:
        path, targets = [], np.zeros((len(linear), FIELD_OUTPUTS), np.int8)
        # A piece of a letter may well be a 1, a 0 or a mark.
        targets[(glyphs.heights > 0.6) & (glyphs.cuts < 1), : STRAY + 1] = -1

    digits = [step for step in path if step.output != STRAY]
    rows = [step.glyph for step in digits]
    turned = scorer.inputs(glyphs.features[rows][:, TURNED], turn_context(glyphs.context[rows]))
    turned_targets = np.zeros((len(rows), FIELD_OUTPUTS), np.int8)
    turned_targets[[str(step.output) in NEVER_DIGITS_TURNED for step in digits]] = -1
    turned_targets[:, UPRIGHT] = -1
    useful = ((targets != 0) & (targets * scores < 1.15)).any(axis=1)
    useful[rows] = True
    upright = Lessons(linear[useful], terms[useful], targets[useful])
    return Lessons.join([upright, Lessons(*turned, turned_targets)])


def cut_out_digits(scorer: Quadratic, page: Grey, code: str) -> list[Grey]:
    """The ink of each digit of `code`; none if the field does not align."""
    if not (cut := _cut(page, Look())):
        return []
    line, seams, glyphs = cut
    costs = glyph_costs(scorer.scores(glyphs.features, glyphs.context))
    columns = np.arange(line.ink.shape[1])
    inks = []
    for glyph, output in align(glyphs.spans, costs, code):
        if output != STRAY:
            left, right = seams.paths[glyphs.spans[glyph], :, None]
            inks.append(line.ink * ((left <= columns) & (columns < right)))
    return inks


def align(spans: Ints, costs: Floats, code: str) -> list[Step]:
    """The cheapest path that spells `code`; empty if none does so plausibly."""
    digits = [int(digit) for digit in code]
    last = int(spans[-1, 1])
    totals = [[np.inf] * (len(code) + 1) for _ in range(last + 1)]
    totals[0][0] = 0.0
    came_by: dict[tuple[int, int], Step] = {}
    for glyph, ((start, end), prices) in enumerate(
        zip(spans.tolist(), costs.tolist(), strict=True)
    ):
        for spelt, total in enumerate(totals[start]):
            if total + prices[STRAY] < totals[end][spelt]:
                totals[end][spelt] = total + prices[STRAY]
                came_by[end, spelt] = Step(glyph, STRAY)
            if spelt < len(code) and total + prices[digits[spelt]] < totals[end][spelt + 1]:
                totals[end][spelt + 1] = total + prices[digits[spelt]]
                came_by[end, spelt + 1] = Step(glyph, digits[spelt])
    path, seam, spelt = [], last, len(code)
    while step := came_by.get((seam, spelt)):
        path.append(step)
        seam, spelt = spans[step.glyph, 0], spelt - (step.output != STRAY)
    return path[::-1] if all(costs[step] < _MISALIGNED for step in path) else []


def _cut(page: Grey, look: Look) -> tuple[Line, Seams, Glyphs] | None:
    writing = find_writing(page, look)
    if writing is None or writing.crowded:
        return None
    line = draw_line(writing)
    seams = find_seams(line.ink)
    return line, seams, list_glyphs(line, seams, np.arange(len(seams.paths), dtype=np.int32))


def _targets(glyphs: Glyphs, seams: Seams, path: list[Step]) -> Targets:
    """All low for a glyph that is no step of the path; silent where it is nearly one."""
    starts, ends = seams.before[glyphs.spans[:, 0]], seams.before[glyphs.spans[:, 1]]
    masses = (ends - starts).clip(0).sum(axis=1) + 1e-3
    targets = np.full((len(masses), FIELD_OUTPUTS), -1, np.int8)
    targets[:, UPRIGHT] = 0
    stray_ink = np.zeros_like(masses)
    for glyph, output in path:
        shared = (
            (np.minimum(ends, ends[glyph]) - np.maximum(starts, starts[glyph])).clip(0).sum(axis=1)
        )
        if output == STRAY:
            stray_ink += shared
            continue
        likeness = shared / (masses + masses[glyph] - shared)
        targets[likeness > _OTHER_INK, output] = 0
        targets[likeness > _SAME_INK, output] = 1
        targets[glyph, UPRIGHT] = 1
    targets[stray_ink > 0.7 * masses, STRAY] = 0
    targets[stray_ink > 0.95 * masses, STRAY] = 1
    return targets
