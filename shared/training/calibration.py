"""Pick the margin below which a piece goes to review."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from postsort.shared.reading.readings import Reading


class Calibration(NamedTuple):
    threshold: float
    notes: tuple[str, ...]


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
    `weights` pieces of the mail. One more error than was seen is allowed for, so that luck in
    a small sample does not pass for accuracy. Where the samples are too few for the target, the
    threshold turns away every error seen and is at least `floor`.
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

    cautious = float(np.quantile(margins, 0.1)) if passed and not floor else floor
    threshold = max(cautious, float(margins[wrong].max(initial=0)) * 1.01)
    if not passed and not floor:
        threshold = 1.0
    note = (
        f"Too few samples to support an error of {target * 100:g}% among accepted {kind}: "
        f"{len(readings):,} were held out, and it takes {1 / target:,.0f} or more that read "
        "without error. The threshold is a cautious guess; check it with the audit."
    )
    return Calibration(threshold, (note,))
