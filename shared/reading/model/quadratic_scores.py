"""Work out the scores p' F p + w' x for many glyphs and outputs."""

from functools import cached_property

import numpy as np

from postsort.shared.reading.arrays import BLOCK, Floats, aligned_zeros
from postsort.shared.reading.kernels import kernel

_OUT_OF_THE_QUESTION = -1.5
_STRIP, _GLYPHS_AT_ONCE = 3 * BLOCK, 128


class QuadraticScorer:
    """The arrays of a `Quadratic`, laid out for speed."""

    def __init__(self, mean: Floats, projection: Floats, forms: Floats, weights: Floats) -> None:
        outputs, size, _ = forms.shape
        self._forms = np.pad(forms, [(0, 0), *[(0, -size % BLOCK)] * 2])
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
        outputs, size, _ = self._forms.shape
        if foreseen is None and size > _STRIP and outputs > 1:
            return self._all_scores(terms)
        scores = np.zeros((len(inputs), outputs), np.float32)
        if foreseen is not None:
            scores[:] = foreseen[:, :outputs]
        _complete(self._tiles, terms, scores)
        return scores

    def _all_scores(self, terms: Floats) -> Floats:
        """With no score to be spared, matrix products are twice as quick as the kernel."""
        outputs = len(self._forms)
        scores = terms[:, -outputs:].copy()
        for first in range(0, len(terms), _GLYPHS_AT_ONCE):
            rows = slice(first, first + _GLYPHS_AT_ONCE)
            for start, strip in self._strips:
                p = terms[rows, : len(strip)]
                sums = (p @ strip).reshape(len(p), outputs, -1)
                scores[rows] += np.einsum("nok,nk->no", sums, p[:, start:])
        return scores

    @cached_property
    def _strips(self) -> list[tuple[int, Floats]]:
        """Some columns of all forms, down to the diagonal. Each counts for its mirror image."""
        strips = []
        for start in range(0, self._forms.shape[1], _STRIP):
            strip = self._forms[:, : start + _STRIP, start : start + _STRIP].swapaxes(0, 1).copy()
            strip[:start] *= 2
            strips.append((start, strip.reshape(len(strip), -1)))
        return strips

    @cached_property
    def _tiles(self) -> Floats:
        return _as_tiles(self._forms)


def _as_tiles(forms: Floats) -> Floats:
    """Symmetric forms in square tiles. Those below the diagonal count for their mirror images."""
    outputs, size, _ = forms.shape
    blocks = size // BLOCK
    squares = forms.reshape(outputs, blocks, BLOCK, blocks, BLOCK).swapaxes(2, 3)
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
