"""Pick the margin below which a piece goes to review."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from postsort.shared.reading.arrays import Floats
from postsort.shared.reading.judge.codes import Judge
from postsort.shared.reading.model.model import Model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import DEFAULT_LENGTHS, Rules
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.digits import describe_inks
from postsort.shared.training.synthesis.fields import Characters, compose_zips

Notes = tuple[str, ...]

_DIGITS_WITHIN_LIMIT = 0.982
_LEAST_LIMIT = 0.1


class Calibration(NamedTuple):
    threshold: float
    notes: Notes


def calibrate_digits(model: Model, features: Floats, unseen: Samples) -> tuple[Model, Notes]:
    """Set the limit on a digit's residual and its threshold, from samples that were not fitted.

    The threshold meets the target by itself; the limit is there for what is no digit at all.
    """
    costs = model.digit_costs(features)
    readings = Judge(replace(model, digit_limit=np.inf), Rules(min_margin=0), None).digits(costs)
    threshold, notes = calibrate(readings, unseen.labels, model.digit_target, "digits")
    limit = max(_LEAST_LIMIT, float(np.quantile(np.sqrt(costs.min(axis=1)), _DIGITS_WITHIN_LIMIT)))
    return replace(model, digit_threshold=threshold, digit_limit=limit), notes


def calibrate_codes(model: Model, sources: Sequence[Characters], count: int) -> tuple[Model, Notes]:
    """Set both thresholds for codes, on `count` ZIP codes composed from unfitted digits.

    Each field is of one source, as it is of one pen: a scan would lose pale digits among dark ones.
    """
    digits, rng = sum(len(source.inks) for source in sources), np.random.default_rng(1)
    share = min(count / digits, 2)  # A few digits prove no more by being used again.
    fields = (compose_zips(each, round(share * len(each.inks)), rng) for each in sources)
    pages, codes = zip(*chain.from_iterable(fields), strict=True)

    def threshold_under(lengths: tuple[int, ...] | None) -> Calibration:
        readings = Reader(model, Rules(lengths, min_margin=0)).read(pages)
        return calibrate(readings, codes, model.code_target, "codes")

    by_ink, notes = threshold_under(DEFAULT_LENGTHS)
    listed = min(by_ink, threshold_under(None).threshold)
    return replace(model, code_threshold=by_ink, listed_threshold=listed), notes


def without_likely_mislabelled(model: Model, unseen: Characters) -> Characters:
    """For labels that nobody has checked: without the digits that are accepted as another one.

    Each stands in several fields, so a handful of wrong labels would set the threshold for codes.
    """
    alone = Judge(model, Rules(), None).digits(model.digit_costs(describe_inks(unseen.inks)))
    kept = unseen.take(
        index
        for index, (reading, label) in enumerate(zip(alone, unseen.labels, strict=True))
        if reading.guess == label or not reading.accepted
    )
    return kept if kept.inks else unseen


def calibrate(
    readings: Sequence[Reading],
    labels: Sequence[str],
    target: float,
    kind: str,
    weights: Sequence[float] | None = None,
    floor: float = 0.0,
) -> Calibration:
    """The lowest threshold at which at most `target` of the accepted `readings` are wrong.

    `readings` are made with no threshold, on samples that were not fitted; each stands for
    `weights` pieces of the mail. One more error than was seen is allowed for, so that luck
    does not pass for accuracy. Where the samples are too few for the target, the threshold turns
    away every error seen and is at least `floor`.
    """
    passed = [index for index, reading in enumerate(readings) if reading.accepted]
    margins = np.array([readings[index].margin or 0.0 for index in passed])
    order = np.argsort(-margins, kind="stable")
    margins = margins[order]
    wrong = np.array([readings[index].guess != labels[index] for index in passed], bool)[order]
    stands_for = np.ones(len(passed)) if weights is None else np.asarray(weights)[passed][order]
    accepted = stands_for.cumsum()
    one_sample = (stands_for**2).cumsum() / accepted
    error = ((stands_for * wrong).cumsum() + one_sample) / accepted
    if (enough := np.flatnonzero(error <= target)).size:
        threshold = float(margins[enough[-1]])
        # With no error among them, the samples say nothing of the margins below their own.
        return Calibration(threshold if wrong.any() else max(threshold, floor), ())

    cautious = floor or (float(np.quantile(margins, 0.1)) if passed else 1.0)
    threshold = max(cautious, float(margins[wrong].max(initial=0)) * 1.01)
    note = (
        f"Too few samples to support an error of {target * 100:g}% among accepted {kind}: "
        f"{len(readings):,} were held out, and it takes {1 / target:,.0f} or more that read "
        "without error. The threshold is a cautious guess; check it with the audit."
    )
    return Calibration(threshold, (note,))
