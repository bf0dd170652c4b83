"""Turn samples of any depth, with or without colour and alpha, into 8-bit grey."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from postsort.shared.reading.arrays import Grey

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
"""Scanners store 10, 12 or 14 bits in 16 without saying so."""
_ONE_TONE = 32
"""Greys that differ by less than this hold no writing between them."""
_SOFT_SHARE = 0.1


class NoColourError(Exception):
    """The red channel was asked for, and the page is grey."""


def grey_of_bgr(samples: NDArray[Any], red: bool = False) -> Grey:
    """Flatten OpenCV's (height, width) grey, or (height, width, 3 or 4) BGR or BGRA.

    With `red`, here and in every decoder, the result is the red channel and not the brightness.
    """
    if samples.ndim == 2:
        if red:
            raise NoColourError
        return eight_bits(samples)
    grey = eight_bits(_red_of_bgr(samples) if red else cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY))
    return grey if samples.shape[2] == 3 else flatten(grey, eight_bits(samples[..., 3]))


def _red_of_bgr(samples: NDArray[Any]) -> NDArray[Any]:
    red = cv2.extractChannel(samples, 2)
    if all(np.array_equal(red, cv2.extractChannel(samples, other)) for other in (0, 1)):
        raise NoColourError
    return red


def eight_bits(samples: NDArray[Any]) -> Grey:
    """Scale samples by the least depth that holds the brightest of them."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype != np.uint16:
        samples = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0).clip(0)
    brightest = float(samples.max())
    # Resampled floats overshoot their white a little.
    allowance = 1.25 if samples.dtype == np.float32 else 1
    white = next((white for white in _WHITES if brightest <= white * allowance), brightest)
    return np.asarray(cv2.convertScaleAbs(samples, alpha=255 / white), np.uint8)


def flatten(grey: Grey, alpha: Grey) -> Grey:
    """Lay a page with transparent parts on a ground that shows its writing.

    The opaque part is either a sheet with writing on it, or the ink itself, in any colour.
    """
    if alpha.min() == alpha.max():
        return grey
    solid = alpha > alpha.max() // 2
    tones = grey[solid]
    one_tone = int(tones.max()) - int(tones.min()) < _ONE_TONE
    if not one_tone and _is_sheet(grey, solid):
        ground = int(np.median(tones))
    elif one_tone or _is_soft(alpha):
        return 255 - alpha
    elif solid.all():
        return grey
    else:
        # Paper made transparent by its colour: the ink's edges still fade towards that colour.
        was_white = grey[~solid].min() > 255 - _ONE_TONE and tones.mean() < 255 - _ONE_TONE
        ground = 255 if was_white or tones.mean() < 128 else 0
    page = Image.new("L", grey.shape[::-1], ground)
    page.paste(Image.fromarray(grey), mask=Image.fromarray(alpha))
    return np.asarray(page)


def _is_sheet(grey: Grey, solid: NDArray[np.bool_]) -> bool:
    """Whether the opaque part is paper: far broader than a stroke, and of one tone to its rim."""
    mask = solid.view(np.uint8)
    inside = cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=(0,)) > 0
    _, _, width, height = cv2.boundingRect(mask)
    if np.count_nonzero(inside) < 0.4 * width * height:
        return False
    return bool(abs(np.median(grey[solid & ~inside]) - np.median(grey[solid])) < 2 * _ONE_TONE)


def _is_soft(alpha: Grey) -> bool:
    """Whether alpha shades the strokes' edges, and so holds the whole drawing."""
    shown = np.count_nonzero(alpha)
    return bool(shown - np.count_nonzero(alpha == 255) > _SOFT_SHARE * shown)
