"""The kinds of array that the reader passes around."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
"""float32 throughout, though NumPy's stubs widen it at every Python number."""
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

BLOCK = 16
"""Floats in a cache line, and in the widest vector."""


def row_maxima(rows: Floats) -> Floats:
    """NumPy's own maximum along short rows takes several times as long."""
    maxima: Floats = np.ascontiguousarray(rows.T).max(axis=0)
    return maxima


def aligned_zeros(*shape: int) -> Floats:
    """They start on a cache line: a vector that straddles two takes twice as long to load."""
    size = math.prod(shape)
    room = np.zeros(size + BLOCK, np.float32)
    start = -room.ctypes.data // room.itemsize % BLOCK
    return room[start : start + size].reshape(shape)
