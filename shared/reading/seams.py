"""Cut a line from top to bottom, along paths that bend around the ink where they can."""

from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Ints
from postsort.shared.reading.ink import rectangle
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.lines import LINE_HEIGHT, TEXT_HEIGHT

_BEND = np.float32(0.14)
"""The cost of a step sideways, where crossing a pixel of ink costs 1."""
_ANCHOR_ROWS = (LINE_HEIGHT // 2 + TEXT_HEIGHT * np.array([0, -0.3, 0.3])).astype(np.int32)
_ROWS_OR_STRAIGHT = np.append(_ANCHOR_ROWS, -1)
_CLEAN = 0.35


class Seams(NamedTuple):
    """In order of the ink to their left; the first has none and the last has all."""

    paths: Ints
    """(n, LINE_HEIGHT): in each row, the first column to the right of the seam."""
    before: Floats
    """(n, LINE_HEIGHT): the ink to the left, in each row."""
    facts: Floats
    """(n, 3): the ink crossed, how far below the middle, and the width of the gap."""

    @property
    def clean(self) -> Flags:
        """Which seams cross no ink."""
        return self.facts[:, 0] < _CLEAN


def find_seams(ink: Grey) -> Seams:
    height, width = ink.shape
    toll = ink * np.float32(1 / 255)
    totals = cv2.integral(ink)
    running = np.multiply(totals[1:] - totals[:-1], 1 / 255, dtype=np.float32)
    down, up = np.empty_like(toll), np.empty_like(toll)
    _cheapest_paths(toll, 0, 1, down)
    _cheapest_paths(toll, height - 1, -1, up)

    # Seams run through the cheapest places of a few rows. Where digits overlap, the right cut
    # is not cheap, so others are forced through the ink, and some go straight down.
    through = np.empty((len(_ANCHOR_ROWS) + 1, width), np.float32)
    through[:-1] = down[_ANCHOR_ROWS] + up[_ANCHOR_ROWS] - toll[_ANCHOR_ROWS]
    through[-1] = (totals[-1, 1:] - totals[-1, :-1]) / 255 + 0.5
    chosen = through <= cv2.erode(through, rectangle(5, 1))
    chosen[:, 1:] &= through[:, 1:] != through[:, :-1]
    chosen[0, ::4] = chosen[-1, 2::4] = True
    rows, columns = chosen.nonzero()
    order = through[rows, columns].argsort(kind="stable")
    anchors = np.array([_ROWS_OR_STRAIGHT[rows[order]], columns[order]]).T.copy()

    paths = np.empty((len(anchors) + 2, height), np.int32)
    paths[0], paths[1] = 0, width
    before = np.empty(paths.shape, np.float32)
    before[0], before[1] = 0, running[:, -1]
    facts = np.zeros((len(paths), 3), np.float32)
    facts[:2, 2] = TEXT_HEIGHT
    count = _trace_distinct(toll, running, down, up, anchors, paths, before, facts)
    order = before[:count].sum(axis=1).argsort(kind="stable")
    return Seams(paths[order], before[order], facts[order])


@kernel
def _cheapest_paths(toll: Floats, first_row: int, step: int, totals: Floats) -> None:
    """The cost of the cheapest path from `first_row` to each pixel."""
    height, width = toll.shape
    for x in range(width):
        totals[first_row, x] = toll[first_row, x]
    for distance in range(1, height):
        y = first_row + distance * step
        row, last, tolls = totals[y], totals[y - step], toll[y]
        row[0], row[width - 1] = last[0] + tolls[0], last[width - 1] + tolls[width - 1]
        for x in range(width - 2):
            # A diagonal step pays for the corner it cuts, or it would slip through thin strokes.
            left = last[x] + np.float32(0.4) * tolls[x]
            right = last[x + 2] + np.float32(0.4) * tolls[x + 2]
            row[x + 1] = tolls[x + 1] + min(last[x + 1], min(left, right) + _BEND)


@kernel
def _trace_distinct(
    toll: Floats,
    running: Floats,
    down: Floats,
    up: Floats,
    anchors: Ints,
    paths: Ints,
    before: Floats,
    facts: Floats,
) -> int:
    """Trace each anchor's seam, and keep it if it parts the ink unlike the seams kept so far."""
    height, width = toll.shape
    count = 2
    for anchor in range(anchors.shape[0]):
        path, row = paths[count], anchors[anchor, 0]
        for y in range(height):
            path[y] = anchors[anchor, 1]
        for step in range(-1, 2 if row >= 0 else -1, 2):
            totals, y = down if step < 0 else up, row
            while 0 <= y + step < height:
                x = best = path[y]
                cheapest = totals[y + step, x]
                for side in range(max(0, x - 1), min(width, x + 2)):
                    cost = totals[y + step, side] + np.float32(0.4) * toll[y, side] + _BEND
                    if cost < cheapest:
                        cheapest, best = cost, side
                y += step
                path[y] = best
        crossed = depth = 0.0
        for y in range(height):
            before[count, y] = running[y, path[y]]
            crossed += toll[y, path[y]]
            depth += toll[y, path[y]] * (y - height / 2)
        least_change = 4.0 if crossed < _CLEAN else 11.0 + 0.5 * crossed
        distinct = True
        for other in range(count):
            change = np.float32(0)
            for y in range(height):
                change += abs(before[count, y] - before[other, y])
            if change <= least_change:
                distinct = False
        if distinct:
            gap = TEXT_HEIGHT if crossed < 1 else 0
            for y in range(height):
                left = right = 0
                while left < gap and left < path[y] and toll[y, path[y] - left - 1] < 0.3:
                    left += 1
                while right < gap and path[y] + right < width and toll[y, path[y] + right] < 0.3:
                    right += 1
                if left < path[y] and path[y] + right < width:
                    gap = min(gap, left + right)
            facts[count, 0], facts[count, 1], facts[count, 2] = crossed, depth / (crossed + 1), gap
            count += 1
    return count
