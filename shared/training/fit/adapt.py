"""Adapt a model to a site's own mail, without its training data and without forgetting it.

Each classifier is pulled towards its old weights, and practises on the few samples that the
model file keeps beside the site's. The site's pieces are split into folds: each fold is read by
a model fitted on the others, which calibrates the threshold, and the final model fits them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.reading.arrays import Floats, Grey, Ints
from postsort.shared.reading.model.classifiers import GlyphClassifier, Quadratic, Subspaces
from postsort.shared.reading.model.model import DIGITS, Model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.alignment import GlyphExamples, cut_out_digits
from postsort.shared.training.fit.calibration import calibrate
from postsort.shared.training.fit.codes import (
    FieldMaker,
    collect_examples,
    fit_glyphs,
    practice_fields,
)
from postsort.shared.training.fit.digits import RIDGE, digit_examples, digit_inks, fit_digits
from postsort.shared.training.fit.least_squares import class_targets, fit_quadratic
from postsort.shared.training.fit.saved_model import Alphabet, SavedModel
from postsort.shared.training.fit.screens import screen_digits, screen_glyphs
from postsort.shared.training.synthesis.fields import Characters
from postsort.shared.training.synthesis.paper import rescan

_FOLDS = 3
_FEWEST = 12
_VIEWS, _MOST_VIEWS = 8, 9000
"""How many times each field is distorted and studied, and how many times all of them."""
_REDRAWN, _MOST_REDRAWN = 8, 60_000
_REPLAYED_FIELDS = 1500
_SCREENING_FIELDS = 2000


class _Material(NamedTuple):
    """What one fold teaches: glyphs in their fields, and lone digits."""

    glyph_examples: list[GlyphExamples]
    features: Floats
    digits: Ints


def adapt(
    base: str | Path,
    samples: Samples,
    target_error: float | None = None,
    weights: Sequence[float] | None = None,
) -> SavedModel:
    """`weights` says how many pieces of the mail each sample stands for.

    Reviewed pieces are the hard ones and stand for themselves; an audited piece stands for the
    many accepted ones that nobody keyed. Only the calibration uses the weights.
    """
    old = SavedModel.load(base)
    old.model.require_all_digits()
    if old.alphabet is None:
        raise UsageError(f"{base} is a model of plain pixels, which cannot be adapted.")
    lone = np.array([len(label) == 1 for label in samples.labels])
    if max(lone.sum(), (~lone).sum()) < _FEWEST:
        raise UsageError(
            f"Adapting needs {_FEWEST} or more codes to fit, or as many single digits. "
            f"There are {(~lone).sum()} and {lone.sum()}."
        )
    stands_for = np.ones(len(samples)) if weights is None else np.array(weights)
    model = replace(
        old.model,
        digit_target=target_error or old.model.digit_target,
        code_target=target_error or old.model.code_target,
        trained_on=(*old.model.trained_on, f"adapted to {samples.source}: {len(samples):,} pieces"),
    )
    alphabet, notes = old.alphabet, old.notes
    for chosen, adapt_part in (lone, _adapt_digits), (~lone, _adapt_codes):
        if chosen.sum() >= _FEWEST:
            part = samples.take(np.flatnonzero(chosen))
            adapted = adapt_part(model, alphabet, part, stands_for[chosen].tolist())
            assert adapted.alphabet
            model, alphabet, notes = adapted.model, adapted.alphabet, notes + adapted.notes
    return SavedModel(model, alphabet, notes)


def _adapt_digits(
    model: Model, old: Alphabet, samples: Samples, weights: list[float]
) -> SavedModel:
    rng = np.random.default_rng(0)
    site = Characters(digit_inks(samples.pages), samples.labels)
    folds = _folds(len(samples))
    replayed = digit_examples(old, DIGITS, 20_000, rng)
    drawn = min(_REDRAWN * len(samples), _MOST_REDRAWN) // _FOLDS
    examples = [
        digit_examples(replace(old, handwritten=site.take(fold)), DIGITS, drawn, rng)
        for fold in folds
    ]

    def fit(chosen: list[int]) -> Model:
        parts = zip(replayed, *(examples[fold] for fold in chosen), strict=True)
        features, numbers = map(np.concatenate, parts)
        start = model.digits
        if isinstance(start, Quadratic):
            targets = class_targets(numbers, len(DIGITS))
            digits = fit_quadratic(start, features, None, targets, RIDGE)
            return screen_digits(replace(model, digits=digits), features)
        rank = start.bases.shape[1] if isinstance(start, Subspaces) else 0
        return replace(model, digits=fit_digits(model.method, features, numbers, rank, plain=False))

    readings = _read_unseen(fit, folds, samples)
    threshold, notes = calibrate(
        readings, samples.labels, model.digit_target, "digits", weights, model.digit_threshold
    )
    final = replace(fit(list(range(_FOLDS))), digit_threshold=threshold)
    return SavedModel(final, _remember(old, site), notes)


def _adapt_codes(model: Model, old: Alphabet, samples: Samples, weights: list[float]) -> SavedModel:
    assert model.fields
    start, rng = model.fields, np.random.default_rng(0)
    folds = _folds(len(samples))
    views = min(_VIEWS * len(samples), _MOST_VIEWS) // _FOLDS
    replayed = _Material(
        collect_examples(
            start.scores, practice_fields(old), range(min(_REPLAYED_FIELDS, 2 * views))
        ),
        *_lone_digits(old, len(old.handwritten.inks), rng),
    )

    # The base model misaligns what it has never seen, so a first fit aligns for the real one.
    first_examples = collect_examples(start.scores, _views_of(samples), range(views // 2))
    aligner = _fit(
        start, [replayed._replace(glyph_examples=replayed.glyph_examples + first_examples)]
    )
    materials, learnt = [], []
    for fold in folds:
        part = samples.take(fold)
        learnt.append(site := _cut_out(aligner, part))
        if not site.inks:
            raise UsageError(
                "The labels do not match the writing: no field could be aligned with its code."
            )
        alphabet = replace(old, handwritten=site)
        glyph_examples = collect_examples(aligner.scores, _views_of(part), range(views))
        glyph_examples += collect_examples(
            aligner.scores, practice_fields(alphabet), range(views // 4)
        )
        drawn = min(_REDRAWN * len(site.inks), _MOST_REDRAWN // _FOLDS)
        materials.append(_Material(glyph_examples, *_lone_digits(alphabet, drawn, rng)))

    def fit(base: Model, chosen: list[int]) -> Model:
        return replace(base, fields=_fit(start, [replayed, *(materials[i] for i in chosen)]))

    makers = cycle([_views_of(samples), practice_fields(old)])
    final = fit(model, list(range(_FOLDS)))
    final = screen_glyphs(final, lambda rng: next(makers)(rng), min(views, _SCREENING_FIELDS))
    # The folds read through the final screen, as the threshold is for a reader that has it.
    readings = _read_unseen(partial(fit, final), folds, samples)
    threshold, notes = calibrate(
        readings, samples.labels, model.code_target, "codes", weights, model.code_threshold
    )
    # The site's codes may be on no list, so a list is taken to help by as much as it did before.
    listed = model.listed_threshold and threshold * model.listed_threshold / model.code_threshold
    final = replace(final, code_threshold=threshold, listed_threshold=listed)
    return SavedModel(final, _remember(old, *learnt), notes)


def _folds(count: int) -> list[list[int]]:
    order = np.random.default_rng(0).permutation(count).tolist()
    return [order[fold::_FOLDS] for fold in range(_FOLDS)]


def _read_unseen(
    fit: Callable[[list[int]], Model], folds: list[list[int]], samples: Samples
) -> list[Reading]:
    """Each sample's reading, with no threshold, by a model fitted without its fold."""
    rules = Rules(tuple(sorted({len(label) for label in samples.labels})), min_margin=0)
    readings: dict[int, Reading] = {}
    for unseen, fold in enumerate(folds):
        model = fit([other for other in range(len(folds)) if other != unseen])
        readings.update(zip(fold, Reader(model, rules).read(samples.take(fold).pages), strict=True))
    return [readings[index] for index in range(len(samples))]


