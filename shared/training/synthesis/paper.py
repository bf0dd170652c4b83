"""Put ink on paper as a scanner might see it: ruled, patterned, tilted, blurred and noisy."""

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.image.ink import grey, rescale


def scan(
    ink: Grey, height: float, rng: np.random.Generator, rough: bool, may_be_coarse: bool
) -> Grey:
    """A dark-on-light page from `ink`, whose writing is `height` pixels high."""
    dark: Floats = ink / np.float32(255)
    if rng.random() < 0.1:
        dark *= (1.25 - 0.3 * clouds(dark.shape, rng, 3) ** 2).clip(0, 1)
    if rough:
        dark *= (0.85 + 0.17 * clouds(dark.shape, rng, height / 4)).clip(0.3, 1)
    if rng.random() < (0.6 if rough else 0.08):
        dark = np.maximum(dark, _underline(dark.shape, height, rng))
    if rng.random() < 0.2:
        dark = _tilt(dark, rng.uniform(-10, 10))
    if rough:
        dark = 1 - (1 - dark) * (1 - _pattern(dark.shape, rng) * np.float32(rng.uniform(0.08, 0.4)))
    blur = rng.uniform(0.5, 0.034 * height + 0.3) if rough else rng.uniform(0.3, 0.9)
    dark = cv2.GaussianBlur(dark, (0, 0), blur).astype(np.float32)
    if may_be_coarse and not rough and rng.random() < 0.14:
        # Small print and a coarse scan leave a digit a dozen rows or two.
        coarse = rng.uniform(12, 24) / height
        dark = np.asarray(
            cv2.resize(dark, None, fx=coarse, fy=coarse, interpolation=cv2.INTER_AREA)
        )
        dark = cv2.GaussianBlur(dark, (0, 0), rng.uniform(0.3, 0.8)).astype(np.float32)
    if not rough and rng.random() < 0.15:
        return np.where(dark > rng.uniform(0.25, 0.45) * dark.max(), 0, 255).astype(np.uint8)
    shade = np.linspace(
        rng.uniform(150, 255), rng.uniform(150, 255), dark.shape[1], dtype=np.float32
    )
    page = shade * (1 - dark * np.float32(rng.uniform(0.45, 0.95)))
    page += rng.standard_normal(page.shape, np.float32) * np.float32(rng.uniform(0, 5))
    return np.asarray(page.clip(0, 255), np.uint8)


def rescan(page: Grey, rng: np.random.Generator) -> Grey:
    """A real page as it might have come out another time: stretched, leaning and warped."""
    height, width = page.shape
    scale = rng.uniform(0.9, 1.25) * min(1, 1000 / max(height, width))
    stretch, slant, turn = np.exp(rng.normal(0, 0.12)), rng.normal(0, 0.12), rng.normal(0, 0.015)
    shape = round(height * scale) + 1, round(width * scale * stretch + abs(slant) * height) + 1
    y, x = np.indices(shape, np.float32) - np.array(shape, np.float32)[:, None, None] / 2
    size, wobble = min(shape[0], 60) / 2.5, rng.uniform(0, 0.028) * min(shape[0], 60)
    x, y = x + wobble * clouds(shape, rng, size), y + wobble * clouds(shape, rng, size)
    x, y = (x + slant * y) / (scale * stretch) + width / 2, (y + turn * x) / scale + height / 2
    places = x.astype(np.float32), y.astype(np.float32)
    return grey(cv2.remap(page, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def clouds(shape: tuple[int, ...], rng: np.random.Generator, size: float) -> Floats:
    """Smooth noise, of about unit spread, with features `size` pixels across."""
    coarse = rng.standard_normal((int(shape[0] / size) + 2, int(shape[1] / size) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _underline(shape: tuple[int, ...], height: float, rng: np.random.Generator) -> Floats:
    line = np.zeros(shape, np.uint8)
    y = shape[0] / 2 + height * rng.uniform(0.45, 0.75)
    ends = (0, int(y + rng.normal(0, 0.7))), (shape[1], int(y + rng.normal(0, 0.7)))
    cv2.line(line, *ends, (255,), int(rng.integers(1, 3)), cv2.LINE_AA)
    return line * np.float32(rng.uniform(0.4, 1) / 255)


def _tilt(dark: Floats, degrees: float) -> Floats:
    height, width = dark.shape
    extra = int(width * abs(np.sin(np.radians(degrees))))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    turn[1, 2] += extra / 2
    return np.asarray(cv2.warpAffine(dark, turn, (width, height + extra)), np.float32)


def _pattern(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Security print: one or two families of wavy lines, or a mottle."""
    if rng.random() < 0.25:
        return (0.3 + 0.3 * clouds(shape, rng, rng.uniform(1.5, 4))).clip(0, 1)
    y, x = np.indices(shape, np.float32)
    pattern = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 3)):
        angle, spacing = rng.uniform(0, np.pi), rng.uniform(3.5, 12)
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        along += clouds(shape, rng, 60) * rng.uniform(0, 8)
        pattern = np.maximum(
            pattern, 1 - np.abs(along % spacing - spacing / 2) / rng.uniform(0.8, 1.4)
        )
    return pattern


def scan_text(ink: Grey, scale: float, rng: np.random.Generator) -> Grey:
    """A line of `ink` as it comes out at `scale` times its size: heavier or lighter, and noisy."""
    weight = rng.random()
    if weight < 0.25:
        ink = grey(cv2.dilate(ink, np.ones((2, 2) if weight > 0.07 else (3, 3), np.uint8)))
    blurred = cv2.GaussianBlur(
        rescale(ink, scale) / np.float32(255), (0, 0), rng.uniform(0.3, 0.95)
    )
    dark = np.asarray(blurred / max(0.05, blurred.max()), np.float32)
    dark += rng.standard_normal(dark.shape, np.float32) * np.float32(rng.uniform(0, 0.03))
    if rng.random() < 0.18:
        return np.where(dark > rng.uniform(0.25, 0.55), 0, 255).astype(np.uint8)
    page = rng.uniform(150, 250) * (1 - dark * np.float32(rng.uniform(0.3, 0.95)))
    return np.asarray(page.clip(0, 255), np.uint8)
