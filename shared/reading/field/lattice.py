"""The glyphs that a line might be made of: the ink between two seams, and its setting."""

import math

import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Indices, Ints
from postsort.shared.reading.field.lines import LINE_HEIGHT, TEXT_HEIGHT, Line
from postsort.shared.reading.field.seams import find_seams
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.model.features import (
    CENTRE_X,
    CENTRE_Y,
    MASS,
    SLANT,
    SPREAD_X,
    SPREAD_Y,
    ListedInk,
)
from postsort.shared.reading.model.model import CONTEXT_FEATURES

_CONTEXT_WEIGHT = 0.45
_INKED = 70


class Lattice:
    """Every plausible glyph of a line. Describing one is dear, so it is done on demand."""

    def __init__(
        self, line: Line, lowest: float = 0.5, widest: float = 1.9, apart: float = 11.0
    ) -> None:
        """`lowest` and `widest`, in text heights, bound the glyphs that are cut out of a blob.

        Cuts through ink are `apart` by at least so many pixels of it.
        """
        self.line, self.seams = line, find_seams(line.ink, apart)
        self._ink, paths = ListedInk(line.ink), self.seams.paths
        most = len(paths) * (len(paths) - 1) // 2
        spans, boxes = np.empty((most, 2), np.int32), np.empty((most, 4), np.int32)
        starts, ends = np.empty_like(paths), np.empty_like(paths)
        _nearest_ink(line.ink, paths, np.empty((2, line.ink.shape[1] + 1), np.int32), starts, ends)
        limits = lowest * TEXT_HEIGHT, widest * TEXT_HEIGHT
        count = _pair_seams(
            self.seams.before, self.seams.clean, starts, ends, *limits, spans, boxes
        )
        self.spans = spans[:count].copy()
        """(n, 2): the seams to the left and the right, in order of the left."""
        self.boxes = boxes[:count].copy()
        """(n, 4): left, top, right and bottom in the line."""

    @property
    def heights(self) -> Floats:
        """In text heights."""
        return ((self.boxes[:, 3] - self.boxes[:, 1]) / TEXT_HEIGHT).astype(np.float32)

    def describe(self, glyphs: Indices) -> tuple[Floats, Floats]:
        """Features, and context: the size, place and neighbours that features leave out."""
        spans = self.spans.take(glyphs, 0)
        features, moments = self._ink.describe(self.seams.paths, spans)
        context = np.empty((len(spans), CONTEXT_FEATURES), np.float32)
        _set_context(spans, self.boxes.take(glyphs, 0), moments, self.seams.facts, context)
        return features, context


def glyph_heights(context: Floats) -> Floats:
    """In text heights."""
    return context[:, 0] / (2 * _CONTEXT_WEIGHT) + 0.9


def glyph_widths(context: Floats) -> Floats:
    """In text heights, up to 2.5."""
    return context[:, 1] / (1.5 * _CONTEXT_WEIGHT) + 0.8


def cut_depths(context: Floats) -> Floats:
    """The pixels of ink that each glyph's two seams cross."""
    return ((context[:, 11] + context[:, 16]) / _CONTEXT_WEIGHT + 0.4) * 12


def turn_context(context: Floats) -> Floats:
    """The context of the same glyphs in a line that is upside down."""
    turned = context[:, [0, 1, 3, 2, *range(4, 10), *range(15, 20), *range(10, 15)]]
    turned[:, [2, 3, 8, 12, 17]] *= -1
    return turned


@kernel
def _nearest_ink(ink: Grey, paths: Ints, nearest: Ints, starts: Ints, ends: Ints) -> None:
    """In each row, where ink next starts after each seam, and where it last ended before it."""
    width = ink.shape[1]
    for y in range(LINE_HEIGHT):
        row, ahead, behind = ink[y], nearest[0], nearest[1]
        start = ahead[width] = np.uint64(width)
        end = behind[0] = np.uint64(0)
        for x in range(np.uint64(width)):
            after, back = x + np.uint64(1), np.uint64(width - 1) - x
            start = ahead[back] = back if row[back] >= _INKED else start
            end = behind[after] = after if row[x] >= _INKED else end
        for seam in range(paths.shape[0]):
            cut = np.uint32(paths[seam, y])
            starts[seam, y], ends[seam, y] = ahead[cut], behind[cut]


@kernel
def _pair_seams(
    before: Floats,
    clean: Flags,
    starts: Ints,
    ends: Ints,
    lowest: float,
    widest: float,
    spans: Ints,
    boxes: Ints,
) -> int:
    count, zero, far = 0, np.int32(0), np.int32(1 << 20)
    for i in range(clean.shape[0] - 1):
        # A whole blob is always a glyph, however wide, so that there is always a path.
        blob_open = clean[i]
        for j in range(i + 1, clean.shape[0]):
            left, top, right, bottom, crossed_over = far, far, zero, zero, np.float32(0)
            for y in range(LINE_HEIGHT):
                crossed_over += max(before[i, y] - before[j, y], np.float32(0))
                start, end = starts[i, y], ends[j, y]
                left = min(left, start if start < end else far)
                right = max(right, end if start < end else zero)
                top = min(top, np.int32(y) if start < end else far)
                bottom = max(bottom, np.int32(y + 1) if start < end else zero)
            if right == 0:
                left, top, bottom = zero, np.int32(LINE_HEIGHT // 2), np.int32(LINE_HEIGHT // 2)
            if blob_open and clean[j]:
                blob_open = False
            elif right - left > 1.3 * widest and not blob_open:
                break
            elif (
                right - left > widest * (1.3 if clean[i] and clean[j] else 1.0)
                or crossed_over > 8
                or (bottom - top < lowest and not (clean[i] or clean[j]))
            ):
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
        for term in range(CONTEXT_FEATURES):
            out[term] *= _CONTEXT_WEIGHT
