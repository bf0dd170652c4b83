"""Train a model from labelled pages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.reading.arrays import Flags, Floats, Indices, Ints
from postsort.shared.reading.image.crops import plain_pixels
from postsort.shared.reading.model.model import Model
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.alignment import cut_out_digits
from postsort.shared.training.fit.calibration import (
    calibrate_codes,
    calibrate_digits,
    without_likely_mislabelled,
)
from postsort.shared.training.fit.codes import fit_codes, practice_fields
from postsort.shared.training.fit.digits import (
    COMPONENTS,
    describe_inks,
    digit_examples,
    digit_inks,
    fit_digits,
)
from postsort.shared.training.fit.pictures import picture, singular_images, singular_values
from postsort.shared.training.fit.saved_model import Alphabet, SavedModel
from postsort.shared.training.fit.screens import screen_digits, screen_glyphs
from postsort.shared.training.synthesis.fields import Characters

DIGIT_TARGET, CODE_TARGET = 0.001, 0.005
DEFAULT_RANKS = {"gradient": 30, "pixels": 20}
CODE_LIMIT = 0.6

HELD_OUT = 0.15


class Effort(NamedTuple):
    """How much practice material to make. More reads better, and takes longer."""

    characters: int = 12_000
    fields: tuple[int, ...] = (300, 1500)
    calibration_fields: int = 600
    screening_fields: int = 800
    components: int = COMPONENTS
    """Of a single digit's features, how many `combined` multiplies with each other."""


class Extras(NamedTuple):
    """Characters to learn from beside the samples. None of them calibrates."""

    printed: Characters
    letters: Characters
    drawn: Characters = Characters((), ())
    """More digits, in forms that few of the samples have."""


def train(
    samples: Samples,
    method: str = "combined",
    features: str = "gradient",
    rank: int | None = None,
    target_error: float | None = None,
    effort: Effort | None = None,
    extras: Extras | None = None,
    repeats: Sequence[int] | None = None,
    sources: Sequence[Indices] = (),
) -> SavedModel:
    """Fit a model, and calibrate it on a share of `samples` that the fit did not see.

    `target_error` is the share of wrong pieces among the accepted; by default 0.1% for single
    digits and 0.5% for codes. Whole codes are cut into digits by the bundled model. Printed
    digits and letters (`extras`) come from the bundled model too, unless they are given.
    `repeats` says how many times each of `samples`, all single digits, counts in the fit.
    `sources` has, for each source, the samples whose labels are sound, as often as each counts in
    the fields that calibrate codes.
    """
    samples = _single_digits(samples, plain=features == "pixels")
    classes, held = "".join(sorted(set(samples.labels))), _held_out(samples)
    checks = samples.take(np.flatnonzero(held))
    numbers = np.array([classes.index(label) for label in samples.labels], np.int32)
    if features == "pixels":
        shape = Counter(page.shape for page in samples.pages).most_common(1)[0][0]
        if shape[0] * shape[1] > 4096:
            raise UsageError("--features pixels takes images of up to 64 x 64. Use gradient.")
        rows = plain_pixels(samples.pages, shape)
        pictures, pictured = rows.reshape(-1, *shape), numbers
    else:
        everyone = Characters(digit_inks(samples.pages), samples.labels)
        rows = describe_inks(everyone.inks)
        some = ~samples.held_out(max(0, 1 - 5000 / len(samples)))
        pictures = np.array(list(map(picture, everyone.take(np.flatnonzero(some)).inks)))
        pictured = numbers[some]
    rank = _usable_rank(method, features, rank, rows, numbers, held)
    new_model = partial(
        Model,
        features=features,
        classes=classes,
        digit_threshold=0,
        code_threshold=0,
        digit_target=target_error or DIGIT_TARGET,
        code_target=target_error or CODE_TARGET,
        digit_limit=0,
        code_limit=CODE_LIMIT,
        trained_on=(f"{samples.source}: {len(samples):,} digits",),
        singular_values=singular_values(rows, numbers),
        singular_images=singular_images(pictures, pictured),
    )
    if features == "pixels":
        digits = fit_digits(method, rows[~held], numbers[~held], rank, plain=True)
        model, notes = calibrate_digits(new_model(digits=digits, fields=None), rows[held], checks)
        # The textbook methods are defined on all of their samples.
        digits = fit_digits(method, rows, numbers, rank, plain=True)
        return SavedModel(replace(model, digits=digits), None, notes)

    effort = effort or _effort_for(len(samples))
    counts = np.array(repeats or 1)
    alphabet = _alphabet(everyone.take(np.repeat(np.arange(len(held)), ~held * counts)), extras)
    examples = digit_examples(alphabet, classes, effort.characters, np.random.default_rng(0))
    digits = fit_digits(method, *examples, rank, plain=False, components=effort.components)
    fields = fit_codes(digits, classes, examples, alphabet, effort.fields)
    model = screen_digits(new_model(digits=digits, fields=fields), examples[0])
    model = screen_glyphs(model, practice_fields(alphabet), effort.screening_fields)
    return calibrated(SavedModel(model, alphabet), samples, effort, sources)


