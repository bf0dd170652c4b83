"""Tell the front of a letter by the stamp, meter mark or permit in its upper right corner."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from postsort.shared.reading.image.ink import rectangle
from postsort.shared.reading.locate.page_ink import PageInk

_LEFT, _TOP, _RIGHT, _BOTTOM = 0.72, 0.05, 0.97, 0.3
_CELLS = 12
_LEAST_COVERED = 0.16
"""The share of the corner's cells that hold ink. The edge of a flap crosses fewer."""
_PATCH, _LEAST_IN_PATCH = 4, 0.75
"""A small permit covers little of the corner, but most of one square of so many cells a side."""


def has_postage(ink: PageInk) -> bool:
    """`ink` is of the upright page."""
    left, top, right, bottom = (round(edge) for edge in ink.sheet)
    sheet = (ink.labels > 0)[top:bottom, left:right]
    height, width = sheet.shape
    corner = sheet[
        int(_TOP * height) : int(_BOTTOM * height), int(_LEFT * width) : int(_RIGHT * width)
    ]
    if min(corner.shape) < _CELLS:
        return False
    marks = cv2.dilate(corner.astype(np.uint8) * 255, rectangle(3, 3))
    inked = cv2.resize(marks, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) > 25
    patches = sliding_window_view(inked, (_PATCH, _PATCH)).mean(axis=(2, 3))
    return bool(inked.mean() >= _LEAST_COVERED or patches.max() >= _LEAST_IN_PATCH)
