"""A small sample of real handwriting, for the demo and the tests.

The digits are 2,000 images of the MNIST training set (LeCun, Cortes and Burges; CC BY-SA 3.0).
The bundled models are trained without them. Codes are composed from them: they are not real mail.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from postsort.shared.postal.places import us_place_names
from postsort.shared.reading.arrays import Grey


@cache
def sample_digits() -> tuple[Grey, Grey]:
    """Images (2000, 28, 28), light on dark as MNIST has them, and their labels (2000,)."""
    with np.load(Path(__file__).with_name("digits.npz")) as sample:
        return sample["images"], sample["labels"]


def compose_code(code: str, rng: np.random.Generator) -> Grey:
    """A field with `code` in dark ink on white paper. A hyphen in `code` is drawn as one."""
    images, labels = sample_digits()
    size = 64
    field = np.zeros((size + 24, (size + 12) * len(code) + 32), np.uint8)
    x = 16
    for character in code:
        if character == "-":
            glyph = np.zeros((size, 20), np.uint8)
            glyph[size // 2 - 2 : size // 2 + 2] = 255
        else:
            digit = Image.fromarray(images[rng.choice(np.flatnonzero(labels == int(character)))])
            glyph = np.asarray(digit.resize((size, size), Image.Resampling.BICUBIC))
            inked = np.flatnonzero(glyph.max(axis=0) > 64)
            glyph = glyph[:, inked[0] : inked[-1] + 1]
        y = 12 + int(rng.integers(-3, 4))
        field[y : y + size, x : x + glyph.shape[1]] = glyph
        x += glyph.shape[1] + int(rng.integers(2, 12))
    return 255 - field[:, : x + 12]


def sample_pieces(count: int) -> Iterator[tuple[str, Grey, str]]:
    """File name, page and label of each demo piece: single digits and composed codes in turn."""
    images, labels = sample_digits()
    rng = np.random.default_rng(0)
    zips = list(us_place_names())
    for number in range(count):
        if number % 2:
            code = zips[rng.integers(len(zips))]
            yield f"composed-code-{number:05}.png", compose_code(code, rng), code
        else:
            index = number // 2 % len(images)
            yield f"digit-{number:05}.png", 255 - images[index], str(labels[index])
