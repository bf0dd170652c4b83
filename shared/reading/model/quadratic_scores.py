"""Work out the scores p' F p + w' x for many glyphs and outputs."""

import numpy as np

from postsort.shared.reading.arrays import BLOCK, Floats, aligned_zeros
from postsort.shared.reading.kernels import kernel

_OUT_OF_THE_QUESTION = -1.5


class QuadraticScorer:
    """The arrays of a `Quadratic`, laid out for speed."""

    def __init__(self, mean: Floats, projection: Floats, forms: Floats, weights: Floats) -> None:
        outputs, size, _ = forms.shape
        self._tiles = _as_tiles(forms)
        self._context = slice(projection.shape[1], size - 1)
        # One product gives p, with zeros up to a whole block, and then the scores' linear part.
        self._matrix = np.zeros((len(mean), size + -size % BLOCK + outputs), np.float32)
        self._matrix[:, : projection.shape[1]], self._matrix[:, -outputs:] = projection, weights.T
        self._offset = -mean @ self._matrix
        self._offset[size - 1] = 1

    def scores(self, inputs: Floats, context: Floats | None, foreseen: Floats | None) -> Floats:
        terms = inputs @ self._matrix
        terms += self._offset
        if context is not None:
            terms[:, self._context] = context
        scores = np.zeros((len(inputs), len(self._tiles)), np.float32)
        if foreseen is not None:
            scores[:] = foreseen[:, : len(self._tiles)]
        _complete(self._tiles, terms, scores)
        return scores


def _as_tiles(forms: Floats) -> Floats:
    """Symmetric forms in square tiles. Those below the diagonal count for their mirror images."""
    outputs, size, _ = forms.shape
    blocks = -(-size // BLOCK)
    padded = np.pad(forms, [(0, 0), *[(0, blocks * BLOCK - size)] * 2])
    squares = padded.reshape(outputs, blocks, BLOCK, blocks, BLOCK).swapaxes(2, 3)
    rows, columns = np.tril_indices(blocks)
    tiles = aligned_zeros(outputs, len(rows), BLOCK * BLOCK)
    tiles[:] = squares[:, rows, columns].reshape(tiles.shape)
    tiles[:, rows != columns] *= 2
    return tiles


@kernel
def _complete(tiles: Floats, terms: Floats, scores: Floats) -> None:
    """Work out each score, but for those that come as far below -1."""
    size = terms.shape[1] - tiles.shape[0]
    for output in range(tiles.shape[0]):
        for glyph in range(terms.shape[0]):
            if scores[glyph, output] < _OUT_OF_THE_QUESTION:
                continue
            p, total, count = terms[glyph], terms[glyph, size + output], np.uint64(0)
            for down in range(size // BLOCK):
                for across in range(down + 1):
                    tile = tiles[output, count]
                    for column in range(BLOCK):
                        part = np.float32(0)
                        for row in range(BLOCK):
                            part += tile[row * BLOCK + column] * p[down * BLOCK + row]
                        total += part * p[across * BLOCK + column]
                    count += np.uint64(1)
            scores[glyph, output] = total
