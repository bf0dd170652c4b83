"""A stored image drawn with block characters, two pixels to a character, for the terminal."""

import io
import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.rules import Box

MOST_ROWS = 28
GREY_RAMP = range(232, 256)
"""The greys of a 256-colour terminal, darkest first."""

Part = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def draw_picture(
    png: bytes, doubt: Box | None, columns: int, shades: bool, box: Box | None = None
) -> str:
    """The image within `columns`, with carets under the doubtful digit.

    With a `box`, the whole image is drawn with that part framed, and then that part enlarged.
    """
    with Image.open(io.BytesIO(png)) as image:
        page = image.convert("L")
    if box is None:
        return _draw_part(page, _inked_part(np.asarray(page)), doubt, columns, shades)
    part = _with_border(
        [round(share * side) for share, side in zip(box, page.size * 2, strict=True)], page.size
    )
    ink = 0 if np.median(np.asarray(page)) > 127 else 255
    # The frame must be as thick as one of the terminal's pixels to show.
    thickness = math.ceil(max(page.width / columns, page.height / (2 * MOST_ROWS)))
    # Strokes are thickened too, or the address would vanish from so small a picture.
    thicken = cv2.dilate if ink else cv2.erode
    framed = Image.fromarray(thicken(np.asarray(page), np.ones((1 + thickness // 2,) * 2)))
    outside = [edge + thickness * way for edge, way in zip(part, (-1, -1, 1, 1), strict=True)]
    ImageDraw.Draw(framed).rectangle(outside, outline=ink, width=thickness)
    whole = _draw_part(framed, (0, 0, *page.size), None, columns, shades)
    return f"{whole}\n\n{_draw_part(page, part, doubt, columns, shades)}"


def stacked_png(pngs: Sequence[bytes]) -> bytes:
    """A piece's sides in one file, one above the other."""
    if len(pngs) == 1:
        return pngs[0]
    sides = [Image.open(io.BytesIO(png)) for png in pngs]
    size = max(side.width for side in sides), sum(side.height for side in sides)
    sheet, top, file = Image.new("L", size, 255), 0, io.BytesIO()
    for side in sides:
        sheet.paste(side, (0, top))
        top += side.height
    sheet.save(file, "PNG")
    return file.getvalue()


def _draw_part(
    page: Image.Image, place: Part, doubt: Box | None, columns: int, shades: bool
) -> str:
    left, part = place[0], page.crop(place)
    scale = min(columns / part.width, 2 * MOST_ROWS / part.height, 1.0)
    size = max(1, round(part.width * scale)), 2 * max(1, round(part.height * scale / 2))
    small = part.resize(size, Image.Resampling.LANCZOS)
    pixels = np.asarray(ImageOps.autocontrast(small) if _ink(np.asarray(part)).any() else small)
    lines = _in_shades(pixels) if shades else _in_blocks(pixels)
    if doubt:
        first, last = (round((side * page.width - left) * scale) for side in doubt[::2])
        lines.append((" " * max(first, 0)).ljust(max(last, first + 1), "^")[: size[0]])
    return "\n".join(lines)


def _ink(pixels: Grey) -> np.ndarray:
    """What stands out from the paper, be it darker or lighter."""
    contrast = np.abs(pixels - np.median(pixels))
    return np.asarray(contrast > max(24, 0.4 * contrast.max()))


def _inked_part(pixels: Grey) -> Part:
    """The ink with a border of paper: a terminal has few pixels to spend on the rest."""
    height, width = pixels.shape
    inked = Image.fromarray(_ink(pixels)).getbbox()
    return _with_border(inked or (0, 0, width, height), (width, height))


def _with_border(part: Sequence[int], size: tuple[int, int]) -> Part:
    (left, top, right, bottom), (width, height) = part, size
    border = max(3, (bottom - top) // 4)
    return (
        max(left - border, 0),
        max(top - border, 0),
        min(right + border, width),
        min(bottom + border, height),
    )


def _in_shades(pixels: Grey) -> list[str]:
    greys = GREY_RAMP.start + pixels.astype(int) * len(GREY_RAMP) // 256
    return [
        "".join(f"\x1b[38;5;{upper};48;5;{lower}m▀" for upper, lower in pair.T) + "\x1b[0m"
        for pair in greys.reshape(-1, 2, pixels.shape[1])
    ]


def _in_blocks(pixels: Grey) -> list[str]:
    ink = _ink(pixels).astype(int)
    return ["".join(" ▀▄█"[halves] for halves in row) for row in ink[::2] + 2 * ink[1::2]]
