"""Fit the classifier of a field's glyphs, on fields composed from single characters."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.field.attempts import Scorer
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, RETRY_SETTINGS
from postsort.shared.reading.model.classifiers import Classifier, GlyphClassifier, Quadratic
from postsort.shared.reading.model.model import CONTEXT_FEATURES, DIGITS, FIELD_OUTPUTS
from postsort.shared.training.fit.alignment import GlyphExamples, field_examples, score_by_shape
from postsort.shared.training.fit.digits import LIKE_DIGITS
from postsort.shared.training.fit.least_squares import blank_quadratic, class_targets, fit_quadratic
from postsort.shared.training.fit.saved_model import Alphabet
from postsort.shared.training.synthesis.fields import compose_field

FieldMaker = Callable[[np.random.Generator], tuple[Grey, str]]

_COMPONENTS = 139, 143
"""For telling whether a glyph is a digit, and which. Their terms fill whole vectors of 16."""
_DETECTOR_RIDGE, _IDENTIFIER_RIDGE = 3.5, 1.5
_SETTINGS = (FIRST_SETTINGS, FIRST_SETTINGS, *RETRY_SETTINGS)


def practice_fields(alphabet: Alphabet) -> FieldMaker:
    """Mostly handwritten codes, on plain and rough paper; some printed codes, and words."""
    letters = alphabet.letters
    alike = np.array([letter in LIKE_DIGITS + "LTaehiy" for letter in letters.labels])
    unlike = np.array([letter not in LIKE_DIGITS for letter in letters.labels])
    kinds = (
        alphabet.handwritten,
        alphabet.printed,
        letters.take(np.flatnonzero(unlike)),
        letters.take(np.flatnonzero(alike)),
    )

    def make(rng: np.random.Generator) -> tuple[Grey, str]:
        characters = kinds[rng.choice(len(kinds), p=[0.77, 0.09, 0.04, 0.1])]
        length = int(rng.choice([3, 4, 5, 6, 9], p=[0.1, 0.15, 0.55, 0.1, 0.1]))
        return compose_field(characters, length, rng, rough=rng.random() < 0.25, care=rng.random())

    return make


def collect_examples(scorer: Scorer, make: FieldMaker, seeds: Iterable[int]) -> list[GlyphExamples]:
    """The lessons of one field for each seed."""
    glyph_examples = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        glyph_examples.append(
            field_examples(scorer, *make(rng), _SETTINGS[rng.integers(len(_SETTINGS))])
        )
    return [learnt for learnt in glyph_examples if learnt]


def fit_glyphs(
    start: GlyphClassifier, glyph_examples: GlyphExamples, features: Floats, digits: Ints
) -> GlyphClassifier:
    """Move `start` to fit `glyph_examples`, and the lone `digits` that `features` describe."""
    detector = fit_quadratic(
        start.detector,
        glyph_examples.features,
        glyph_examples.context,
        glyph_examples.detector,
        _DETECTOR_RIDGE,
    )
    named = glyph_examples.digits >= 0
    features = np.concatenate([glyph_examples.features[named], features])
    targets = class_targets(np.concatenate([glyph_examples.digits[named], digits]), len(DIGITS))
    return GlyphClassifier(
        detector, fit_quadratic(start.identifier, features, None, targets, _IDENTIFIER_RIDGE)
    )


def fit_codes(
    digits: Classifier,
    classes: str,
    examples: tuple[Floats, Ints],
    alphabet: Alphabet,
    rounds: Sequence[int],
) -> GlyphClassifier:
    """Learn from as many fields as each of `rounds` says, aligned by the round before.

    `examples` are what `digits` was fitted to. Only `combined` multiplies their principal
    components: for the other methods, the method's own residuals are what is multiplied.
    """
    features, numbers = examples[0][examples[1] >= 0], examples[1][examples[1] >= 0]
    values = np.array([int(digit) for digit in classes], np.int32)[numbers]
    first, (few, many) = (
        (digits.first, _COMPONENTS) if isinstance(digits, Quadratic) else (digits, (0, 0))
    )
    fitted = blank = GlyphClassifier(
        blank_quadratic(first, features, few, CONTEXT_FEATURES, FIELD_OUTPUTS),
        blank_quadratic(first, features, many, 0, len(DIGITS)),
    )
    make, scorer = practice_fields(alphabet), score_by_shape(digits, classes, features)
    glyph_examples: list[GlyphExamples] = []
    for number, fields in enumerate(rounds):
        if number == 1:
            glyph_examples = []  # The first round was aligned by a rule of thumb.
        seed = sum(rounds[:number])
        glyph_examples = [
            GlyphExamples.join(
                glyph_examples + collect_examples(scorer, make, range(seed, seed + fields))
            )
        ]
        step = 1 if number == len(rounds) - 1 else 8
        fitted = fit_glyphs(blank, glyph_examples[0], features[::step], values[::step])
        scorer = fitted.scores
    return fitted
