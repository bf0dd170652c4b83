"""Take the ink from small images of one character on plain paper, many at a time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Ints
from postsort.shared.reading.kernels import kernel

FAINTEST_INK = 14
"""Grey levels between ink and paper below which a page is blank."""
_WIDEST_CROP = 1.5
LEAST_INK_HEIGHT = 1 / 3
TINY = 40
"""A page no larger than this has no room for more than one character."""
_TALLEST_PLAIN_CROP, _TALLEST_CROP = 200, 700
_LEAST_INK_HEIGHT_IF_LARGE = 0.45


MAYBE_DOTTED, DOTTED, NO_CHARACTER = 1, 2, 3
"""What may be wrong with a character: a dot on top, as i and j have, above pale ink or above
paper; or that it is not one character at all, but two, a gradient or a test card."""
_GAP, _PALE = -1, 50
_MOST_MIDTONES, _MOST_INKED_RIM = 0.38, 0.45


class Crops(NamedTuple):
    inks: Grey
    """(n, height, width): 0 for paper and 255 for the darkest ink, whichever way the page was."""
    usable: Flags
    """Whether this is a crop of one character, on paper so even that one level stands for it."""
    light_on_dark: Flags
    flaws: Ints


def is_crop_shaped(shape: tuple[int, ...]) -> bool:
    height, width = shape
    return width <= _WIDEST_CROP * height


def is_one_character(shape: tuple[int, ...], ink_height: float) -> bool:
    """Whether a page is cut around one character, and is not a sheet with one mark on it."""
    height, width = shape
    least = LEAST_INK_HEIGHT if height <= _TALLEST_PLAIN_CROP else _LEAST_INK_HEIGHT_IF_LARGE
    fills = ink_height > least * height and height <= 2.5 * max(width, ink_height)
    return is_crop_shaped(shape) and fills and height <= _TALLEST_CROP


def may_be_plain_crop(shape: tuple[int, ...]) -> bool:
    return is_crop_shaped(shape) and 8 <= shape[0] <= _TALLEST_PLAIN_CROP


def by_shape(images: Sequence[Grey]) -> dict[tuple[int, ...], list[int]]:
    """The indices of the images of each shape, which can be handled as one array."""
    groups = defaultdict(list)
    for index, image in enumerate(images):
        groups[image.shape].append(index)
    return groups


def lift_crops(pages: Grey) -> Crops:
    """Separate ink from paper in pages (n, height, width), judging the paper by their borders."""
    pages, inks = np.ascontiguousarray(pages), np.empty(pages.shape, np.uint8)
    facts = np.empty((len(pages), 4), np.int32)
    count, height, width = pages.shape
    border = np.ones((height, width), bool)
    border[1:-1, 1:-1] = False
    rim = np.flatnonzero(border).astype(np.int32)
    _lift_each(pages.reshape(count, -1), rim, inks.reshape(count, -1), facts)
    contrast, roughness, light_on_dark = facts[:, 0], facts[:, 1], facts[:, 2]
    ink_height, flaws = outline(inks)
    lettered = (contrast >= FAINTEST_INK) & (ink_height > LEAST_INK_HEIGHT * height)
    # In a tiny image, the soft edges of the strokes reach the border.
    plain = roughness * (5 if max(height, width) <= TINY else 16) <= contrast
    return Crops(
        inks, lettered & plain & may_be_plain_crop((height, width)), light_on_dark > 0, flaws
    )


def outline(inks: Grey) -> tuple[Ints, Ints]:
    """The height of each ink (n, rows, columns), and its flaw, or 0."""
    heights, flaws = np.zeros((2, len(inks)), np.int32)
    _outline_each(inks, np.empty(inks.shape[1], np.int32), heights, flaws)
    if max(inks.shape[1:]) > TINY:
        flaws[_are_pairs(inks, heights)] = NO_CHARACTER
    return heights, flaws


def _are_pairs(inks: Grey, heights: Ints) -> Flags:
    """Whether each ink is wide, and parted into two halves by a column of paper."""
    columns = (inks >> 7).sum(axis=1)
    before = columns.cumsum(axis=1)
    is_between = (columns == 0) & (np.abs(before - before[:, -1:] / 2) < 0.22 * before[:, -1:])
    pairs: Flags = is_between.any(axis=1) & (np.count_nonzero(columns, axis=1) > 0.9 * heights)
    return pairs


def plain_pixels(pages: Sequence[Grey], shape: tuple[int, int]) -> Floats:
    """The textbook features: each page's pixels in one row, from 0 for paper to 1 for ink."""
    size = shape[::-1]
    alike = np.array(
        [
            p if p.shape == shape else cv2.resize(p, size, interpolation=cv2.INTER_AREA)
            for p in pages
        ],
        np.uint8,
    )
    alike[~lift_crops(alike).light_on_dark] ^= 255
    return alike.reshape(len(alike), -1) / np.float32(255)


