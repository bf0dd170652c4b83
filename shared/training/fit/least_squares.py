"""Fit the classifiers: SVDs, plain least squares, and one-sided ridge least squares."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.model.classifiers import Linear, Quadratic, Subspaces, with_residuals

Targets = NDArray[np.int8]
"""(n, outputs): +1 or -1, or 0 where an output is not to learn from that sample."""

_CHUNK = 4096
_ROUNDS = 3
_ENOUGH_FOR_COMPONENTS = 20_000


def class_targets(labels: Ints, classes: int) -> Targets:
    """+1 for a sample's class and -1 for the rest; all -1 for the label -1, a non-digit."""
    return np.where(labels[:, None] == np.arange(classes), 1, -1).astype(np.int8)


def singular_vectors(rows: Floats) -> tuple[Floats, Floats]:
    """Singular values, largest first, and vectors (as rows) of the matrix with these columns."""
    values, vectors = np.linalg.eigh(_gram(rows, rows))
    vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
    return (
        np.sqrt(np.maximum(values[::-1], 0)).astype(np.float32),
        np.ascontiguousarray(vectors.T[::-1], np.float32),
    )


def fit_linear(features: Floats, targets: Targets, ridge: float) -> Linear:
    """W minimising |[X, 1] W - T|^2 + ridge |W|^2; the shortest such W where there are many."""
    design = np.concatenate([features, np.ones((len(features), 1), np.float32)], axis=1)
    gram = _gram(design, design) + ridge * np.eye(design.shape[1])
    weights = np.linalg.lstsq(gram, _gram(design, targets), rcond=1e-13)[0]
    return Linear(weights.astype(np.float32))


def blank_quadratic(
    first: Subspaces | Linear | None, features: Floats, components: int, context: int, outputs: int
) -> Quadratic:
    """An unfitted classifier on the leading principal components of `features`.

    With no components, the first classifier's residuals are multiplied instead.
    """
    features = features[:: max(1, len(features) // _ENOUGH_FOR_COMPONENTS)]
    linear, size = with_residuals(first, features), features.shape[1]
    mean, residuals, classes = linear.mean(axis=0), linear[:, size:], linear.shape[1] - size
    projection = np.zeros((size + classes, components or classes), np.float32)
    if components:
        values, vectors = singular_vectors(features - mean[:size])
        # Half way to whitening: fine detail gets a say, and noise does not drown the rest.
        spreads = np.sqrt(values[:components] / np.sqrt(len(features)) + 1e-6)
        scaled = vectors[:components].T / spreads
        projection[:size] = scaled / np.sqrt(np.sum(spreads**2))
    else:
        projection[size:] = np.eye(classes) / np.sqrt(residuals.var(axis=0).sum())
    terms = projection.shape[1] + context + 1
    forms = np.zeros((outputs, terms, terms), np.float32)
    return Quadratic(first, mean, projection, forms, np.zeros((outputs, len(mean)), np.float32))


def fit_quadratic(
    start: Quadratic, features: Floats, context: Floats | None, targets: Targets, ridge: float
) -> Quadratic:
    """Minimise sum(max(0, 1 - target * score)^2) + ridge |weights - start's weights|^2.

    This is ridge least squares in which a score past its target is no error. It is solved one
    equation at a time (Kaczmarz's method), which needs no normal equations; each round revisits
    only the samples that are near their target or short of it.
    """
    fitted = replace(start, forms=start.forms.copy(), weights=start.weights.copy())
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(features), _CHUNK)]
    linear = np.empty((len(features), len(start.mean)), np.float32)
    terms = np.ones((len(features), start.forms.shape[1]), np.float32)
    projected = start.projection.shape[1]
    for rows in chunks:
        linear[rows] = with_residuals(start.first, features[rows]) - start.mean
        terms[rows, :projected] = linear[rows] @ start.projection
    if context is not None:
        terms[:, projected:-1] = context
    norms = np.einsum("nt,nt->n", terms, terms) ** 2 + np.einsum("nf,nf->n", linear, linear)
    pulls = np.zeros(targets.T.shape, np.float32)
    signs = np.ascontiguousarray(targets.T)

    def improve(output: int, rows: NDArray[np.intp], passes: int) -> None:
        rng = np.random.default_rng([output, len(rows)])
        form, weights, pull = fitted.forms[output], fitted.weights[output], pulls[output]
        for _ in range(passes):
            order = rng.permutation(rows)
            _sweep(linear, terms, norms, signs[output], order, ridge, form, weights, pull)

    def score(classifier: Quadratic, rows: slice) -> Floats:
        return classifier.scores_of(linear[rows] + start.mean, terms[rows, projected:-1])

    outputs = range(len(signs))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(lambda k: improve(k, np.flatnonzero(signs[k]), 1), outputs))
        for _ in range(_ROUNDS):
            latest = replace(fitted)  # Anew, as a classifier that has scored keeps its own copy.
            scores = np.concatenate([score(latest, rows) for rows in chunks])
            near = (scores.T * signs < 1.1) & (signs != 0) | (pulls > 0)
            list(threads.map(improve, outputs, map(np.flatnonzero, near), [3] * len(signs)))
    return fitted


def _gram(left: Floats, right: Floats | Targets) -> NDArray[np.float64]:
    total = np.zeros((left.shape[1], right.shape[1]))
    for start in range(0, len(left), _CHUNK):
        rows = slice(start, start + _CHUNK)
        total += left[rows].astype(np.float64).T @ right[rows].astype(np.float64)
    return total


@kernel
def _sweep(
    linear: Floats,
    terms: Floats,
    norms: Floats,
    signs: Targets,
    order: NDArray[np.intp],
    ridge: float,
    form: Floats,
    weights: Floats,
    pulls: Floats,
) -> None:
    size = terms.shape[1]
    for row in order:
        score = np.float32(0)
        for i in range(size):
            half = np.float32(0)
            for j in range(size):
                half += form[i, j] * terms[row, j]
            score += half * terms[row, i]
        for i in range(linear.shape[1]):
            score += weights[i] * linear[row, i]
        shortfall = 1 - signs[row] * score - ridge * pulls[row]
        change = max(-pulls[row], shortfall / (norms[row] + ridge))
        if change != 0:
            pulls[row] += change
            step = np.float32(change * signs[row])
            for i in range(size):
                scaled = step * terms[row, i]
                for j in range(size):
                    form[i, j] += scaled * terms[row, j]
            for i in range(linear.shape[1]):
                weights[i] += step * linear[row, i]
