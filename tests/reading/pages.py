"""Draw pages for the reader's tests, from the bundled sample and Pillow's own font."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from postsort.shared.postal.places import us_place_names
from postsort.shared.sample import compose_code


def random_codes(count, length=5, seed=0):
    rng = np.random.default_rng([seed, length])
    return ["".join(map(str, rng.integers(10, size=length))) for _ in range(count)]


def real_zips(count):
    return np.random.default_rng(0).choice(list(us_place_names()), count).tolist()


def handwrite(code, seed=0):
    return compose_code(code, np.random.default_rng([seed, int(code.replace("-", ""))]))


def typeset(text, size=40):
    font = ImageFont.load_default(size)
    image = Image.new("L", (int(font.getlength(text)) + size, 2 * size), 255)
    ImageDraw.Draw(image).text((size // 2, size // 3), text, font=font, fill=0)
    return np.array(image)


def in_boxes(code, shade=0, gap=10, line=2, side=(62, 80)):
    """One box a character; a space leaves its box empty. With no gap they share their walls."""
    width, height = side
    page = np.full((height + 40, len(code) * (width + gap) + 40), 255, np.uint8)
    for place, digit in enumerate(code):
        left = 20 + place * (width + gap)
        cv2.rectangle(page, (left, 20), (left + width, 20 + height), shade, line)
        if digit != " ":
            glyph = handwrite(digit, seed=int(code.replace(" ", "0")) + place)
            paste(page, glyph, left + (width - glyph.shape[1]) // 2 - 2, 16 + (height - 80) // 2)
    return page


def paste(page, piece, left, top):
    piece = piece[:, max(0, -left) :]
    window = page[top : top + piece.shape[0], max(0, left) : max(0, left) + piece.shape[1]]
    np.minimum(window, piece[: window.shape[0], : window.shape[1]], out=window)
    return page


def on_sheet(piece, size=(2339, 1654), at=(700, 1300)):
    return paste(np.full(size, 255, np.uint8), piece, *at)


def envelope(return_code, destination):
    page = np.full((900, 1900), 255, np.uint8)
    paste(page, typeset("Sender", 30), 40, 30)
    paste(page, handwrite(return_code), 40, 90)
    paste(page, typeset("12 High Street", 50), 700, 420)
    return paste(page, handwrite(destination), 700, 540)


def letter(destination, sender=()):
    page = np.full((900, 1900), 255, np.uint8)
    for row, line in enumerate(sender):
        paste(page, typeset(line, 28), 40, 30 + 40 * row)
    for row, line in enumerate(destination):
        paste(page, typeset(line, 40), 700, 420 + 60 * row)
    return page


def tilted(page, degrees):
    return np.array(Image.fromarray(page).rotate(degrees, Image.BICUBIC, True, fillcolor=255))


def underlined(page, row=68):
    return cv2.line(page.copy(), (0, row), (page.shape[1], row), 0, 2)


def shaded(page):
    return (page * np.linspace(0.45, 1, page.shape[1]) * 0.8 + 30).astype(np.uint8)


def patterned(page):
    y, x = np.indices(page.shape)
    waves = np.sin((y + 5 * np.sin(x / 17) + x / 3) * 0.9) > 0.6
    return (page * (0.9 - 0.2 * waves)).astype(np.uint8)


def pencilled(page):
    large = cv2.resize(page, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    ink = cv2.GaussianBlur(255 - large, (0, 0), 5).astype(np.float32)
    ridge = (ink > 0.93 * cv2.dilate(ink, np.ones((7, 7)))) & (ink > 60)
    return (240 - 70 * ridge).astype(np.uint8)


def markered(page):
    return cv2.erode(page, np.ones((3, 3), np.uint8))


def dotted(page):
    page = np.pad(page, ((0, 0), (0, 50)), constant_values=255)
    cv2.circle(page, (8, 64), 3, 0, -1)
    cv2.circle(page, (page.shape[1] - 52, 66), 3, 0, -1)
    return cv2.line(page, (page.shape[1] - 40, 46), (page.shape[1] - 12, 44), 0, 4)


def noisy(page, spread=12):
    noise = np.random.default_rng(page.shape[1]).normal(0, spread, page.shape)
    return (page * 0.7 + 40 + noise).clip(0, 255).astype(np.uint8)


def scaled(page, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(page, None, fx=factor, fy=factor, interpolation=method)
