"""Find and erase printed boxes: two level rows of edges, joined by walls at square corners."""

from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey, Indices, Ints
from postsort.shared.reading.image.ink import grey, rectangle, runs
from postsort.shared.reading.kernels import kernel


class _Boxes(NamedTuple):
    top: int
    bottom: int
    rim: int
    """The rows that an edge takes, with its play."""
    near_walls: Grey
    """1 for each column at a wall."""


class LevelRuns(NamedTuple):
    mask: Grey
    filled: Ints
    """How much of each row they fill."""
    longest: int


def level_runs(mask: Grey, height: int) -> LevelRuns:
    """The level strokes that are long enough to be part of a box or a line."""
    spread = grey(cv2.dilate(mask, rectangle(1, _play(height))))
    kept, filled = np.zeros_like(spread), np.zeros(len(spread), np.int32)
    return LevelRuns(kept, filled, _keep_runs(spread, int(0.35 * height) | 1, kept, filled))


def edge_rows(filled: Ints, width: int, height: int) -> Indices:
    """The rows that level runs mostly fill; none unless they are at both the top and the foot."""
    rows = np.nonzero(filled >= 0.55 * width)[0]
    return rows if rows.size and rows[-1] - rows[0] >= max(14, 0.6 * height) else rows[:0]


def erase_boxes(dark: Grey, faint: Grey, width: int, height: int) -> Grey:
    """`dark` without its boxes, or itself. `faint` is its ink, `width` by `height`."""
    # Strokes at half their own darkness are as thin in pale print as in black.
    halves = cv2.convertScaleAbs(cv2.dilate(dark, rectangle(3, 3)), alpha=0.62)
    if not (boxes := _find_boxes(faint & (dark >= halves), width, height)):
        return dark
    top, bottom, rim, near_walls = boxes
    play, side = _play(height), bottom - top
    spread = grey(cv2.dilate(dark, rectangle(play, play)))
    printed = runs(spread, rectangle(0.35 * side, 1))
    printed[top - play // 2 + rim + 1 : bottom + play // 2 - rim - 1] = 0
    np.maximum(printed, np.sort(spread[top:bottom], axis=0)[side // 4] * near_walls, out=printed)
    # A printed line is darker in places than the pale stretches that were measured.
    clear = cv2.subtract(dark, cv2.convertScaleAbs(printed, alpha=1.3))
    bridge = rim + play + 2
    mended = cv2.max(
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(1, bridge)),
        cv2.morphologyEx(clear, cv2.MORPH_CLOSE, rectangle(bridge, 1)),
    )
    return grey(cv2.min(dark, mended))


def _play(height: int) -> int:
    """The pixels by which a printed or drawn line may stray from straight."""
    return max(3, height // 16)


def _find_boxes(strokes: Grey, width: int, height: int) -> _Boxes | None:
    play, (level, filled, _) = _play(height), level_runs(strokes, height)
    edges = edge_rows(filled, width, height)
    if not edges.size:
        return None
    top, bottom = int(edges[0]) + play // 2, int(edges[-1]) - play // 2 + 1
    side = bottom - top
    widened, fifth = cv2.dilate(strokes[top:bottom], rectangle(play, 1)), side // 5
    walls = np.minimum(widened[:fifth].mean(axis=0), widened[-fifth:].mean(axis=0)) >= 0.8
    walls &= widened.mean(axis=0) >= 0.88
    columns = np.flatnonzero(walls)
    if not columns.size or columns[-1] - columns[0] < 0.75 * width:
        return None

    # Every edge ends at a wall. Rules run on past the writing, and the strokes of 2 and 7 just end.
    near_walls = grey(cv2.dilate(walls[None].view(np.uint8), rectangle(5, 1)))[0]
    upper, lower = edges[edges < top + fifth], edges[edges >= bottom - fifth]
    for rows in upper, lower:
        ends = np.diff(level[rows].max(axis=0), prepend=0, append=0).nonzero()[0]
        if near_walls[ends.clip(0, len(walls) - 1)].mean() < 0.7:
            return None
    # A printed 0 passes all of that, but its corners are round.
    frame = strokes[max(0, top - play) : bottom + play, max(0, columns[0] - 2) : columns[-1] + 3]
    corners = frame, frame[::-1], frame[:, ::-1], frame[::-1, ::-1]
    if sum(_is_square(corner, side, play) for corner in corners) < 3:
        return None
    return _Boxes(top, bottom, min(len(upper), len(lower), play + side // 9), near_walls)


def _is_square(frame: Grey, side: int, play: int) -> bool:
    """Whether ink reaches the top left corner of the ink that is near it."""
    ys, xs = np.nonzero(frame[: play + side // 3, : play + side // 3])
    return bool(ys.size and (ys + xs).min() - ys.min() - xs.min() <= 1 + side / 30)


@kernel
def _keep_runs(mask: Grey, shortest: int, kept: Grey, filled: Ints) -> int:
    """A run that is long enough covers one of every `shortest` columns, so only those are tried."""
    longest, width = 0, mask.shape[1]
    for y in range(mask.shape[0]):
        row, end = mask[y], 0
        for x in range(shortest - 1, width, shortest):
            if x >= end and row[x]:
                start = end = x
                while start > 0 and row[start - 1]:
                    start -= 1
                while end < width and row[end]:
                    end += 1
                if end - start >= shortest:
                    longest = max(longest, end - start)
                    filled[y] += end - start
                    for column in range(start, end):
                        kept[y, column] = 1
    return longest
