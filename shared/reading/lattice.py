"""The glyphs that a line might be made of: the ink between two seams, and its setting."""

import math
from typing import NamedTuple

import numpy as np

from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.features import (
    CENTRE_X,
    CENTRE_Y,
    MASS,
    SLANT,
    SPREAD_X,
    SPREAD_Y,
    describe_spans,
)
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.lines import LINE_HEIGHT, TEXT_HEIGHT, Line
from postsort.shared.reading.model import CONTEXT_FEATURES
from postsort.shared.reading.seams import Seams

_WIDEST_GLYPH = 1.9 * TEXT_HEIGHT
_CONTEXT_WEIGHT = 0.45


class Glyphs(NamedTuple):
    spans: Ints
    """(n, 2): the seams to the left and the right, in order of the left."""
    features: Floats
    context: Floats
    """(n, CONTEXT_FEATURES): size, place and neighbours, which the features leave out."""
    boxes: Ints
    """(n, 4): left, top, right and bottom in the line."""
    cuts: Floats
    """(n,): the ink that the two seams cross."""

    @property
    def heights(self) -> Floats:
        """In text heights."""
        return ((self.boxes[:, 3] - self.boxes[:, 1]) / TEXT_HEIGHT).astype(np.float32)


def list_glyphs(line: Line, seams: Seams, usable: Ints) -> Glyphs:
    """Every plausible glyph between two of the `usable` seams."""
    most = len(usable) * (len(usable) - 1) // 2
    spans, boxes = np.empty((most, 2), np.int32), np.empty((most, 4), np.int32)

    inked = np.zeros((LINE_HEIGHT, line.ink.shape[1] + 2), bool)
    np.greater(line.ink, 70, out=inked[:, 1:-1])
    starts, ends = np.empty_like(seams.paths), np.empty_like(seams.paths)
    _nearest_ink(inked, seams.paths, usable, starts, ends)
    count = _pair_seams(seams.before, seams.facts, usable, starts, ends, spans, boxes)
    spans, boxes = spans[:count], boxes[:count]
    features, moments = describe_spans(line.ink, seams.paths, spans)
    context = np.empty((count, CONTEXT_FEATURES), np.float32)
    _set_context(spans, boxes, moments, seams.facts, context)
    context *= _CONTEXT_WEIGHT
    return Glyphs(spans, features, context, boxes, seams.facts[spans, 0].sum(axis=1))


def turn_context(context: Floats) -> Floats:
    """The context of the same glyphs in a line that is upside down."""
    turned = context[:, [0, 1, 3, 2, *range(4, 10), *range(15, 20), *range(10, 15)]]
    turned[:, [2, 3, 8, 12, 17]] *= -1
    return turned


@kernel
def _nearest_ink(inked: Ints, paths: Ints, usable: Ints, starts: Ints, ends: Ints) -> None:
    width = inked.shape[1] - 2
    for seam in usable:
        for y in range(LINE_HEIGHT):
            start = end = paths[seam, y]
            while start < width and not inked[y, np.uint32(start + 1)]:
                start += 1
            while end > 0 and not inked[y, np.uint32(end)]:
                end -= 1
            starts[seam, y], ends[seam, y] = start, end


@kernel
def _pair_seams(
    before: Floats, facts: Floats, usable: Ints, starts: Ints, ends: Ints, spans: Ints, boxes: Ints
) -> int:
    count = 0
    for first in range(usable.shape[0] - 1):
        for second in range(first + 1, usable.shape[0]):
            i, j = usable[first], usable[second]
            left, top, right, bottom, mass, crossed_over = 1 << 20, LINE_HEIGHT, 0, 0, 0.0, 0.0
            for y in range(LINE_HEIGHT):
                ink = before[j, y] - before[i, y]
                mass += max(ink, 0.0)
                crossed_over += max(-ink, 0.0)
                if starts[i, y] < ends[j, y]:
                    left, right = min(left, starts[i, y]), max(right, ends[j, y])
                    top, bottom = min(top, y), y + 1
            if right == 0:
                left, right, top, bottom = starts[i, 0], starts[i, 0], top // 2, top // 2
            # Neighbouring seams always make a glyph, so that there is always a path.
            if second > first + 1:
                if right - left > 1.3 * _WIDEST_GLYPH:
                    break
                whole = facts[i, 0] + facts[j, 0] < 1
                if right - left > _WIDEST_GLYPH * (1.3 if whole else 1.0) or crossed_over > 6:
                    continue
            spans[count, 0], spans[count, 1] = i, j
            boxes[count, 0], boxes[count, 1] = left, top
            boxes[count, 2], boxes[count, 3] = right, bottom
            count += 1
    return count


@kernel
def _set_context(spans: Ints, boxes: Ints, moments: Floats, facts: Floats, context: Floats) -> None:
    for glyph in range(spans.shape[0]):
        left, top, right, bottom = (
            boxes[glyph, 0],
            boxes[glyph, 1],
            boxes[glyph, 2],
            boxes[glyph, 3],
        )
        shape, out = moments[glyph], context[glyph]
        out[0] = 2 * ((bottom - top) / TEXT_HEIGHT - 0.9)
        out[1] = 1.5 * (min((right - left) / TEXT_HEIGHT, 2.5) - 0.8)
        out[2] = 2 * ((top - LINE_HEIGHT / 2) / TEXT_HEIGHT + 0.45)
        out[3] = 2 * ((bottom - LINE_HEIGHT / 2) / TEXT_HEIGHT - 0.45)
        out[4] = 0.5 * (math.sqrt(shape[MASS] / TEXT_HEIGHT) - 2.7)
        out[5] = 5 * (min(shape[SPREAD_X] / TEXT_HEIGHT, 0.7) - 0.2)
        out[6] = 6 * (shape[SPREAD_Y] / TEXT_HEIGHT - 0.25)
        out[7] = shape[SLANT]
        out[8] = 2 * (shape[CENTRE_Y] - LINE_HEIGHT / 2) / TEXT_HEIGHT
        out[9] = 2 * min(1.0, abs(shape[CENTRE_X] - (left + right) / 2) / TEXT_HEIGHT)
        for side in range(2):
            seam = spans[glyph, side]
            crossed = facts[seam, 0]
            out[10 + 5 * side] = 0.6 * min(crossed, 1.0) - 0.3
            out[11 + 5 * side] = min(crossed, 20.0) / 12 - 0.2
            out[12 + 5 * side] = 2 * facts[seam, 1] / TEXT_HEIGHT
            out[13 + 5 * side] = math.sqrt(min(facts[seam, 2] / TEXT_HEIGHT, 0.5)) - 0.3
            out[14 + 5 * side] = 0.4 if seam == side * (facts.shape[0] - 1) else 0.0
