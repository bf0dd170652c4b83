"""Fit the text model, on composed lines and on real handwritten words."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, row_maxima
from postsort.shared.reading.field.lattice import Lattice, turn_context
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.image.ink import grey, rectangle, rescale
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, affine
from postsort.shared.reading.model.features import TURNED
from postsort.shared.reading.model.model import CONTEXT_FEATURES
from postsort.shared.reading.text import characters as classes
from postsort.shared.reading.text.characters import CLASSES, OUTPUTS, PRINTED, UPRIGHT, class_of
from postsort.shared.reading.text.strips import row_of_strip, strip_darkness
from postsort.shared.reading.text.text_line import FAR, PricedLine, text_lattice
from postsort.shared.reading.text.text_model import TextModel
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.least_squares import Targets, blank_quadratic, fit_quadratic
from postsort.shared.training.synthesis.addresses import practice_line
from postsort.shared.training.synthesis.paper import rescan, scan_text
from postsort.shared.training.synthesis.writers import CAP_HEIGHT, Writers

_COMPONENTS, _SCREEN_COMPONENTS = 123, 43
"""With the context and a constant, they make whole vectors of 16 terms."""
_RIDGE = 2.0
_WHOLE, _NEARLY, _PART = 0.88, 0.72, 0.62
"""Shares of ink in common with a character: above the first a glyph is that character, as is the
best one above the second, and below the third it is not."""
_NON_CHARACTERS = 26
"""The most that one line gives."""
_ALIKE_BY_HAND = {"0": "O", "O": "0", "o": "0", "1": "IL(", "I": "1L", "l": "1I", "/": "1IL"}
_ALIKE_IN_PRINT = {"I": "L", "l": "I"}
_STRIP_HEIGHT = 34


class TextExamples(NamedTuple):
    features: Floats
    context: Floats
    targets: Targets

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def fit_text_model(
    writers: Writers, words: Samples | None, rounds: Sequence[int], say: Callable[[str], None]
) -> TextModel:
    """Each of `rounds` adds so many lines. Later ones keep the cuts that the model mistakes."""
    model: TextModel | None = None
    parts: list[TextExamples] = []
    for number, count in enumerate(rounds):
        rng = np.random.default_rng(number)
        found = [_composed_examples(writers, model, rng) for _ in range(count)]
        if model and words:
            for index in rng.integers(len(words), size=count // 4):
                page = rescan(rescale(words.pages[index], 1.4), rng)
                found.append(_word_examples(page, words.labels[index], model, rng))
        parts = [TextExamples.join([*parts, *filter(None, found)])]
        del found
        say(f"text: fitting {len(parts[0].features):,} glyphs")
        model = _fit(parts[0])
    assert model
    return model


def _fit(examples: TextExamples) -> TextModel:
    features, context, targets = examples
    best = targets[:, :CLASSES].max(axis=1, keepdims=True)
    whole = features[np.flatnonzero(best > 0)[::3]]
    # The screen must pass characters that are upside down too, since they tell the way up.
    passes = np.where(targets[:, UPRIGHT, None] != 0, 1, best).astype(np.int8)
    screen = blank_quadratic(None, features, _SCREEN_COMPONENTS, CONTEXT_FEATURES, 1)
    blank = blank_quadratic(None, whole, _COMPONENTS, CONTEXT_FEATURES, OUTPUTS)
    return TextModel(
        fit_quadratic(screen, features, context, passes, _RIDGE),
        fit_quadratic(blank, features, context, targets, _RIDGE),
    )


def _lattice_of(page: Grey, height: float) -> Lattice | None:
    scale = _STRIP_HEIGHT / height
    dark = strip_darkness(rescale(page, scale), _STRIP_HEIGHT)
    row = row_of_strip(dark, affine(scale, 0, 0, 0, scale, 0))
    return row and text_lattice(draw_line(row, FIRST_SETTINGS))


def _composed_examples(
    writers: Writers, model: TextModel | None, rng: np.random.Generator
) -> TextExamples | None:
    writer = writers.printer(rng) if rng.random() < 0.33 else writers.person(rng)
    text = practice_line(rng)
    ink, owners = writer.write(text, rng)
    height = rng.uniform(11, 32) if writer.printed else rng.uniform(17, 44)
    page = scan_text(ink, height / CAP_HEIGHT, rng)
    if not (lattice := _lattice_of(page, height)):
        return None
    line, shrink = lattice.line, page.shape[1] / ink.shape[1]
    # Blur spreads the ink past the pixels that it was written on.
    owners = np.where(owners > 0, owners, grey(cv2.dilate(owners, rectangle(7, 7))))
    warp = (line.from_page @ affine(shrink, 0, 0, 0, shrink, 0))[:2]
    owners = grey(cv2.warpAffine(owners, warp, line.ink.shape[::-1], flags=cv2.INTER_NEAREST))
    return _examples(lattice, owners, text, writer.printed, model, rng)


def _word_examples(
    page: Grey, text: str, model: TextModel, rng: np.random.Generator
) -> TextExamples | None:
    """Of a real word, whose letters are found by the model so far."""
    if not (lattice := _lattice_of(page, _STRIP_HEIGHT)):
        return None
    text, glyphs = text.replace(" ", ""), np.arange(len(lattice.spans))
    priced = PricedLine(lattice, glyphs, model.scores(*lattice.describe(glyphs)))
    path, cost = _align(priced, [class_of(character) for character in text])
    if cost > priced.before[-1] + 3 * len(text):
        return None
    owners, columns = np.zeros_like(lattice.line.ink), np.arange(lattice.line.ink.shape[1])
    for index, glyph in enumerate(path):
        left, right = lattice.seams.paths[lattice.spans[glyph], :, None]
        owners[(left <= columns) & (columns < right)] = index + 1
    return _examples(lattice, owners, text, False, model, rng)


def _align(line: PricedLine, wanted: list[int]) -> tuple[list[int], float]:
    """The glyph of each wanted class on the cheapest path that spells them, and its cost."""
    totals = np.full((line.last + 1, len(wanted) + 1), FAR, np.float32)
    totals[0, 0] = 0
    came_by = np.zeros(totals.shape, np.int32)
    costs = line.costs[:, wanted]
    for glyph in np.flatnonzero(line.free < 8).tolist():
        left, right = line.spans[glyph]
        read = np.concatenate([[FAR], totals[left, :-1] + costs[glyph]])
        for tried, step in (read, glyph), (totals[left] + line.skips[glyph] + 1, ~glyph):
            better = tried < totals[right]
            totals[right, better], came_by[right, better] = tried[better], step
    path: list[int] = []
    seam = line.last
    while seam > 0 and totals[-1, -1] < FAR:
        step = int(came_by[seam, len(wanted) - len(path)])
        path += [step] * (step >= 0)
        seam = line.spans[max(step, ~step), 0]
    return path[::-1], float(totals[-1, -1])


def _likeness(lattice: Lattice, owners: Grey, count: int) -> tuple[Floats, Floats, Floats]:
    """The share of ink that each glyph has in common with each character, the share of each
    character's ink that it holds, and its own ink.
    """
    ink, paths = lattice.line.ink, lattice.seams.paths
    ys, xs = np.nonzero(ink)
    owned = np.zeros((len(ys), count + 1), np.float32)
    owned[np.arange(len(ys)), owners[ys, xs]] = ink[ys, xs] / 255
    before = (xs < paths[:, ys]).astype(np.float32) @ owned
    held = (before[lattice.spans[:, 1]] - before[lattice.spans[:, 0]]).clip(0)
    masses = held.sum(axis=1, keepdims=True)
    return (
        (held / (masses + before[-1] - held + 1e-3))[:, 1:],
        (held / (before[-1] + 1e-3))[:, 1:],
        masses[:, 0],
    )


def _examples(
    lattice: Lattice,
    owners: Grey,
    text: str,
    printed: bool,
    model: TextModel | None,
    rng: np.random.Generator,
) -> TextExamples:
    likeness, held, masses = _likeness(lattice, owners, len(text))
    # A dash or a thin 1 adds little ink to its neighbour, but must not be lost in it.
    matters = np.array([character not in " .,:" for character in text])
    is_pair = np.count_nonzero((held > 0.75) & matters, axis=1) > 1
    likeness[is_pair] = 0
    nearest = likeness.argmax(axis=1)
    share = likeness.max(axis=1)
    is_best = (share >= likeness.max(axis=0)[nearest]) & (share > _NEARLY)
    true = np.flatnonzero(is_best | ((share > _WHOLE) & (rng.random(len(share)) < 0.2)))
    clean = np.asarray(lattice.seams.clean[lattice.spans].all(axis=1))
    specks = clean & (masses < 12) & (share < _PART)
    false = np.flatnonzero((share < _PART) & ~specks)
    false = rng.permutation(false)[: 8 * _NON_CHARACTERS if model else None]
    tempting = clean[false] + rng.random(len(false)) * 1.5
    if model and len(false):
        scores = model.scores(*lattice.describe(false))
        tempting = row_maxima(scores[:, :CLASSES]) + 0.35 * tempting
    false = false[np.argsort(-tempting)[:_NON_CHARACTERS]]

    glyphs = np.concatenate([true, false, np.flatnonzero(specks)])
    features, context = lattice.describe(glyphs)
    targets = np.full((len(glyphs), OUTPUTS), -1, np.int8)
    targets[:, CLASSES:] = 0
    targets[len(true) + len(false) :, classes.DOT] = 1
    alike = _ALIKE_IN_PRINT if printed else _ALIKE_BY_HAND
    for row, character in enumerate(text[index] for index in nearest[true]):
        targets[row, [class_of(other) for other in alike.get(character, "")]] = 0
        targets[row, class_of(character)] = 1
        if printed and character in "0O":
            targets[row, classes.LETTER_O] = 1 if character == "O" else -1
        if character.isalnum():
            targets[row, PRINTED], targets[row, UPRIGHT] = 1 if printed else -1, row % 2
    rows = np.flatnonzero(targets[:, UPRIGHT])
    turned = np.zeros((len(rows), OUTPUTS), np.int8)
    turned[:, UPRIGHT] = -1
    upside_down = TextExamples(features[rows][:, TURNED], turn_context(context[rows]), turned)
    return TextExamples.join([TextExamples(features, context, targets), upside_down])
