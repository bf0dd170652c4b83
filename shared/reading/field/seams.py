"""Cut a line from top to bottom, along paths that bend around the ink where they can."""

from typing import NamedTuple

import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Ints
from postsort.shared.reading.field.lines import LINE_HEIGHT, TEXT_HEIGHT
from postsort.shared.reading.kernels import kernel

_BEND = np.float32(0.14)
"""The cost of a step sideways, where crossing a pixel of ink costs 1."""
_ANCHOR_ROWS = (LINE_HEIGHT // 2 + TEXT_HEIGHT * np.array([0, -0.3, 0.3])).astype(np.int32)
_PADDED_HEIGHT = 64
_CLEAN = 0.35


class Seams(NamedTuple):
    """In order of the ink to their left; the first has none and the last has all."""

    paths: Ints
    """(n, LINE_HEIGHT): in each row, the first column to the right of the seam."""
    before: Floats
    """(n, rows): the ink to the left, in each row; blank rows make up whole vectors."""
    facts: Floats
    """(n, 3): the ink crossed, how far below the middle, and the width of the gap."""

    @property
    def clean(self) -> Flags:
        """Which seams cross no ink."""
        return self.facts[:, 0] < _CLEAN


def find_seams(ink: Grey, apart: float) -> Seams:
    """Seams that cross ink are at least `apart` pixels of ink from any other."""
    height, width = ink.shape
    toll = ink.astype(np.float32)
    toll *= np.float32(1 / 255)
    totals, turns = np.empty((2, height, width), np.float32), np.empty((2, height, width), np.int32)
    through = np.empty((len(_ANCHOR_ROWS) + 1, width), np.float32)
    _cheapest_paths(toll, totals, turns)
    places, prices = np.empty(through.size, np.int32), np.empty(through.size, np.float32)
    count = _choose_anchors(toll, totals, through, places, prices)
    anchors = places[prices[:count].argsort(kind="stable")]

    running = np.empty((height, width + 1), np.float32)
    paths = np.empty((count + 2, height), np.int32)
    before = np.zeros((len(paths), _PADDED_HEIGHT), np.float32)
    facts, masses = np.zeros((len(paths), 3), np.float32), np.empty(len(paths), np.float32)
    _trace(turns, anchors, paths)
    count = _keep_distinct(toll, apart, running, paths, before, masses, facts)
    order = masses[:count].argsort(kind="stable")
    return Seams(paths.take(order, 0), before.take(order, 0), facts.take(order, 0))


@kernel
def _cheapest_paths(toll: Floats, totals: Floats, turns: Ints) -> None:
    """From each pixel to the top and to the foot: the least cost, and the first step sideways."""
    height, width = toll.shape
    for way in range(2):
        first, step = way * (height - 1), 1 - 2 * way
        for x in range(width):
            totals[way, first, x] = toll[first, x]
        for distance in range(1, height):
            y = first + distance * step
            _next_row(totals[way, y - step], toll[y], totals[way, y], turns[way, y])


@kernel
def _next_row(last: Floats, tolls: Floats, row: Floats, turn: Ints) -> None:
    end = row.shape[0] - 1
    row[0], row[end], turn[0], turn[end] = last[0] + tolls[0], last[end] + tolls[end], 0, 0
    for x in range(end - 1):
        # A diagonal step pays for the corner it cuts, or it would slip through thin strokes.
        left = last[x] + np.float32(0.4) * tolls[x] + _BEND
        right = last[x + 2] + np.float32(0.4) * tolls[x + 2] + _BEND
        row[x + 1] = tolls[x + 1] + min(last[x + 1], min(left, right))
        turn[x + 1] = (-1 if left <= right else 1) if min(left, right) < last[x + 1] else 0


@kernel
def _choose_anchors(
    toll: Floats, totals: Floats, through: Floats, places: Ints, prices: Floats
) -> int:
    """Seams run through the cheapest places of a few rows. Where digits overlap, the right cut is
    not cheap, so others are forced through the ink, and those of the last kind go straight down.
    """
    straight, width = through.shape[0] - 1, through.shape[1]
    for x in range(width):
        through[straight, x] = 0.5
        for kind in range(straight):
            y = _ANCHOR_ROWS[kind]
            through[kind, x] = totals[0, y, x] + totals[1, y, x] - toll[y, x]
    for y in range(LINE_HEIGHT):
        for x in range(width):
            through[straight, x] += toll[y, x]
    count = 0
    for kind in range(straight + 1):
        row = through[kind]
        for x in range(width):
            around = min(row[max(0, x - 2)], row[min(width - 1, x + 1)], row[min(width - 1, x + 2)])
            cheapest = (row[x] <= around) & (x == 0 or row[x] < row[x - 1])
            forced = (kind == 0 and x % 4 == 0) or (kind == straight and x % 4 == 2)
            places[count], prices[count] = kind * width + x, row[x]
            count += cheapest | forced
    return count


@kernel
def _trace(turns: Ints, anchors: Ints, paths: Ints) -> None:
    """Both edges of the line, then each anchor's seam."""
    width = turns.shape[2]
    for y in range(LINE_HEIGHT):
        paths[0, y], paths[1, y] = 0, width
    for anchor in range(anchors.shape[0]):
        kind, column = divmod(anchors[anchor], width)
        path = paths[anchor + 2]
        for y in range(LINE_HEIGHT):
            path[y] = column
        if kind < len(_ANCHOR_ROWS):
            for y in range(_ANCHOR_ROWS[kind], 0, -1):
                path[y - 1] = path[y] + turns[0, y, np.uint32(path[y])]
            for y in range(_ANCHOR_ROWS[kind], LINE_HEIGHT - 1):
                path[y + 1] = path[y] + turns[1, y, np.uint32(path[y])]


@kernel
def _keep_distinct(
    toll: Floats,
    apart: float,
    running: Floats,
    paths: Ints,
    before: Floats,
    masses: Floats,
    facts: Floats,
) -> int:
    """Move to the front each seam that parts the ink unlike the seams kept so far."""
    width = toll.shape[1]
    for y in range(LINE_HEIGHT):
        running[y, 0] = 0
    for x in range(width):
        for y in range(LINE_HEIGHT):
            running[y, x + 1] = running[y, x] + toll[y, x]
    count = 0
    for seam in range(paths.shape[0]):
        crossed = depth = mass = np.float32(0)
        for y in range(LINE_HEIGHT):
            x = paths[count, y] = paths[seam, y]
            before[count, y] = running[y, np.uint32(x)]
            mass += before[count, y]
            if seam >= 2:
                crossed += toll[y, np.uint32(x)]
                depth += toll[y, np.uint32(x)] * np.float32(y - LINE_HEIGHT / 2)
        least_change = 4.0 if crossed < _CLEAN else apart + 0.5 * crossed
        distinct = True
        for other in range(count if seam >= 2 else 0):
            if abs(mass - masses[other]) <= least_change:
                change = np.float32(0)
                for y in range(_PADDED_HEIGHT):
                    change += abs(before[count, y] - before[other, y])
                if change <= least_change:
                    distinct = False
                    break
        if distinct:
            gap = TEXT_HEIGHT if seam < 2 else _gap(toll, paths[count]) if crossed < 1 else 0
            facts[count, 0], facts[count, 1], facts[count, 2] = crossed, depth / (crossed + 1), gap
            masses[count] = mass
            count += 1
    return count


@kernel
def _gap(toll: Floats, path: Ints) -> int:
    """The least paper between the ink on the two sides of a seam."""
    gap, width = TEXT_HEIGHT, toll.shape[1]
    for distance in range(LINE_HEIGHT):
        # From the middle, where the gap is soon found narrow and the rest need not look far.
        y = (distance + LINE_HEIGHT // 2) % LINE_HEIGHT
        row, x = toll[y], path[y]
        left = right = 0
        while left < gap and left < x and row[np.uint32(x - left - 1)] < 0.3:
            left += 1
        while left + right < gap and x + right < width and row[np.uint32(x + right)] < 0.3:
            right += 1
        if left < x and x + right < width:
            gap = min(gap, left + right)
    return gap
