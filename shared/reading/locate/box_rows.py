"""Find rows of printed boxes, one for each digit of a code."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.image.ink import grey, rectangle, runs
from postsort.shared.reading.locate.page_ink import AREA, RIGHT, find_marks

_SMALLEST_SIDE = 9
_FEWEST_PLAIN = 2
"""A digit that touches its walls spoils a box's outline, so a row needs only this many plain."""
_WALLED = 0.85
_MOST_BOXES = 150
_WALL_LENGTHS = 15, 25


class BoxRow(NamedTuple):
    middles: Floats
    """(n, 2), from left to right."""
    width: float
    height: float
    """Of the inside of a box."""
    slope: float

    @property
    def middle(self) -> tuple[float, float]:
        x, y = (self.middles[0] + self.middles[-1]) / 2
        return float(x), float(y)


def find_box_rows(faint: Grey) -> list[BoxRow]:
    """The level rows in a mask of ink, the largest boxes first."""
    cells: list[tuple[float, float, float, float]] = []
    # Keeping only straight strokes frees the walls of the digits that touch them.
    for mask in faint, *(_straight(faint, length) for length in _WALL_LENGTHS):
        for cell in _plain_boxes(mask)[:_MOST_BOXES]:
            if all(abs(cell[0] - x) + abs(cell[1] - y) > cell[2] / 2 for x, y, _, _ in cells):
                cells.append(cell)
    chains: list[list[tuple[float, float, float, float]]] = []
    for cell in sorted(cells):
        for chain in chains:
            x, y, width, height = chain[-1]
            alike = 0.78 < cell[2] / width < 1.28 and 0.8 < cell[3] / height < 1.25
            step = cell[0] - x
            if alike and 0.9 * width < step < 5.2 * width and abs(cell[1] - y) < 0.2 * step + 2:
                chain.append(cell)
                break
        else:
            chains.append([cell])
    plain = [np.array(chain, np.float32) for chain in chains if len(chain) >= _FEWEST_PLAIN]
    walls = grey(cv2.dilate(faint, rectangle(3, 3))) if plain else faint
    return sorted((_completed(chain, walls) for chain in plain), key=lambda row: -row.height)


def _straight(mask: Grey, length: int) -> Grey:
    return runs(mask, rectangle(length, 1)) | runs(mask, rectangle(1, length))


def _plain_boxes(faint: Grey) -> list[tuple[float, float, float, float]]:
    """The middle, width and height of each hole that is a rectangle."""
    # The open paper is most of the page, and measuring it would take most of the time.
    enclosed = cv2.floodFill(np.pad(1 - faint, 1, constant_values=1), None, (0, 0), (0,))[1][
        1:-1, 1:-1
    ]
    labels, holes = find_marks(grey(enclosed), faint, connectivity=4)
    (width, height), area = (holes[:, RIGHT:AREA] - holes[:, :RIGHT]).T, holes[:, AREA]
    is_box_sized = (np.minimum(width, height) > _SMALLEST_SIDE - 2) & (width < 1.5 * height)
    is_box_sized &= (
        (height < 2 * width) & (area > 0.25 * width * height) & (width < faint.shape[1] / 4)
    )
    found = []
    for left, top, right, bottom, _, _, label in holes[is_box_sized][: 4 * _MOST_BOXES].tolist():
        inside = (labels[top:bottom, left:right] == label).view(np.uint8)
        hull = cv2.convexHull(
            cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        )
        (x, y), sides, angle = cv2.minAreaRect(hull)
        across, down = sides if abs(math.cos(math.radians(angle))) > 0.71 else sides[::-1]
        if cv2.contourArea(hull) > 0.9 * across * down:
            found.append((left + x + 0.5, top + y + 0.5, across + 1, down + 1))
    return found


def _completed(chain: Floats, walls: Grey) -> BoxRow:
    """The row with the boxes between and beside the plain ones."""
    slope, level = map(float, np.polyfit(chain[:, 0], chain[:, 1], 1))
    width, height = map(float, np.median(chain[:, 2:], axis=0))
    side = np.linspace(-1, 1, 12)
    ends = np.repeat([-1, 1], len(side))
    across = np.concatenate([np.tile(side, 2), ends]) * (width / 2 + 1)
    down = np.concatenate([ends, np.tile(side, 2)]) * (height / 2 + 1)

    def next_box(x: float, way: int) -> float | None:
        tried = x + way * np.arange(width + 1, 2.1 * width)[:, None]
        xs, ys = tried + across - slope * down, level + slope * (tried + across) + down
        inside = (xs >= 0) & (xs < walls.shape[1]) & (ys >= 0) & (ys < walls.shape[0])
        inked = walls[(ys * inside).astype(int), (xs * inside).astype(int)] * inside
        shares = inked.reshape(len(tried), 4, -1).mean(axis=2).min(axis=1)
        walled = tried[shares >= max(_WALLED, shares.max()), 0]
        return float(np.median(walled[abs(walled - walled[0]) < 6])) if walled.size else None

    places = chain[:, 0].tolist()
    for way in -1, 1:
        for x in list(places):
            while (x := next_box(x, way)) and all(abs(x - other) > 0.8 * width for other in places):
                places.append(x)
    xs = np.sort(places)
    return BoxRow(np.stack([xs, level + slope * xs], axis=1), width, height, slope)