@kernel
def _lift_each(pages: Grey, rim: Ints, inks: Grey, facts: Ints) -> None:
    size = pages.shape[1]
    for index in range(pages.shape[0]):
        page, ink = pages[index], inks[index]
        low, high, total, rim_total = page[0], page[0], 0, 0
        for pixel in range(size):
            low, high = min(low, page[pixel]), max(high, page[pixel])
            total += page[pixel]
        for place in range(rim.shape[0]):
            rim_total += page[rim[place]]
        midway = (float(low) + float(high)) / 2
        light_on_dark = 0.7 * rim_total / rim.shape[0] + 0.3 * total / size < midway
        flip = 0 if light_on_dark else 255
        floor, peak = (int(low), int(high)) if light_on_dark else (255 - high, 255 - low)

        # Ink may touch the border, so only its paler pixels speak for the paper.
        count, paper, squares = 1e-9, 0.0, 0.0
        for place in range(rim.shape[0]):
            level = (page[rim[place]] ^ flip) - floor
            if 4 * level <= peak - floor:
                count += 1
                paper += level
                squares += level * level
        paper /= count
        roughness = max(0.0, squares / count - paper * paper) ** 0.5
        start = np.float32(floor + min(paper + 2.5 * roughness, 0.3 * (peak - floor)))
        gain = np.float32(255 / max(1.0, peak - start))
        for pixel in range(size):
            level = (np.float32(page[pixel] ^ flip) - start) * gain
            ink[pixel] = np.int32(max(np.float32(0), level))
        facts[index, 0] = peak - floor
        facts[index, 1] = roughness + 0.5 if count > 0.4 * rim.shape[0] else 255
        facts[index, 2] = light_on_dark


@kernel
def _outline_each(inks: Grey, inked: Ints, heights: Ints, flaws: Ints) -> None:
    rows, columns = inks.shape[1], inks.shape[2]
    for index in range(inks.shape[0]):
        top, bottom, total, midtones, rim = rows, 0, 0, 0, 0
        for y in range(inks.shape[1]):
            count = darkest = 0
            for x in range(inks.shape[2]):
                count += inks[index, y, x] >> 7
                darkest = max(darkest, inks[index, y, x])
                midtones += 40 < inks[index, y, x] < 215
            rim += (inks[index, y, 0] >> 7) + (inks[index, y, columns - 1] >> 7)
            if darkest > 80:
                top, bottom = min(top, y), y + 1
            inked[y] = count if darkest > _PALE else _GAP
            total += count
        heights[index] = bottom - top
        above = tall = 0
        for y in range(inks.shape[1]):
            if inked[y] <= 0 and 0.03 * total < above < 0.3 * total and above <= 2 * tall * tall:
                flaws[index] = max(flaws[index], DOTTED if inked[y] == _GAP else MAYBE_DOTTED)
            above += max(0, inked[y])
            tall += inked[y] > 0
        rim += max(0, inked[0]) + max(0, inked[rows - 1])
        if midtones > _MOST_MIDTONES * rows * columns or rim > _MOST_INKED_RIM * 2 * (
            rows + columns
        ):
            flaws[index] = NO_CHARACTER
