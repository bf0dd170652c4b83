"""Tell the front of a letter by the stamp, meter mark or permit in its upper right corner."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.frame import turn_page
from postsort.shared.reading.image.ink import rectangle
from postsort.shared.reading.locate.page_ink import dark_on_light, find_page_ink

_LEFT, _TOP, _RIGHT, _BOTTOM = 0.72, 0.05, 0.97, 0.3
_CELLS = 12
_LEAST_COVERED = 0.16
"""The share of the corner's cells that hold ink. The edge of a flap crosses fewer."""


def has_postage(page: Grey, turn: float) -> bool:
    """`turn` makes the page upright."""
    ink = find_page_ink(dark_on_light(turn_page(page, turn)))
    left, top, right, bottom = (round(edge) for edge in ink.sheet)
    sheet = (ink.labels > 0)[top:bottom, left:right]
    height, width = sheet.shape
    corner = sheet[
        int(_TOP * height) : int(_BOTTOM * height), int(_LEFT * width) : int(_RIGHT * width)
    ]
    if min(corner.shape) < _CELLS:
        return False
    marks = cv2.dilate(corner.astype(np.uint8) * 255, rectangle(3, 3))
    cells = cv2.resize(marks, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return bool(np.mean(cells > 25) >= _LEAST_COVERED)
