"""Read a code that is written in printed boxes."""

import math

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.field_reader import read_code
from postsort.shared.reading.frame import fractions_of, moved_to_page
from postsort.shared.reading.image.ink import grey, less, mask_above, measure_levels
from postsort.shared.reading.image.walls import erase_walls
from postsort.shared.reading.judge.codes import BLANK, Judge
from postsort.shared.reading.judge.place_check import PlaceCheck, Surroundings
from postsort.shared.reading.locate.box_rows import BoxRow
from postsort.shared.reading.locate.field_row import affine
from postsort.shared.reading.locate.layout import Layout, cut_out
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.text.strips import strip_darkness

_BOX_HEIGHT, _MARGIN = 48, 14
_FAINTEST_DIGIT = 22


def read_boxes(
    judge: Judge, layout: Layout, page: Grey, row: BoxRow, check: PlaceCheck | None
) -> Reading:
    """`page` is the layout's own, or one of its colours."""
    scale, angle, (x, y) = _BOX_HEIGHT / row.height, math.atan(row.slope), row.middle
    cos, sin, width = scale * math.cos(angle), scale * math.sin(angle), scale * row.width
    offsets = (row.middles[:, 0] - x) * scale / math.cos(angle)
    size = int(2 * offsets[-1] + width) + 2 * _MARGIN, _BOX_HEIGHT + 2 * _MARGIN
    across, down = size[0] / 2 - cos * x - sin * y, size[1] / 2 + sin * x - cos * y
    from_page = affine(cos, sin, across, -sin, cos, down) @ layout.from_page
    dark = strip_darkness(cut_out(page, from_page, size), 0.7 * _BOX_HEIGHT)
    dark = less(dark, float(np.quantile(dark, 0.3)))
    dark = erase_walls(dark, (offsets + size[0] / 2).tolist(), width, _BOX_HEIGHT)

    # Only ink that reaches well into a box was written in it.
    levels = measure_levels(dark)
    if levels.ink - levels.paper < _FAINTEST_DIGIT:
        return BLANK
    count, found = cv2.connectedComponents(mask_above(dark, levels.threshold(0.2)))
    labels = np.asarray(found, np.int32)
    written = np.zeros(count, np.uint8)
    for middle in offsets + size[0] / 2:
        columns = slice(int(middle - 0.36 * width), int(middle + 0.36 * width))
        written[labels[_MARGIN + 7 : -_MARGIN - 7, columns]] = 1
    written[0] = 0
    field = 255 - dark * grey(cv2.dilate(written[labels], np.ones((3, 3), np.uint8)))
    reading = read_code(judge, field, Surroundings(check=check), ruled=False)
    box = fractions_of((0, 0, *size), from_page, page.shape)
    reading = moved_to_page(reading, field.shape, from_page, page.shape)
    return reading._replace(box=box, found_by="address") if reading.guess else reading
