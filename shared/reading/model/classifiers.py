"""The classifiers. Each gives every glyph a cost for each class: its squared residual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from postsort.shared.reading.arrays import Floats, row_maxima

# A producer loads a model only to check it, and need not wait for Numba.
lazy from postsort.shared.reading.model.quadratic_scores import QuadraticScorer

_ROUNDING = np.float32(0.004)
_HOPELESS = -1.0
"""A glyph that scores below this as every digit is not asked which digit it is."""


def target_costs(scores: Floats, one_sided: bool) -> Floats:
    """|s - t|^2 / |t|^2 for scores s (n, classes) and each class's target t.

    A target is +1 for its class and -1 for the rest. With `one_sided`, a score that goes past
    its target counts as all but on it.
    """
    from_low, from_high = 1 + scores, 1 - scores
    if one_sided:
        from_low, from_high = _shortfall(from_low), _shortfall(from_high)
    from_low *= from_low
    squares = np.einsum("nc->n", from_low)[:, None] - from_low + from_high * from_high
    costs: Floats = squares / scores.shape[1]
    return costs


def _shortfall(distances: Floats) -> Floats:
    """max(0, x) with its corner rounded, so that pieces which read well can still be ranked."""
    rounded: Floats = (distances + np.sqrt(distances * distances + _ROUNDING)) / 2
    return rounded


@dataclass(frozen=True, eq=False)
class Subspaces:
    """`svd`: the relative distance of z from each class's subspace, |z - U U'z| / |z|."""

    bases: Floats
    """(classes, rank, features): each class's leading left singular vectors U, as rows."""

    def costs(self, features: Floats) -> Floats:
        classes, rank, size = self.bases.shape
        projected = (features @ self.bases.reshape(-1, size).T).reshape(-1, classes, rank)
        explained = np.einsum("nck,nck->nc", projected, projected)
        lengths = np.einsum("nf,nf->n", features, features)[:, None]
        costs: Floats = np.maximum(1 - explained / (lengths + 1e-12), 0)
        return costs


@dataclass(frozen=True, eq=False)
class Linear:
    """`lsq`: the relative distance of the scores W'[z, 1] from each class's target."""

    weights: Floats
    """(features + 1, classes)"""

    def costs(self, features: Floats) -> Floats:
        return target_costs(features @ self.weights[:-1] + self.weights[-1], one_sided=False)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`combined`: least squares on the features, a first classifier's residuals, and products.

    With p = [principal components of z, context, 1], the score of output k is
    p' F_k p + w_k' [z, residuals].
    """

    first: Subspaces | Linear | None
    """None in a screen, which must be quick."""
    mean: Floats
    """(features + classes,): the centre of [z, residuals]."""
    projection: Floats
    """(features + classes, terms): takes the centred [z, residuals] to the terms of p."""
    forms: Floats
    """(outputs, size of p, size of p)"""
    weights: Floats
    """(outputs, features + classes)"""

    def scores(self, features: Floats, context: Floats | None = None) -> Floats:
        return self.scores_of(with_residuals(self.first, features), context)

    def scores_of(
        self, inputs: Floats, context: Floats | None = None, foreseen: Floats | None = None
    ) -> Floats:
        """From [z, residuals]. A screen's `foreseen` scores spare the outputs that it rules out."""
        return self._forms.scores(inputs, context, foreseen)

    @cached_property
    def _forms(self) -> QuadraticScorer:
        return QuadraticScorer(self.mean, self.projection, self.forms, self.weights)

    def fits(self, features: int, outputs: int, context: int = 0) -> bool:
        """Whether its arrays have the shapes for this many inputs and outputs."""
        size = with_residuals(self.first, np.zeros((1, features), np.float32)).shape[1]
        terms = self.projection.shape[1] + context + 1
        shapes = self.mean.shape, self.projection.shape[:-1], self.forms.shape, self.weights.shape
        return shapes == ((size,), (size,), (outputs, terms, terms), (outputs, size))

    def costs(self, features: Floats) -> Floats:
        return target_costs(self.scores(features), one_sided=True)


@dataclass(frozen=True, eq=False)
class GlyphClassifier:
    """Scores the glyphs that a field is cut into, most of which are no digit at all.

    One classifier asked both whether a glyph is a digit and which would spend itself on the
    first question, so each question has its own.
    """

    detector: Quadratic
    """Outputs: a whole 0, ..., a whole 9, a stray mark, upright, and numeral."""
    identifier: Quadratic
    """Outputs: the ten digits. It has the same first classifier."""

    def scores(self, features: Floats, context: Floats, foreseen: Floats | None = None) -> Floats:
        """`detector`'s outputs, with the digits ranked by both and held to `detector`'s best."""
        inputs = with_residuals(self.detector.first, features)
        scores = self.detector.scores_of(inputs, context, foreseen)
        wholeness = row_maxima(scores[:, :10])[:, None]
        likely = np.flatnonzero(wholeness > _HOPELESS)
        foreseen = None if foreseen is None else foreseen[likely]
        identifier = self.identifier.scores_of(inputs[likely], None, foreseen)
        ranks = 0.6 * identifier + 0.4 * scores[likely, :10]
        scores[likely, :10] = held_to(ranks, wholeness[likely])
        return scores


def with_residuals(first: Subspaces | Linear | None, features: Floats) -> Floats:
    if first is None:
        return features
    return np.concatenate([features, np.sqrt(first.costs(features))], axis=1)


def held_to(scores: Floats, ceilings: Floats) -> Floats:
    """Lower each row of `scores` as a whole, until none is above its ceiling (n, 1)."""
    excess: Floats = np.maximum(0, row_maxima(scores)[:, None] - ceilings)
    return scores - excess


Classifier = Subspaces | Linear | Quadratic
