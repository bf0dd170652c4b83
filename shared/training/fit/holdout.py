"""Train or adapt a model, keeping back some pieces to judge it by."""

from collections.abc import Sequence

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.rules import Rules
from postsort.shared.training.datasets.encoded_pages import EncodedPages
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.evaluate.comparison import Comparison
from postsort.shared.training.fit.adapt import adapt
from postsort.shared.training.fit.saved_model import SavedModel
lazy from postsort.shared.store.review.keyed import KeyedPiece

COMPARED_SHARE = 0.15
"""Of a site's pieces, how many judge the adapted model unless the user says otherwise."""


def hold_out(samples: Samples, share: float) -> tuple[list[int], list[int]]:
    """The indices of the samples to fit, and of the `share` of each class that is kept back."""
    held = samples.held_out(share)
    if not held.any():
        raise UsageError(
            f"{len(samples):,} samples are too few to keep back {share * 100:g}% of each class."
        )
    return np.flatnonzero(~held).tolist(), np.flatnonzero(held).tolist()


def keyed_samples(pieces: Sequence[KeyedPiece]) -> Samples:
    """The pieces that people keyed."""
    if not pieces:
        raise UsageError(
            "No keyed piece has a stored image. Key some in `postsort review serve`, "
            "and train before `postsort purge` deletes their images."
        )
    names = [f"{piece.source} (id {piece.id})" for piece in pieces]
    pages = EncodedPages([piece.image for piece in pieces])
    return Samples(pages, [piece.code for piece in pieces], names, "reviews")


def adapt_and_compare(
    base: str,
    samples: Samples,
    weights: Sequence[float] | None,
    share: float,
    target_error: float | None,
    rules: Rules,
) -> tuple[SavedModel, Comparison]:
    """Adapt `base` to all but a `share` of the samples, and compare the two models on that."""

    def weights_of(indices: list[int]) -> list[float] | None:
        return None if weights is None else [weights[index] for index in indices]

    old = load_model(base)
    fitted, held = hold_out(samples, share)
    trained = adapt(base, samples.take(fitted), target_error, weights_of(fitted))
    return trained, Comparison.of(old, trained.model, samples.take(held), weights_of(held), rules)
