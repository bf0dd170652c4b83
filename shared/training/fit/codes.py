"""Fit the classifier of a field's glyphs, on fields composed from single characters."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.field.attempts import Scorer
from postsort.shared.reading.locate.field_row import FIRST_LOOK, FURTHER_LOOKS
from postsort.shared.reading.model.classifiers import Classifier, GlyphClassifier, Quadratic
from postsort.shared.reading.model.model import CONTEXT_FEATURES, DIGITS, FIELD_OUTPUTS
from postsort.shared.training.fit.alignment import Lessons, learn_field, score_by_shape
from postsort.shared.training.fit.digits import LIKE_DIGITS
from postsort.shared.training.fit.least_squares import blank_quadratic, class_targets, fit_quadratic
from postsort.shared.training.fit.saved_model import Alphabet
from postsort.shared.training.synthesis.fields import compose_field

FieldMaker = Callable[[np.random.Generator], tuple[Grey, str]]

_COMPONENTS = 130, 140
"""For telling whether a glyph is a digit, and which."""
_WHETHER_RIDGE, _WHICH_RIDGE = 3.5, 1.5
_LOOKS = (FIRST_LOOK, FIRST_LOOK, *FURTHER_LOOKS)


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
        characters = kinds[rng.choice(len(kinds), p=[0.78, 0.07, 0.04, 0.11])]
        length = int(rng.choice([3, 4, 5, 6, 9], p=[0.1, 0.15, 0.55, 0.1, 0.1]))
        return compose_field(characters, length, rng, rough=rng.random() < 0.25, care=rng.random())

    return make


def study(scorer: Scorer, make: FieldMaker, seeds: Iterable[int]) -> list[Lessons]:
    """The lessons of one field for each seed."""
    lessons = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        lessons.append(learn_field(scorer, *make(rng), _LOOKS[rng.integers(len(_LOOKS))]))
    return [learnt for learnt in lessons if learnt]


def fit_glyphs(
    start: GlyphClassifier, lessons: Lessons, features: Floats, digits: Ints
) -> GlyphClassifier:
    """Move `start` to fit `lessons`, and the lone `digits` that `features` describe."""
    whether = fit_quadratic(
        start.whether, lessons.features, lessons.context, lessons.whether, _WHETHER_RIDGE
    )
    named = lessons.digits >= 0
    features = np.concatenate([lessons.features[named], features])
    targets = class_targets(np.concatenate([lessons.digits[named], digits]), len(DIGITS))
    return GlyphClassifier(
        whether, fit_quadratic(start.which, features, None, targets, _WHICH_RIDGE)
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
    lessons: list[Lessons] = []
    for number, fields in enumerate(rounds):
        if number == 1:
            lessons = []  # The first round was aligned by a rule of thumb.
        seed = sum(rounds[:number])
        lessons = [Lessons.join(lessons + study(scorer, make, range(seed, seed + fields)))]
        step = 1 if number == len(rounds) - 1 else 8
        fitted = fit_glyphs(blank, lessons[0], features[::step], values[::step])
        scorer = fitted.scores
    return fitted
