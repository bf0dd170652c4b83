"""Names for the kinds of array that the reader passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
"""float32 throughout, though NumPy's stubs widen it at every Python number."""
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