def calibrated(
    saved: SavedModel,
    samples: Samples,
    effort: Effort,
    sources: Sequence[Indices],
) -> SavedModel:
    """With its thresholds picked on the share of `samples` that `train` keeps back."""
    held = _held_out(samples)
    checks = samples.take(np.flatnonzero(held))
    unseen = Characters(digit_inks(checks.pages), checks.labels)
    model, notes = calibrate_digits(saved.model, describe_inks(unseen.inks), checks)
    among_checks = held.cumsum() - 1
    parts = [unseen.take(among_checks[source[held[source]]]) for source in sources]
    parts = parts or [without_likely_mislabelled(model, unseen)]
    model, more = calibrate_codes(model, parts, effort.calibration_fields)
    return replace(saved, model=model, notes=notes + more)


def _single_digits(samples: Samples, plain: bool) -> Samples:
    whole = [index for index, label in enumerate(samples.labels) if len(label) > 1]
    if not whole:
        return samples
    if plain:
        name = samples.names[whole[0]]
        raise UsageError(f"--features pixels takes single digits, but {name} is a whole code.")
    scorer = SavedModel.load("combined").model.fields
    assert scorer
    parts = [samples.take(i for i, label in enumerate(samples.labels) if len(label) == 1)]
    for index in whole:
        code, name = samples.labels[index], samples.names[index]
        inks = cut_out_digits(scorer.scores, samples.pages[index], code)
        parts.append(Samples(inks, code[: len(inks)], [name] * len(inks), samples.source))
    return Samples.join(parts)


def _held_out(samples: Samples) -> Flags:
    if len(set(samples.labels)) < 2:
        raise UsageError("Training needs samples of at least two different digits.")
    for share in HELD_OUT, 0.5:
        if (held := samples.held_out(share)).any():
            return held
    raise UsageError("Training needs more than one sample of a digit, to check the model on.")


def _usable_rank(
    method: str, features: str, rank: int | None, rows: Floats, numbers: Ints, held: Flags
) -> int:
    """Refuse a rank at which the subspaces no longer tell the classes apart."""
    fewest, size = int(np.bincount(numbers[~held]).min()), rows.shape[1]
    usual = max(1, min(DEFAULT_RANKS[features], fewest // 2, size // 4))
    if rank is None or method == "lsq" or rank <= usual:
        return usual if rank is None else rank
    if rank > fewest:
        raise UsageError(f"--rank {rank} is more than the {fewest} samples of the rarest digit.")

    def error(tried: int) -> float:
        subspaces = fit_digits("svd", rows[~held], numbers[~held], tried, plain=True)
        return float(np.mean(subspaces.costs(rows[held]).argmin(axis=1) != numbers[held]))

    high, low = error(min(rank, size)), error(usual)
    if rank >= size or high > 2 * low + 0.03:
        raise UsageError(
            f"--rank {rank} is too high: with that many of {size} dimensions each digit's "
            f"subspace fits the other digits as well, and {high:.1%} of held-out samples are "
            f"misread, against {low:.1%} at rank {usual}."
        )
    return rank


def _effort_for(samples: int) -> Effort:
    """A handful of samples has no use for thousands of variations."""
    full, share = Effort(), min(1.0, max(0.15, samples / 10_000))
    fields = tuple(round(count * share) for count in full.fields)
    calibration_fields = max(300, round(full.calibration_fields * share))
    screening_fields = full.screening_fields if share == 1 else 0
    return Effort(round(full.characters * share), fields, calibration_fields, screening_fields)


def _alphabet(handwritten: Characters, extras: Extras | None) -> Alphabet:
    if extras is None:
        bundled = SavedModel.load("combined").alphabet
        assert bundled
        extras = Extras(bundled.printed, bundled.letters)
    printed, letters, drawn = extras
    known = set(handwritten.labels)
    return Alphabet(
        Characters([*handwritten.inks, *drawn.inks], [*handwritten.labels, *drawn.labels]),
        printed.take(i for i, label in enumerate(printed.labels) if label in known),
        letters,
    )
