"""Tell ink from paper, whatever the paper's shade, colour or pattern."""

from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.crops import FAINTEST_INK


class Levels(NamedTuple):
    """Darkness, in grey levels."""

    paper: int
    grain: int
    """How far the paper's own darkness strays."""
    ink: int

    @property
    def blank(self) -> bool:
        return self.ink - self.paper < max(FAINTEST_INK, 4 * self.grain)

    def threshold(self, share: float) -> float:
        """`share` of the way from paper to ink, or further where the paper is rough."""
        contrast = self.ink - self.paper
        return self.paper + min(share * contrast + 1.2 * self.grain, (share + 0.3) * contrast)


def grey(image: Any) -> Grey:
    """Name the type of an image that OpenCV returned."""
    return image  # type: ignore[no-any-return]


def rectangle(width: float, height: float) -> Grey:
    """A structuring element, with odd sides so that it shifts nothing."""
    return _ones(int(height) | 1, int(width) | 1)


@lru_cache(maxsize=256)
def _ones(height: int, width: int) -> Grey:
    return np.ones((height, width), np.uint8)


def rescale(image: Grey, scale: float) -> Grey:
    height, width = image.shape
    size = max(1, round(width * scale)), max(1, round(height * scale))
    while image.shape[1] >= 4 * size[0] and image.shape[0] >= 4 * size[1]:
        # Halving has a fast path in OpenCV, which other factors lack.
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = grey(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return grey(cv2.resize(image, size, interpolation=method))


def darkness(page: Grey) -> Grey:
    """How far each pixel stands out from the paper around it."""
    reach = min(61, max(9, min(page.shape) // 3))
    # Strokes are thinner than the paper between them, so they skew the local differences.
    sample = page[::2, ::2].copy()
    around = cv2.blur(sample, (reach // 2 | 1, reach // 2 | 1))
    lighter, darker = cv2.subtract(sample, around), cv2.subtract(around, sample)
    if cv2.norm(lighter, cv2.NORM_L2SQR) > cv2.norm(darker, cv2.NORM_L2SQR):
        page = grey(cv2.bitwise_not(page))
    smooth = cv2.GaussianBlur(page, (5, 5), 0.7)
    return grey(cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, rectangle(reach, reach)))


def measure_levels(dark: Grey) -> Levels:
    counts = cv2.calcHist([dark], [0], None, [256], [0, 256]).ravel().cumsum()
    darkest = min(max(12, 0.004 * dark.size), 80)
    shares = (0.14 * dark.size, 0.45 * dark.size, dark.size - darkest)
    pale, paper, ink = counts.searchsorted(shares).tolist()
    return Levels(paper, paper - pale, ink)


def less(dark: Grey, level: float) -> Grey:
    """`dark` with `level` taken off, down to 0."""
    return grey(cv2.subtract(dark, np.array([float(level)])))


def mask_above(dark: Grey, threshold: float) -> Grey:
    """1 where `dark` is past the threshold, and 0 elsewhere."""
    return grey(cv2.threshold(dark, threshold, 1, cv2.THRESH_BINARY)[1])


def runs(dark: Grey, element: Grey) -> Grey:
    """The darkness that lasts for the whole length of `element`."""
    shrunk = cv2.erode(dark, element, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return grey(cv2.dilate(shrunk, element))


def has_red(page: Grey, red: Grey) -> bool:
    """Whether some marks are much paler in the red channel than the paper's own tint explains."""
    paler = cv2.subtract(red[::2, ::2], page[::2, ::2])
    return bool(np.count_nonzero(paler > cv2.mean(paler)[0] + 25) > 0.001 * paler.size)
