"""What a model file keeps for the report: each class's singular values, and vectors to look at."""

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.image.ink import rescale
from postsort.shared.training.fit.least_squares import singular_vectors
from postsort.shared.training.synthesis.pens import trim

_VALUES, _VECTORS = 100, 8
_SIDE = 20


def picture(ink: Grey) -> Grey:
    """The ink centred in a square. Gradient features are no picture, so this stands for them."""
    ink = trim(ink)
    ink = rescale(ink, _SIDE / max(ink.shape))
    spare = [_SIDE + 4 - side for side in ink.shape]
    return np.pad(ink, [(room // 2, room - room // 2) for room in spare])


def singular_values(rows: Floats, numbers: Ints) -> Floats:
    return np.stack([singular_vectors(rows[numbers == k])[0][:_VALUES] for k in np.unique(numbers)])


def singular_images(pictures: Grey | Floats, numbers: Ints) -> Floats:
    rows = pictures.reshape(len(pictures), -1).astype(np.float32, copy=False)
    leading = [singular_vectors(rows[numbers == k])[1][:_VECTORS] for k in np.unique(numbers)]
    return np.stack(leading).reshape(len(leading), -1, *pictures.shape[1:])
