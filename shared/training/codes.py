"""Fit the classifier of a field's glyphs, on fields composed from single characters."""

from collections.abc import Callable, Iterable

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.reading.classifiers import Classifier, Quadratic
from postsort.shared.reading.fields import Scorer
from postsort.shared.reading.model import CONTEXT_FEATURES, FIELD_OUTPUTS
from postsort.shared.reading.reader import FIRST_LOOK, FURTHER_LOOKS
from postsort.shared.training.aligning import learn_field, score_by_shape
from postsort.shared.training.composing import compose_field
from postsort.shared.training.solving import Lessons, blank_quadratic, fit_quadratic
from postsort.shared.training.trained import Alphabet

FieldMaker = Callable[[np.random.Generator], tuple[Grey, str]]

COMPONENTS = 110
RIDGE = 6.0
_LOOKS = (FIRST_LOOK, FIRST_LOOK, *FURTHER_LOOKS)


def practice_fields(alphabet: Alphabet) -> FieldMaker:
    """Mostly handwritten codes, on plain and rough paper; some printed codes and words."""

    def make(rng: np.random.Generator) -> tuple[Grey, str]:
        kinds = alphabet.handwritten, alphabet.printed, alphabet.letters
        characters = kinds[rng.choice(3, p=[0.88, 0.05, 0.07])]
        length = int(rng.choice([3, 4, 5, 6, 9], p=[0.1, 0.15, 0.55, 0.1, 0.1]))
        return compose_field(characters, length, rng, rough=rng.random() < 0.3, care=rng.random())

    return make


def study(
    learner: Quadratic, scorer: Scorer, make: FieldMaker, seeds: Iterable[int]
) -> list[Lessons]:
    """The lessons of one field for each seed."""
    lessons = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        lessons.append(learn_field(learner, scorer, *make(rng), _LOOKS[rng.integers(len(_LOOKS))]))
    return [learnt for learnt in lessons if learnt]


def fit_codes(
    digits: Classifier, classes: str, features: Floats, alphabet: Alphabet, rounds: Iterable[int]
) -> Quadratic:
    """Learn from as many fields as each of `rounds` says, aligned by the round before.

    `features` are those of the digits. Only `combined` multiplies their principal components:
    the other methods' own residuals are all that their field classifier multiplies.
    """
    first, components = (digits.first, COMPONENTS) if isinstance(digits, Quadratic) else (digits, 0)
    fitted = blank = blank_quadratic(first, features, components, CONTEXT_FEATURES, FIELD_OUTPUTS)
    make, scorer = practice_fields(alphabet), score_by_shape(digits, classes, features)
    lessons: list[Lessons] = []
    seed = 0
    for number, fields in enumerate(rounds):
        if number == 1:
            lessons = []  # The first round was aligned by a rule of thumb.
        seeds = range(seed, seed := seed + fields)
        lessons = [Lessons.join(lessons + study(blank, scorer, make, seeds))]
        fitted = fit_quadratic(blank, lessons[0], RIDGE)
        scorer = fitted.scores
    return fitted