def _views_of(samples: Samples) -> FieldMaker:
    """The fields in turn, each time distorted in another way."""
    turns = cycle(range(len(samples)))

    def make(rng: np.random.Generator) -> tuple[Grey, str]:
        index = next(turns)
        return rescan(samples.pages[index], rng), samples.labels[index]

    return make


def _cut_out(aligner: GlyphClassifier, samples: Samples) -> Characters:
    inks: list[Grey] = []
    labels: list[str] = []
    for page, code in zip(samples.pages, samples.labels, strict=True):
        if digits := cut_out_digits(aligner.scores, page, code):
            inks += digits
            labels += code
    return Characters(inks, labels)


def _lone_digits(alphabet: Alphabet, drawn: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    features, digits = digit_examples(alphabet, DIGITS, drawn, rng)
    return features[digits >= 0], digits[digits >= 0]


def _fit(start: GlyphClassifier, materials: list[_Material]) -> GlyphClassifier:
    return fit_glyphs(
        start,
        GlyphExamples.join(
            [glyph_examples for material in materials for glyph_examples in material.glyph_examples]
        ),
        np.concatenate([material.features for material in materials]),
        np.concatenate([material.digits for material in materials]),
    )


def _remember(old: Alphabet, *learnt: Characters) -> Alphabet:
    """Keep some of the site's digits too, so that adapting again does not forget them."""
    room = len(old.handwritten.inks) // (2 * len(learnt))
    parts = old.handwritten, *(site.take(range(min(room, len(site.inks)))) for site in learnt)
    inks = [ink for part in parts for ink in part.inks]
    return replace(old, handwritten=Characters(inks, [x for part in parts for x in part.labels]))
