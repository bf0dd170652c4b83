"""Work out quadratic forms p' F p for many glyphs and outputs."""

import numpy as np

from postsort.shared.reading.arrays import BLOCK, Floats, aligned_zeros, whole_blocks
from postsort.shared.reading.kernels import kernel

_OUT_OF_THE_QUESTION = -2.5


def as_tiles(forms: Floats) -> Floats:
    """Symmetric forms in square tiles. Those below the diagonal count for their mirror images."""
    outputs, size, _ = forms.shape
    blocks = whole_blocks(size) // BLOCK
    padded = np.pad(forms, [(0, 0), *[(0, blocks * BLOCK - size)] * 2])
    squares = padded.reshape(outputs, blocks, BLOCK, blocks, BLOCK).swapaxes(2, 3)
    rows, columns = np.tril_indices(blocks)
    tiles = aligned_zeros(outputs, len(rows), BLOCK * BLOCK)
    tiles[:] = squares[:, rows, columns].reshape(tiles.shape)
    tiles[:, rows != columns] *= 2
    return tiles


@kernel
def add_forms(tiles: Floats, terms: Floats, foreseen: Floats, scores: Floats) -> None:
    """Complete each of `scores`, or leave it as `foreseen` where that is far below -1."""
    for output in range(tiles.shape[0]):
        for glyph in range(terms.shape[0]):
            if foreseen[glyph, output] < _OUT_OF_THE_QUESTION:
                scores[glyph, output] = foreseen[glyph, output]
                continue
            p, total, count = terms[glyph], np.float32(0), np.uint64(0)
            for down in range(terms.shape[1] // BLOCK):
                for across in range(down + 1):
                    tile = tiles[output, count]
                    for column in range(BLOCK):
                        part = np.float32(0)
                        for row in range(BLOCK):
                            part += tile[row * BLOCK + column] * p[down * BLOCK + row]
                        total += part * p[across * BLOCK + column]
                    count += np.uint64(1)
            scores[glyph, output] += total
