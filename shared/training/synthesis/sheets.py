"""A sheet of paper to write and print on, and the pictures that scanners and phones take of it."""

from collections.abc import Sequence

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.image.ink import grey, rescale
from postsort.shared.training.synthesis.paper import clouds
from postsort.shared.training.synthesis.writers import BASELINE, CAP_HEIGHT, Writer

Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


class Sheet:
    def __init__(self, inches: tuple[float, float], dpi: float, shade: float) -> None:
        self.dpi = dpi
        self.width, self.height = round(inches[0] * dpi), round(inches[1] * dpi)
        self.page: Floats = np.full((self.height, self.width), shade, np.float32)

    def stamp(self, ink: Grey, left: float, top: float, darkness: float) -> Rectangle:
        x, y = max(0, int(left)), max(0, int(top))
        window = self.page[y : y + ink.shape[0], x : x + ink.shape[1]]
        window *= 1 - ink[: window.shape[0], : window.shape[1]] * np.float32(darkness / 255)
        return x, y, x + window.shape[1], y + window.shape[0]

    def frame(self, box: Sequence[float], darkness: float, inches: float = 0.01) -> None:
        left, top, right, bottom = map(int, box)
        ink = np.zeros((bottom - top + 5, right - left + 5), np.uint8)
        pen = max(1, round(inches * self.dpi))
        cv2.rectangle(ink, (2, 2), (right - left + 2, bottom - top + 2), (255,), pen)
        self.stamp(ink, left - 2, top - 2, darkness)


def write_block(
    writer: Writer, lines: Sequence[str], height: float, rng: np.random.Generator
) -> Grey:
    """The ink of some lines whose capitals are `height` pixels high."""
    pitch = CAP_HEIGHT * (rng.uniform(1.45, 2.1) if writer.printed else rng.uniform(1.55, 2.5))
    indent = 0 if writer.printed or rng.random() < 0.5 else rng.uniform(0, 45)
    inks = [writer.write(line, rng).ink for line in lines]
    size = int(pitch * len(lines)) + 2 * BASELINE + 90, max(ink.shape[1] for ink in inks) + 600
    block = np.zeros(size, np.uint8)
    for number, ink in enumerate(inks):
        ragged = 0 if writer.printed else abs(rng.normal(0, 14))
        if not writer.printed:
            shear = np.array([[1, 0, 0], [rng.normal(0, 0.012), 1, 20]])
            ink = grey(cv2.warpAffine(ink, shear, (ink.shape[1], len(ink) + 40)))
        x, y = int(number * indent + ragged), int(number * pitch)
        window = block[y : y + len(ink), x : x + ink.shape[1]]
        np.maximum(window, ink, out=window)
    x, y, across, down = cv2.boundingRect(block)
    return rescale(block[y : y + down, x : x + across], height / CAP_HEIGHT)


def scanned(sheet: Sheet, rng: np.random.Generator, may_be_one_bit: bool = True) -> Grey:
    border = int(sheet.dpi * rng.uniform(0.03, 0.25)) * (rng.random() < 0.7)
    size = sheet.width + 2 * border, sheet.height + 2 * border
    turn = cv2.getRotationMatrix2D((sheet.width / 2, sheet.height / 2), rng.normal(0, 1.1), 1)
    turn[:, 2] += border
    backing = float(rng.choice([15, 245]))
    page = np.asarray(cv2.warpAffine(sheet.page, turn, size, borderValue=(backing,)), np.float32)
    page *= np.linspace(rng.uniform(0.85, 1), rng.uniform(0.85, 1), size[0], dtype=np.float32)
    if may_be_one_bit and rng.random() < 0.15:
        level = rng.uniform(0.58, 0.72) * np.median(page[::9, ::9])
        return np.where(cv2.GaussianBlur(page, (0, 0), 0.6) < level, 0, 255).astype(np.uint8)
    return _digitised(page, rng.uniform(0.4, 0.9), rng)


def photographed(sheet: Sheet, rng: np.random.Generator, room: float) -> Grey:
    """From a little aside, under uneven light, with `room` times its size of table around it."""
    sides = np.array([sheet.width, sheet.height])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * sides
    angle = rng.normal(0, 0.05)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    size = (sides + room * sides.max() * rng.uniform(0.5, 1.5, 2)).astype(int)
    moved = (corners - sides / 2 + rng.normal(0, 0.022, (4, 2)) * sides) @ turn + size / 2
    view = cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))
    shape = int(size[1]), int(size[0])
    grain = rng.uniform(0, 18) * clouds(shape, rng, rng.uniform(4, 60))
    page = np.asarray(rng.uniform(40, 190) + grain, np.float32)
    cv2.warpPerspective(sheet.page, view, shape[::-1], page, borderMode=cv2.BORDER_TRANSPARENT)
    light = clouds(shape, rng, 0.6 * sides.max())
    page *= rng.uniform(0.6, 0.95) * (1 + 0.08 * light)
    if rng.random() < 0.4:
        page *= 1 - rng.uniform(0.15, 0.4) * (12 * light).clip(0, 1)
    return _digitised(page, rng.uniform(0.6, 1.2), rng)


def _digitised(page: Floats, blur: float, rng: np.random.Generator) -> Grey:
    noise = rng.standard_normal(page.shape, np.float32) * np.float32(rng.uniform(0, 4))
    pixels = (cv2.GaussianBlur(page, (0, 0), blur) + noise).clip(0, 255).astype(np.uint8)
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 92))])
    return grey(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
