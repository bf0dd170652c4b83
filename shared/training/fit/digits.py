"""Fit the classifier of single digits."""

from collections.abc import Sequence

import numpy as np

from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.image.crops import by_shape, lift_crops
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, find_row
from postsort.shared.reading.model.classifiers import Classifier, Subspaces
from postsort.shared.reading.model.features import FEATURES, TURNED, describe_crops
from postsort.shared.training.fit.least_squares import (
    blank_quadratic,
    class_targets,
    fit_linear,
    fit_quadratic,
    singular_vectors,
)
from postsort.shared.training.fit.saved_model import Alphabet
from postsort.shared.training.synthesis.fields import compose_pair
from postsort.shared.training.synthesis.pens import Hand, redraw, scribble

NEVER_DIGITS_TURNED = "347"
LIKE_DIGITS = "BDGIOSZbgloqsz"
"""Letters that some hand writes just as another writes a digit."""
COMPONENTS = 80
RIDGE = 2.0


def digit_inks(pages: Sequence[Grey]) -> list[Grey]:
    """The ink of each page of one digit, taken as the reader takes it."""
    inks = list(pages)
    for indices in by_shape(pages).values():
        crops = lift_crops(np.array([pages[index] for index in indices]))
        for index, ink, usable in zip(indices, crops.inks, crops.usable, strict=True):
            text_row = None if usable else find_row(pages[index], FIRST_SETTINGS)
            inks[index] = draw_line(text_row, FIRST_SETTINGS).ink if text_row else ink
    return inks


def describe_inks(inks: Sequence[Grey]) -> Floats:
    features = np.empty((len(inks), FEATURES), np.float32)
    for indices in by_shape(inks).values():
        features[indices] = describe_crops(np.array([inks[index] for index in indices]))
    return features


def digit_examples(
    alphabet: Alphabet, classes: str, drawn: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Features and class numbers of the digits, and of `drawn` more characters made from them.

    Those that are no digit (letters, pairs, scribbles, digits upside down) have the number -1.
    """
    handwritten = alphabet.handwritten
    inks, labels = list(handwritten.inks), list(handwritten.labels)
    letters = alphabet.letters
    letters = letters.take(i for i, name in enumerate(letters.labels) if name not in LIKE_DIGITS)
    for characters, share in (handwritten, 0.58), (alphabet.printed, 0.06), (letters, 0.26):
        for index in rng.integers(len(characters.inks), size=round(share * drawn)):
            hand = Hand.random(rng)
            hand = hand._replace(wobble=0.2) if characters.printed else hand
            inks.append(redraw(characters.inks[index], hand, rng))
            labels.append(characters.labels[index])
    junk = [compose_pair(handwritten, rng) for _ in range(drawn // 20)]
    junk += [scribble(rng) for _ in range(drawn // 20)]
    features = describe_inks(inks + junk)
    turned = [row for row, label in enumerate(labels) if label in NEVER_DIGITS_TURNED]
    features = np.concatenate([features, features[turned[::6]][:, TURNED]])
    numbers = np.full(len(features), -1, np.int32)
    numbers[: len(labels)] = [classes.find(label) for label in labels]
    return features, numbers


def fit_subspaces(features: Floats, numbers: Ints, rank: int) -> Subspaces:
    classes = range(numbers.max() + 1)
    return Subspaces(
        np.stack([singular_vectors(features[numbers == k])[1][:rank] for k in classes])
    )


def fit_digits(
    method: str,
    features: Floats,
    numbers: Ints,
    rank: int,
    plain: bool,
    components: int = COMPONENTS,
) -> Classifier:
    """`plain` is the textbook form, with no ridge."""
    targets = class_targets(numbers, int(numbers.max()) + 1)
    if method == "lsq":
        return fit_linear(features, targets, ridge=0 if plain else 0.01)
    subspaces = fit_subspaces(features, numbers, rank)
    if method == "svd":
        return subspaces
    components = min(components, features.shape[1])
    blank = blank_quadratic(subspaces, features[numbers >= 0], components, 0, targets.shape[1])
    return fit_quadratic(blank, features, None, targets, RIDGE)
