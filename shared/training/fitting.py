"""Train a model from labelled pages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.crops import plain_pixels
from postsort.shared.reading.ink import rescale
from postsort.shared.reading.model import Model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules
from postsort.shared.training.aligning import cut_out_digits
from postsort.shared.training.calibration import calibrate
from postsort.shared.training.codes import fit_codes
from postsort.shared.training.composing import Characters, compose_field
from postsort.shared.training.digits import describe_inks, digit_examples, digit_inks, fit_digits
from postsort.shared.training.pens import trim
from postsort.shared.training.samples import Samples
from postsort.shared.training.solving import singular_vectors
from postsort.shared.training.trained import Alphabet, Trained

DIGIT_TARGET, CODE_TARGET = 0.001, 0.005
DEFAULT_RANKS = {"gradient": 30, "pixels": 20}
CODE_LIMIT = 0.6

_HELD_OUT = 0.15
_FEWEST_OF_A_CLASS = 5
_DIGITS_WITHIN_LIMIT = 0.98
_PICTURES = 8
_PICTURE_SIDE = 20


class Effort(NamedTuple):
    """How much practice material to make. More reads better, and takes longer."""

    characters: int = 12_000
    fields: tuple[int, ...] = (300, 1500)
    calibration_fields: int = 600


def train(
    samples: Samples,
    method: str = "combined",
    features: str = "gradient",
    rank: int | None = None,
    target_error: float | None = None,
    effort: Effort | None = None,
    typefaces: tuple[Characters, Characters] | None = None,
    repeats: Sequence[int] | None = None,
) -> Trained:
    """Fit a model, and calibrate it on a share of `samples` that the fit did not see.

    `target_error` is the share of wrong pieces among the accepted; by default 0.1% for single
    digits and 0.5% for codes. Whole codes are cut into digits by the bundled model. Printed
    digits and letters (`typefaces`) come from the bundled model too, unless they are given.
    `repeats` says how many times each of `samples`, all single digits, counts in the fit.
    """
    plain = features == "pixels"
    samples = _single_digits(samples, plain)
    classes = _classes(samples)
    held = samples.held_out(_HELD_OUT)
    numbers = np.array([classes.index(label) for label in samples.labels], np.int32)
    if plain:
        shape = Counter(page.shape for page in samples.pages).most_common(1)[0][0]
        if shape[0] * shape[1] > 4096:
            raise UsageError("--features pixels takes images of up to 64 x 64. Use gradient.")
        rows = plain_pixels(samples.pages, shape)
        pictures = rows.reshape(-1, *shape)
    else:
        inks = digit_inks(samples.pages)
        rows = describe_inks(inks)
        pictures = np.array([_picture(ink) for ink in inks[:: max(1, len(inks) // 5000)]])
    rank = _usable_rank(method, features, rank, rows, numbers, held)

    fit_rows, fit_numbers, alphabet = rows[~held], numbers[~held], None
    if not plain:
        effort = effort or _effort_for(len(samples))
        everyone = Characters(inks, samples.labels)
        fitted = np.repeat(np.arange(len(held)), ~held * np.array(repeats or 1))
        alphabet = Alphabet(everyone.take(fitted), *_typefaces(typefaces, classes))
        rng = np.random.default_rng(0)
        fit_rows, fit_numbers = digit_examples(alphabet, classes, effort.characters, rng)
    digits = fit_digits(method, fit_rows, fit_numbers, rank, plain)
    residuals = np.sqrt(digits.costs(rows[held]).min(axis=1))
    pictured = numbers[:: 1 if plain else max(1, len(numbers) // 5000)]
    model = Model(
        features=features,
        classes=classes,
        digits=digits,
        fields=effort
        and alphabet
        and fit_codes(digits, classes, (fit_rows, fit_numbers), alphabet, effort.fields),
        digit_threshold=0,
        code_threshold=0,
        digit_target=target_error or DIGIT_TARGET,
        code_target=target_error or CODE_TARGET,
        digit_limit=float(np.quantile(residuals, _DIGITS_WITHIN_LIMIT)),
        code_limit=CODE_LIMIT,
        trained_on=(f"{samples.source}: {len(samples):,} digits",),
        singular_values=np.stack(
            [singular_vectors(rows[numbers == k])[0][:100] for k in range(len(classes))]
        ),
        singular_images=_singular_images(pictures, pictured, len(classes)),
    )

    checks = samples.take(np.flatnonzero(held))
    readings = Reader(model, Rules(lengths=(1,))).read(checks.pages)
    threshold, notes = calibrate(readings, checks.labels, model.digit_target, "digits")
    model = replace(model, digit_threshold=threshold)
    if effort and alphabet:
        unseen = everyone.take(np.flatnonzero(held))
        pages, codes = calibration_fields(unseen, effort.calibration_fields)
        threshold, more = calibrate(Reader(model).read(pages), codes, model.code_target, "codes")
        model, notes = replace(model, code_threshold=threshold), notes + more
    else:
        # The textbook methods are defined on all of their samples.
        model = replace(model, digits=fit_digits(method, rows, numbers, rank, plain))
    return Trained(model, alphabet, notes)


def calibration_fields(characters: Characters, count: int) -> tuple[list[Grey], list[str]]:
    rng = np.random.default_rng(1)
    fields = [
        compose_field(characters, 5, rng, rng.random() < 0.1, rng.uniform(0.5, 1))
        for _ in range(count)
    ]
    return [page for page, _ in fields], [code for _, code in fields]


def _single_digits(samples: Samples, plain: bool) -> Samples:
    whole = [index for index, label in enumerate(samples.labels) if len(label) > 1]
    if not whole:
        return samples
    if plain:
        name = samples.names[whole[0]]
        raise UsageError(f"--features pixels takes single digits, but {name} is a whole code.")
    scorer = Trained.load("combined").model.fields
    assert scorer
    parts = [samples.take(i for i, label in enumerate(samples.labels) if len(label) == 1)]
    for index in whole:
        code, name = samples.labels[index], samples.names[index]
        inks = cut_out_digits(scorer.scores, samples.pages[index], code)
        parts.append(Samples(inks, code[: len(inks)], [name] * len(inks), samples.source))
    return Samples.join(parts)


def _classes(samples: Samples) -> str:
    counts = Counter(samples.labels)
    if len(counts) < 2:
        raise UsageError("Training needs samples of at least two different digits.")
    digit, count = counts.most_common()[-1]
    if count < _FEWEST_OF_A_CLASS:
        raise UsageError(
            f"Training needs at least {_FEWEST_OF_A_CLASS} samples of each digit, "
            f"and there are {count} of {digit}."
        )
    return "".join(sorted(counts))


def _usable_rank(
    method: str, features: str, rank: int | None, rows: Floats, numbers: Ints, held: np.ndarray
) -> int:
    """Refuse a rank at which the subspaces no longer tell the classes apart."""
    fewest, size = int(np.bincount(numbers[~held]).min()), rows.shape[1]
    usual = max(1, min(DEFAULT_RANKS[features], fewest // 2, size // 4))
    if rank is None or method == "lsq" or rank <= usual:
        return usual if rank is None else rank
    if rank > fewest and features == "pixels":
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
    return Effort(round(full.characters * share), fields, max(300, round(600 * share)))


def _typefaces(
    given: tuple[Characters, Characters] | None, classes: str
) -> tuple[Characters, Characters]:
    if given is None:
        bundled = Trained.load("combined").alphabet
        assert bundled
        given = bundled.printed, bundled.letters
    printed, letters = given
    return printed.take(i for i, label in enumerate(printed.labels) if label in classes), letters


def _picture(ink: Grey) -> Grey:
    ink = trim(ink)
    ink = rescale(ink, _PICTURE_SIDE / max(ink.shape))
    spare = [_PICTURE_SIDE + 4 - side for side in ink.shape]
    return np.pad(ink, [(room // 2, room - room // 2) for room in spare])


def _singular_images(pictures: Grey | Floats, numbers: Ints, classes: int) -> Floats:
    rows = pictures.reshape(len(pictures), -1).astype(np.float32)
    leading = [singular_vectors(rows[numbers == k])[1][:_PICTURES] for k in range(classes)]
    return np.stack(leading).reshape(classes, -1, *pictures.shape[1:])
