"""Compose fields from single characters, with the faults that real fields have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from postsort.shared.postal.places import us_place_names
from postsort.shared.reading.arrays import Grey
from postsort.shared.training.synthesis.paper import scan
from postsort.shared.training.synthesis.pens import Hand, as_written, redraw, trim

_MAKE_A_DIGIT = ("14", "17", "19", "35", "39", "49", "56", "59", "79")


class Characters(NamedTuple):
    """Ink images, 0 for paper, of one kind of writing."""

    inks: Sequence[Grey]
    labels: Sequence[str]
    """A digit or a letter each."""
    printed: bool = False

    def take(self, indices: Iterable[int]) -> Characters:
        chosen = list(indices)
        inks, labels = [self.inks[i] for i in chosen], [self.labels[i] for i in chosen]
        return Characters(inks, labels, self.printed)


def compose_pair(characters: Characters, rng: np.random.Generator) -> Grey:
    """The ink of two characters side by side."""
    hand = Hand.random(rng)
    line = _Line(hand.height, 2)
    for index in rng.integers(len(characters.inks), size=2):
        glyph = redraw(characters.inks[index], hand, rng)
        line.add(glyph, rng.uniform(0, 0.4), rng.normal(0, 0.05), join=False, rng=rng)
    return trim(line.ink)


def compose_overwritten(characters: Characters, rng: np.random.Generator) -> Grey:
    """The ink of one digit written over another, where the two make no third."""
    hand = Hand.random(rng)._replace(height=30, thinning=rng.uniform(0.6, 1))
    while True:
        pair = rng.integers(len(characters.inks), size=2)
        first, second = sorted(characters.labels[index] for index in pair)
        if first != second and "8" not in first + second and first + second not in _MAKE_A_DIGIT:
            break
    ink = np.zeros((40, 80), np.uint8)
    for index in pair:
        glyph = redraw(characters.inks[index], hand, rng)
        top, left = int(rng.integers(3, 8)), int(rng.integers(38, 43)) - glyph.shape[1] // 2
        window = ink[top : top + len(glyph), left : left + glyph.shape[1]]
        np.maximum(window, glyph, out=window)
    return trim(ink)


def compose_field(
    characters: Characters, length: int, rng: np.random.Generator, rough: bool, care: float
) -> tuple[Grey, str]:
    """A page with `length` random characters, and those characters."""
    chosen = rng.integers(len(characters.inks), size=length).tolist()
    return compose_chosen(characters, chosen, rng, rough, care, redraw)


def compose_zips(
    digits: Characters, count: int, rng: np.random.Generator
) -> Iterator[tuple[Grey, str]]:
    """Real ZIP codes as mail has them: some digits touch, and some paper and scans are poor."""
    labels, known = np.array(digits.labels), set(digits.labels)
    indices = {digit: np.flatnonzero(labels == digit) for digit in known}
    zips = [code for code in us_place_names() if known.issuperset(code)] or [labels[0] * 5]
    for number in rng.integers(len(zips), size=count):
        chosen = [int(rng.choice(indices[digit])) for digit in zips[number]]
        rough, care = rng.random() < 0.1, rng.uniform(0.7, 1)
        yield compose_chosen(digits, chosen, rng, rough, care, as_written)


def compose_chosen(
    characters: Characters,
    chosen: list[int],
    rng: np.random.Generator,
    rough: bool,
    care: float,
    draw: Callable[[Grey, Hand, np.random.Generator], Grey],
) -> tuple[Grey, str]:
    """A page with the characters at the `chosen` indices, and those characters.

    `care` runs from 0, for a scrawl, to 1 for a neat hand in a good scan.
    """
    hand, length = Hand.random(rng), len(chosen)
    hand = hand._replace(wobble=hand.wobble * (0.9 - 0.6 * care))
    unevenness = rng.uniform(0.03, 0.15 - 0.08 * care)
    if characters.printed:
        hand, unevenness = hand._replace(slant=0, wobble=0.1, thinning=hand.thinning / 2), 0.02
    spacing = rng.choice(
        [rng.uniform(0.05, 0.2), rng.uniform(0.12, 0.5), rng.uniform(0.3, 1.2)], p=[0.35, 0.55, 0.1]
    )
    crowding = 0 if characters.printed else 0.33 * (1 - care)
    line = _Line(hand.height, length)
    marks = rng.random() < (0.7 if rough else 0.15)
    joined = not characters.printed and rng.random() < (0.4 if rough else 0.12) * (1 - care)
    for place, index in enumerate(chosen):
        label = characters.labels[index]
        size = float(np.exp(rng.normal(0, unevenness)).clip(0.65, 1.4))
        rise, fall = letter_room(label)
        size *= rise + fall
        if label == "0" and not characters.printed and rng.random() < 0.3:
            size *= rng.uniform(0.65, 1)
        own = hand._replace(
            height=hand.height * size,
            stretch=hand.stretch * float(np.exp(rng.normal(0, unevenness))),
            slant=hand.slant + rng.normal(0, 1.2 * unevenness),
            thinning=float(np.clip(hand.thinning + rng.normal(0, 1.5 * unevenness), 0, 1)),
        )
        glyph = draw(characters.inks[index], own, rng)
        glyph = (glyph * np.float32(1 - min(0.4, abs(rng.normal(0, 1.5 * unevenness))))).astype(
            np.uint8
        )
        gap = max(-0.05, spacing + rng.normal(0, 0.03 + 0.7 * unevenness))
        # A thin 1 hides in its neighbour more easily than any other digit.
        beside_a_one = any(
            characters.labels[i] == "1" for i in chosen[max(0, place - 1) : place + 1]
        )
        if rng.random() < crowding * (1 + beside_a_one):
            gap = -min(rng.uniform(0, 0.25 - 0.15 * care), 0.35 * glyph.shape[1] / hand.height)
        drop = rng.normal(0, 0.55 * unevenness) + (1 - size) * rng.uniform(0, 0.5)
        if label.isalpha():
            drop = (1 - rise + fall) / 2 + rng.normal(0, 0.3 * unevenness)
        line.add(glyph, gap, drop, join=joined and rng.random() < 0.4, rng=rng)
        hyphen = length == 9 and place == 4 and label.isdigit()
        if hyphen or (marks and rng.random() < (0.7 if place == length - 1 else 0.2)):
            for _ in range(rng.integers(1, 3) if place == length - 1 else 1):
                mark, drop = _stray_mark(hand, rng, hyphen, last=place == length - 1)
                line.add(mark, rng.uniform(-0.03, 0.3), drop, join=False, rng=rng)
    if marks:
        line.spatter(rng)
    page = scan(line.finish(rng), hand.height, rng, rough, may_be_coarse=care < 1)
    return page, "".join(characters.labels[index] for index in chosen)


def letter_room(character: str) -> tuple[float, float]:
    """How far a character reaches above the base line and below it, in heights of a digit."""
    return 0.7 if character in "acegmnopqrsuvwxyz" else 1, 0.3 if character in "gjpqy" else 0


class _Line:
    """Ink set down from left to right."""

    def __init__(self, height: float, length: int) -> None:
        self.height = height
        self.ink = np.zeros((int(3 * height), int(height * (5 * length + 12))), np.uint8)
        self.frontier = np.zeros(len(self.ink), int)
        """The last inked column of each row."""
        self.end = int(height)

    def add(
        self, glyph: Grey, gap: float, drop: float, join: bool, rng: np.random.Generator
    ) -> None:
        """Set `glyph` so that it misses the ink before it by `gap` heights, or runs into it."""
        rows, columns = glyph.shape
        top = int(np.clip((len(self.ink) - rows) / 2 + drop * self.height, 0, len(self.ink) - rows))
        inked = glyph > 60
        starts = np.where(inked.any(axis=1), inked.argmax(axis=1), columns)
        frontier = self.frontier[top : top + rows]
        nestled = max((frontier - starts).max(), self.end - min(0.35 * self.height, 0.6 * columns))
        left = int(np.clip(nestled + gap * self.height, 0, self.ink.shape[1] - columns))
        if join and (near := np.flatnonzero(self.frontier > self.end - 0.25 * self.height)).size:
            y, to = int(rng.choice(near)), int(rng.integers(max(1, rows // 3)))
            ends = (int(self.frontier[y]), y), (left + int(starts[to]), top + to)
            cv2.line(
                self.ink,
                *ends,
                (int(rng.integers(130, 256)),),
                int(rng.integers(1, 3)),
                cv2.LINE_AA,
            )
        window = self.ink[top : top + rows, left : left + columns]
        np.maximum(window, glyph, out=window)
        ends_at = np.where(inked.any(axis=1), left + columns - inked[:, ::-1].argmax(axis=1), 0)
        np.maximum(frontier, ends_at, out=frontier)
        self.end = max(self.end, left + columns)

    def spatter(self, rng: np.random.Generator) -> None:
        for _ in range(rng.integers(3)):
            at = (
                int(rng.uniform(self.height / 2, self.end)),
                int(rng.uniform(0.8, 2.2) * self.height),
            )
            cv2.circle(self.ink, at, int(rng.integers(1, 3)), (int(rng.integers(120, 256)),), -1)

    def finish(self, rng: np.random.Generator) -> Grey:
        """The ink with a margin, its middle kept in the middle."""
        left, top, width, rows = cv2.boundingRect(self.ink)
        above = min(top, len(self.ink) - top - rows)
        y, x = (rng.uniform(0.03, 0.45, 2) * self.height).astype(int)
        y = max(0, above - y)
        return self.ink[y : len(self.ink) - y, max(0, left - x) : left + width + x]


def _stray_mark(
    hand: Hand, rng: np.random.Generator, hyphen: bool, last: bool
) -> tuple[Grey, float]:
    """A dot, comma, dash or double dash, and how far below the middle it goes."""
    size = hand.height
    mark = np.zeros((int(2 * size), int(2 * size)), np.uint8)
    pen = max(1, round(size * (0.11 - 0.07 * hand.thinning)))

    def stroke(y: float, length: float, degrees: float) -> None:
        dx, dy = (
            length * size * np.cos(np.radians(degrees)),
            length * size * np.sin(np.radians(degrees)),
        )
        ends = (pen + 2, int(y * size)), (pen + 2 + int(dx), int(y * size - dy))
        cv2.line(mark, *ends, (255,), pen, cv2.LINE_AA)

    if hyphen or rng.random() < (0.55 if last else 0.15):
        length = rng.uniform(0.2, 1.3 if last else 0.6)
        degrees = rng.normal(5, 14 if length < 0.6 else 7)
        stroke(1, length, degrees)
        if last and rng.random() < 0.25:
            stroke(1 + rng.uniform(0.14, 0.25), length * rng.uniform(0.7, 1.1), degrees)
        return trim(mark), rng.normal(0.05 if hyphen else 0.15, 0.13)
    if rng.random() < 0.25:
        stroke(1, rng.uniform(0.15, 0.35), rng.uniform(45, 90))
        return trim(mark), rng.normal(0.5, 0.08)
    pen += int(rng.integers(3))
    stroke(1, rng.uniform(0, 0.1), rng.uniform(-90, 90))
    return trim(mark), rng.normal(0.4, 0.1) if rng.random() < 0.75 else rng.uniform(-0.5, 0.4)
