"""Turn and crop a page as the job's rules ask, and carry boxes between the two."""

import math

import numpy as np
from PIL import Image

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.locate.field_row import Affine, affine, box_on_page
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Box, Rules


def frame_page(page: Grey, rules: Rules) -> Grey:
    """The part of the page that is read."""
    page = turn_page(page, rules.rotate or 0)
    if rules.region:
        height, width = page.shape
        left, top, right, bottom = rules.region
        x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
        page = page[y : max(y + 1, round(bottom * height)), x : max(x + 1, round(right * width))]
    return np.ascontiguousarray(page)


def turn_page(page: Grey, degrees: float) -> Grey:
    """The whole page, turned clockwise."""
    if degrees % 90:
        paper = int(np.median(page))
        turned = Image.fromarray(page).rotate(
            -degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=paper
        )
        return np.asarray(turned)
    return np.ascontiguousarray(np.rot90(page, -int(degrees // 90))) if degrees else page


def turn_box(box: Box, shape: tuple[int, ...], degrees: float, back: bool = False) -> Box:
    """Where a box on a page of `shape` stands after `turn_page`; with `back`, the reverse."""
    if not degrees:
        return box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    height, width = shape
    turned = abs(width * cos) + abs(height * sin), abs(width * sin) + abs(height * cos)
    before, after, sin = (turned, (width, height), -sin) if back else ((width, height), turned, sin)
    corners = [((x - 0.5) * before[0], (y - 0.5) * before[1]) for x in box[::2] for y in box[1::2]]
    xs = [(x * cos - y * sin) / after[0] + 0.5 for x, y in corners]
    ys = [(x * sin + y * cos) / after[1] + 0.5 for x, y in corners]
    return clip_box((min(xs), min(ys), max(xs), max(ys)))


def clip_box(box: Box) -> Box:
    left, top, right, bottom = [0.0 if x < 0 else 1.0 if x > 1 else round(x, 4) for x in box]
    return left, top, right, bottom


def fractions_of(box: Box, from_page: Affine, page_shape: tuple[int, ...]) -> Box:
    """A box in the pixels of an image made from a page, as fractions of that page."""
    left, top, right, bottom = map(float, box_on_page(box, from_page))
    height, width = page_shape
    return clip_box((left / width, top / height, right / width, bottom / height))


def moved_to_page(
    reading: Reading, shape: tuple[int, ...], from_page: Affine, page_shape: tuple[int, ...]
) -> Reading:
    """A reading of an image of `shape`, as one of the page that the image was made from."""
    to_fractions = affine(1 / shape[1], 0, 0, 0, 1 / shape[0], 0) @ from_page
    doubt, box = (
        each and fractions_of(each, to_fractions, page_shape)
        for each in (reading.doubt, reading.box)
    )
    return reading._replace(doubt=doubt, box=box)


def unframe(reading: Reading, shape: tuple[int, ...], rules: Rules) -> Reading:
    """A reading of the framed page, as one of the page of `shape` that it was framed from."""
    x, y, x_end, y_end = rules.region or (0, 0, 1, 1)
    width, height, degrees = x_end - x, y_end - y, rules.rotate or 0

    def on_page(box: Box | None) -> Box | None:
        if box is None:
            return None
        whole = x + box[0] * width, y + box[1] * height, x + box[2] * width, y + box[3] * height
        return clip_box(turn_box(whole, shape, degrees, back=True))

    turn = (degrees + reading.turn) % 360
    return reading._replace(doubt=on_page(reading.doubt), box=on_page(reading.box), turn=turn)
