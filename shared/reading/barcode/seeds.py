"""Find where a barcode may be: a few evenly spaced dark marks on one line of pixels.

Every bar crosses the band in the barcode's middle, which is about as high as the bars are apart.
So a line every few pixels meets that band, and follows it for several bars even at a slant.
"""

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.kernels import kernel

_STRETCH = 64
"""Pixels of a line that are judged together. Most stretches are bare paper and are skipped."""
_LEAST_CONTRAST = 32
_LEAST_PITCH = 3.0
"""Pixels from bar to bar. A barcode scanned at 150 dpi has about 7."""
_GAPS = 6
"""Even gaps in a row that make a seed. With fewer, print makes many; more allow less slant."""
_PIXELS_A_SEED = 64
"""Only a page that is covered in fine stripes has more seeds than this leaves room for."""


def find_seeds(lines: Grey) -> Floats:
    """One row a seed: its middle mark's place along the line, the line's index, and the pitch."""
    seeds = np.empty((lines.size // _PIXELS_A_SEED + 1, 3), np.float32)
    return seeds[: _scan_lines(lines, np.empty(lines.shape[1], np.float32), seeds)]


@kernel
def _scan_lines(lines: Grey, marks: Floats, seeds: Floats) -> int:
    found = 0
    for index in range(lines.shape[0]):
        count = _find_marks(lines[index], marks)
        first = 0
        while first + _GAPS < count and found < len(seeds):
            pitch = (marks[first + _GAPS] - marks[first]) / _GAPS
            even = pitch >= _LEAST_PITCH
            for mark in range(first, first + _GAPS):
                even &= abs(marks[mark + 1] - marks[mark] - pitch) <= 0.6 + 0.1 * pitch
            if even:
                seeds[found, 0] = marks[first + _GAPS // 2]
                seeds[found, 1] = index
                seeds[found, 2] = pitch
                found += 1
            first += _GAPS if even else 1
    return found


@kernel
def _find_marks(line: Grey, marks: Floats) -> int:
    """Fill `marks` with the middle of each dark stretch of the line, and return how many."""
    count = entered = 0
    dark, extreme = False, np.int64(0)
    for start in range(0, len(line) - _STRETCH // 2, _STRETCH):
        stretch = line[start : start + _STRETCH]
        darkest = lightest = stretch[0]
        for x in range(len(stretch)):
            darkest, lightest = min(darkest, stretch[x]), max(lightest, stretch[x])
        contrast = np.int64(lightest) - np.int64(darkest)
        if contrast < _LEAST_CONTRAST:
            dark, extreme = False, np.int64(lightest)
            continue
        # A mark starts and ends where the tone has moved this far from its last extreme.
        swing = contrast // 3
        for x in range(len(stretch)):
            tone = np.int64(stretch[x])
            extreme = np.int64(min(extreme, tone) if dark else max(extreme, tone))
            if abs(tone - extreme) > swing:
                if dark:
                    marks[count] = (entered + start + x - 1) / 2
                    count += 1
                dark, extreme, entered = not dark, tone, start + x
    return count
