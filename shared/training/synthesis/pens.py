"""Redraw a character as another hand and another pen might have."""

from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, rectangle

_SIZE = 44


class Hand(NamedTuple):
    height: float
    slant: float
    stretch: float
    """Of the width."""
    thinning: float
    """0 for a marker, to 1 for a sharp pencil."""
    wobble: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Hand:
        return cls(
            height=rng.uniform(28, 54),
            slant=rng.normal(0.05, 0.18),
            stretch=float(np.exp(rng.normal(0, 0.15))),
            thinning=rng.uniform(0, 1) ** 0.7,
            wobble=rng.uniform(0.3, 1.3),
        )


def trim(ink: Grey) -> Grey:
    left, top, width, height = cv2.boundingRect(
        grey(cv2.compare(ink, np.array([60.0]), cv2.CMP_GT))
    )
    return ink[top : top + height, left : left + width] if width else ink


def redraw(ink: Grey, hand: Hand, rng: np.random.Generator) -> Grey:
    """`ink` (0 for paper) in this hand, trimmed and `hand.height` pixels high."""
    ink = trim(ink)
    height, width = ink.shape
    scale = _SIZE / max(height, 0.6 * width)
    shape = _SIZE + 20, int(width * scale * hand.stretch + _SIZE * abs(hand.slant)) + 26
    turn = rng.normal(0, 0.07) * hand.wobble
    # A coarse grid of source places, jittered and then enlarged, is a smooth distortion.
    y, x = (np.mgrid[0:5, 0:5] - 2) / 5 * np.array(shape)[:, None, None]
    x, y = (
        x + rng.normal(0, 1.5 * hand.wobble, x.shape),
        y + rng.normal(0, 1.5 * hand.wobble, y.shape),
    )
    x, y = (x + (hand.slant + turn) * y) / hand.stretch, y - turn * x
    places = np.dstack([x / scale + (width - 1) / 2, y / scale + (height - 1) / 2])
    dense = cv2.resize(places.astype(np.float32), shape[::-1], interpolation=cv2.INTER_LINEAR)
    large = cv2.remap(ink, dense, None, cv2.INTER_CUBIC).astype(np.float32)

    # A stroke's ridge is where it is nearly as dark as anything close by.
    soft = cv2.GaussianBlur(large, (0, 0), 0.6 + hand.thinning**2)
    ridge = soft / np.maximum(cv2.dilate(soft, rectangle(5, 5)), 0.3 * soft.max() + 1)
    drawn = ((ridge - 0.25 - 0.47 * hand.thinning) * (700 + 900 * hand.thinning)).clip(0, 255)
    return _at_height(drawn.astype(np.uint8), hand.height, cv2.INTER_LINEAR)


def as_written(ink: Grey, hand: Hand, rng: np.random.Generator) -> Grey:
    """`ink` at the size of this hand. Redrawing may open a loop or close one, and this cannot."""
    return trim(_at_height(ink, hand.height, cv2.INTER_CUBIC))


def _at_height(ink: Grey, height: float, method: int) -> Grey:
    trimmed = trim(ink)
    factor = height / max(trimmed.shape[0], 0.5 * trimmed.shape[1])
    size = max(1, round(trimmed.shape[1] * factor)), max(1, round(trimmed.shape[0] * factor))
    return grey(cv2.resize(trimmed, size, interpolation=method))


def scribble(rng: np.random.Generator) -> Grey:
    """Ink that is no character: noise, a blot, a frame, a tangle or lines of small print."""
    ink = np.zeros((48, int(rng.integers(30, 64))), np.uint8)
    height, width = ink.shape
    kind = rng.integers(6)
    if kind < 2:
        noise = cv2.GaussianBlur(rng.normal(size=ink.shape), (0, 0), rng.uniform(0.3, 3))
        noise = noise / noise.std() - rng.uniform(-1, 1.8)
        ink = (noise * rng.choice([60, 1000])).clip(0, 255).astype(np.uint8)
    elif kind == 2:
        axes = int(rng.uniform(0.3, 0.5) * width), int(rng.uniform(0.2, 0.45) * height)
        cv2.ellipse(ink, (width // 2, height // 2), axes, rng.uniform(0, 180), 0, 360, (255,), -1)
    elif kind == 3:
        cv2.rectangle(ink, (3, 3), (width - 4, height - 4), (255,), int(rng.choice([1, 2, 3, -1])))
    elif kind == 4:
        points = rng.uniform(2, (width - 2, height - 2), (rng.integers(7, 16), 2))
        cv2.polylines(ink, [points.astype(np.int32)], False, (255,), int(rng.integers(1, 4)))
    else:
        for top in rng.integers(0, height - 4, rng.integers(2, 7)):
            left, right = sorted(rng.integers(0, width, 2))
            ink[top : top + 3, left : right + 4] = rng.integers(80, 256)
    return ink
