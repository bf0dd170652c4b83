"""Write a line of text in a typeface or by hand, and keep which character each pixel is of."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey
from postsort.shared.training.synthesis.addresses import pick
from postsort.shared.training.synthesis.fields import Characters, letter_room
from postsort.shared.training.synthesis.paper import clouds
from postsort.shared.training.synthesis.pens import Hand, redraw
from postsort.shared.training.synthesis.strokes import FORMS, draw_strokes

CAP_HEIGHT = 40
BASELINE = 76
_ROWS = 116


class Glyph(NamedTuple):
    ink: Grey
    left: float
    top: float
    """From the pen's place on the base line."""
    advance: float


class Written(NamedTuple):
    """Capitals are CAP_HEIGHT high, and stand on the row BASELINE."""

    ink: Grey
    owners: Grey
    """1 more than the index in the text of the character that each pixel is of."""


class Typeface:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path, the typeface that comes with Pillow."""

        def load(size: float) -> ImageFont.FreeTypeFont:
            font = ImageFont.truetype(path, size) if path else ImageFont.load_default(size)
            assert isinstance(font, ImageFont.FreeTypeFont)
            return font

        trial = load(100)
        height = np.median([-trial.getbbox(letter, anchor="ls")[1] for letter in "HEMTA"])
        self._font = load(100 * CAP_HEIGHT / float(height))
        self._glyphs: dict[str, Glyph] = {}

    def glyph(self, character: str) -> Glyph:
        if character not in self._glyphs:
            left, top, right, bottom = map(int, self._font.getbbox(character, anchor="ls"))
            image = Image.new("L", (max(1, right - left), max(1, bottom - top)))
            ImageDraw.Draw(image).text((-left, -top), character, 255, self._font, "ls")
            advance = self._font.getlength(character)
            self._glyphs[character] = Glyph(np.array(image), left, top, advance)
        return self._glyphs[character]


@dataclass(frozen=True)
class Writer:
    """One printer or one person."""

    glyph: Callable[[str], Glyph]
    printed: bool
    tracking: float
    """Added to each advance, in pixels."""
    space: float
    slant: float = 0.0
    stretch: float = 1.0
    wobble: float = 0.0

    def write(self, text: str, rng: np.random.Generator) -> Written:
        ink, owners = np.zeros((2, _ROWS, 110 * len(text) + 160), np.uint8)
        x = 80.0
        for index, character in enumerate(text):
            if character == " ":
                x += self.space * math.exp(rng.normal(0, 0.25 * self.wobble))
                continue
            glyph = self.glyph(character)
            top = max(0, round(BASELINE + glyph.top + rng.normal(0, 1.1 * self.wobble)))
            left = max(0, round(x + glyph.left))
            window = slice(top, top + len(glyph.ink)), slice(left, left + glyph.ink.shape[1])
            part = glyph.ink[: ink[window].shape[0], : ink[window].shape[1]]
            owners[window][part > ink[window]] = index + 1
            np.maximum(ink[window], part, out=ink[window])
            x += max(3, glyph.advance + self.tracking + rng.normal(0, 1.2 * self.wobble))
        end = int(x) + 80
        return self._distorted(ink[:, :end], owners[:, :end], rng)

    def _distorted(self, ink: Grey, owners: Grey, rng: np.random.Generator) -> Written:
        shape = _ROWS, int(ink.shape[1] * self.stretch)
        y, x = np.indices(shape, np.float32)
        x = x / np.float32(self.stretch) + np.float32(self.slant) * (y - BASELINE)
        if self.wobble:
            x += 1.5 * self.wobble * clouds(shape, rng, 22)
            y += self.wobble * (1.3 * clouds(shape, rng, 22) + 2 * clouds(shape, rng, 260))
        return Written(
            grey(cv2.remap(ink, x, y, cv2.INTER_LINEAR)),
            grey(cv2.remap(owners, x, y, cv2.INTER_NEAREST)),
        )


class Writers:
    """Draws writers at random from typefaces and from people's single characters."""

    def __init__(
        self,
        printed: Sequence[Typeface],
        handwritten: Sequence[Typeface],
        digits: Characters,
        letters: Characters | None = None,
    ) -> None:
        self._printed, self._handwritten = printed, handwritten
        self._inks: defaultdict[str, list[Grey]] = defaultdict(list)
        for characters in filter(None, (digits, letters)):
            for ink, label in zip(characters.inks, characters.labels, strict=True):
                self._inks[label].append(ink)
        self._has_letters = letters is not None

    def printer(self, rng: np.random.Generator) -> Writer:
        face = pick(self._printed, rng)
        tracking = rng.uniform(-1.5, 5) if rng.random() < 0.3 else 0
        space = face.glyph(" ").advance + tracking
        return Writer(face.glyph, True, tracking, space, stretch=math.exp(rng.normal(0, 0.05)))

    def person(self, rng: np.random.Generator) -> Writer:
        """Letters from a typeface of handwriting or from strokes; digits mostly from people."""
        faces = self._handwritten or self._printed
        face = pick(faces, rng)
        in_face = bool(self._handwritten) and rng.random() < 0.62
        real_digits = not in_face or rng.random() < 0.75
        real_letters = self._has_letters and rng.random() < 0.55
        hand = Hand.random(rng)._replace(slant=0, thinning=rng.uniform(0.45, 1))
        small, digit_size = rng.uniform(0.52, 0.78), rng.uniform(0.8, 1.15)
        gap, digit_gap = rng.uniform(1, 9), rng.uniform(0, 11)

        def glyph(character: str) -> Glyph:
            if character.isdigit() and real_digits:
                rise, fall, room = digit_size, rng.normal(0, 0.03), digit_gap
            elif character in FORMS and character.isalpha() and not in_face:
                (rise, fall), room = letter_room(character), gap
                rise = small if rise < 1 else rise
            else:
                return face.glyph(character)
            if (inks := self._inks[character]) and (character.isdigit() or real_letters):
                ink = pick(inks, rng)
            else:
                ink = draw_strokes(pick(FORMS[character], rng), rng)
            height = CAP_HEIGHT * (rise + fall) * math.exp(rng.normal(0, 0.07))
            ink = redraw(ink, hand._replace(height=height, wobble=0.5 * hand.wobble), rng)
            advance = ink.shape[1] + room + rng.normal(0, 2)
            return Glyph(ink, room / 2, fall * CAP_HEIGHT - len(ink), advance)

        return Writer(
            glyph,
            printed=False,
            tracking=rng.uniform(-1, 3) if rng.random() < 0.5 else 0,
            space=rng.uniform(14, 38),
            slant=rng.normal(0.06, 0.14),
            stretch=math.exp(rng.normal(0, 0.13)),
            wobble=rng.uniform(0.3, 1.2),
        )
