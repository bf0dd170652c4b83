"""Find and read the barcodes on a page: seed, trace, measure, decode."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey
from postsort.shared.reading.barcode.heights import measure_halves, smooth_row
from postsort.shared.reading.barcode.seeds import find_seeds
from postsort.shared.reading.barcode.symbology import BARS, decode_halves
from postsort.shared.reading.barcode.tracing import MOST_BARS, trace_next

_LEAST_LINE_STEP = 4
"""Pixels between the lines that are searched. At 150 dpi a tracker is at least 6 high."""
_MOST_LINES = 500
_LEAST_LENGTH, _LEAST_BREADTH = 3 * BARS, 9
"""Pixels that the smallest readable barcode takes."""
_MOST_ROWS_TRIED = 16
"""Bounds the time, and the chances of a lucky CRC, on a page with many rows of marks."""
_DOUBT = 0.2
"""A half is doubtful when its ink is within this of halfway."""
_HALF_HEIGHT, _HALF_WIDTH = 1.65, 0.3
"""Of a full bar, in pitches."""


@dataclass(frozen=True)
class Barcode:
    routing: str
    """The destination's ZIP code, of 5, 9 or 11 digits. Empty if the mailer left it out."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the page's pixels."""
    turn: int
    """The degrees clockwise that make it upright: 0, 90, 180 or 270."""


def find_barcodes(page: Grey) -> list[Barcode]:
    """Each barcode, dark on light and any way up, whose CRC holds."""
    page = np.ascontiguousarray(page)
    return [*_find_along(page, vertical=False), *_find_along(page, vertical=True)]


def warm_up() -> None:
    """Compile or load the kernels, and build the tables, before the first page."""
    find_barcodes(np.zeros((_LEAST_BREADTH, _LEAST_LENGTH), np.uint8))
    decode_halves([False] * 2 * BARS)


def _find_along(page: Grey, vertical: bool) -> Iterator[Barcode]:
    """The barcodes that lie roughly along the page's rows, or along its columns."""
    height, width = page.shape
    layout = (height, width, width, 1) if vertical else (width, height, 1, width)
    if layout[0] < _LEAST_LENGTH or layout[1] < _LEAST_BREADTH:
        return
    step = max(_LEAST_LINE_STEP, max(height, width) // _MOST_LINES)
    lines = cv2.transpose(page[:, ::step]) if vertical else page[::step].copy()
    seeds = find_seeds(np.asarray(lines, np.uint8))
    seeds[:, 1] *= step
    pixels = page.reshape(-1)
    # Numba would compile the kernels once for pages that are writable and once for the others.
    pixels.flags.writeable = False
    bars = np.empty((MOST_BARS + 1, 2), np.float32)
    as_on_page = slice(None, None, -1 if vertical else 1)
    for _ in range(_MOST_ROWS_TRIED):
        used, count = trace_next(pixels, layout, seeds, bars)
        if not count:
            return
        seeds = seeds[used:]
        if barcode := _read_row(page, bars[:count, as_on_page]):
            yield barcode
            places = seeds[:, :2][:, as_on_page]
            seeds = seeds[~_on_row(places, bars[:count, as_on_page])]


def _on_row(places: Floats, middles: Floats) -> Flags:
    """Which places lie on the bars of a traced row."""
    start, span = middles[0], middles[-1] - middles[0]
    shares = ((places - start) @ span / (span @ span)).clip(0, 1)
    distances = np.hypot(*(places - start - shares[:, None] * span).T)
    return np.asarray(distances < _HALF_HEIGHT * np.hypot(*span) / BARS)


def _read_row(page: Grey, traced: Floats) -> Barcode | None:
    """Try each 65 neighbouring bars of a row, both ways up."""
    middles, steps = smooth_row(traced)
    halves = measure_halves(page, middles, steps)
    for first in range(len(middles) - BARS + 1):
        bars = slice(first, first + BARS)
        for way in (1, -1):
            # Turning the bars over reverses their order and swaps their halves.
            ink = halves[bars].ravel()[::way]
            doubtful = np.flatnonzero(np.abs(ink - 0.5) < _DOUBT)
            if payload := decode_halves((ink > 0.5).tolist(), doubtful.tolist()):
                box = _box(middles[bars], steps[bars], page.shape)
                return Barcode(payload.routing, box, _turn(way * steps[first + BARS // 2]))
    return None


def _box(middles: Floats, steps: Floats, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    reach = _HALF_WIDTH * np.abs(steps) + _HALF_HEIGHT * np.abs(steps[:, ::-1])
    left, top = np.maximum((middles - reach).min(axis=0), 0)
    right, bottom = np.minimum((middles + reach).max(axis=0) + 1, shape[::-1])
    return round(left), round(top), round(right), round(bottom)


def _turn(step: Floats) -> int:
    """The turn that makes the step from a bar to the next point to the right."""
    right, down = step
    if abs(right) >= abs(down):
        return 0 if right > 0 else 180
    return 270 if down > 0 else 90
