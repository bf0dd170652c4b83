"""Fit a model's screens: small classifiers that foresee the plain answers of its large ones.

A screen learns from what the large classifier says, not from labels. A model with too few examples
to teach one, or whose classifiers are small already, does without.
"""

from dataclasses import replace

import numpy as np

from postsort.shared.reading.arrays import Floats
from postsort.shared.reading.field.attempts import read_lines
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.locate.field_row import FIRST_SETTINGS, RETRY_SETTINGS, find_row
from postsort.shared.reading.model.classifiers import Quadratic
from postsort.shared.reading.model.model import CONTEXT_FEATURES, STRAY, Model
from postsort.shared.training.fit.codes import FieldMaker
from postsort.shared.training.fit.least_squares import Targets, blank_quadratic, fit_quadratic

_TERMS = 32, 48
"""Of the screens for digits and for glyphs: whole vectors of 16."""
_RIDGE = 1.5
_FEWEST_EXAMPLES = 50_000
_CHUNK = 4096
_SETTINGS = (FIRST_SETTINGS, *RETRY_SETTINGS)


def screen_digits(model: Model, features: Floats) -> Model:
    """Learn from `features` which crops have every score on its target or past it."""
    teacher = model.digits
    if not isinstance(teacher, Quadratic) or len(features) < _FEWEST_EXAMPLES:
        return replace(model, digit_screen=None)
    starts = range(0, len(features), _CHUNK)
    scores = np.concatenate([teacher.scores(features[at : at + _CHUNK]) for at in starts])
    second, best = np.sort(scores, axis=1)[:, -2:].T
    targets = np.full(scores.shape, -1, np.int8)
    targets[np.arange(len(scores)), scores.argmax(axis=1)] = _sides(
        np.minimum(best, -second), 0.7, 1
    )
    blank = blank_quadratic(None, features, _TERMS[0] - 1, 0, scores.shape[1])
    return replace(model, digit_screen=fit_quadratic(blank, features, None, targets, _RIDGE))


def screen_glyphs(model: Model, make: FieldMaker, count: int) -> Model:
    """Learn from the glyphs of `count` fields which ones are neither a digit nor a mark."""
    teacher = model.fields
    if model.method != "combined" or teacher is None:
        return model
    seen = []

    def watched(features: Floats, context: Floats) -> Floats:
        scores = teacher.scores(features, context)
        seen.append((features, context, _sides(scores[:, : STRAY + 1], -1, -0.6)))
        return scores

    rng = np.random.default_rng(2)
    for number in range(count):
        page, settings = make(rng)[0], _SETTINGS[number % len(_SETTINGS)]
        if (text_row := find_row(page, settings)) and text_row.is_one_line:
            read_lines(watched, [draw_line(text_row, settings)], breadth=1)
    if sum(len(features) for features, _, _ in seen) < _FEWEST_EXAMPLES:
        return replace(model, glyph_screen=None)
    features, context, targets = map(np.concatenate, zip(*seen, strict=True))
    components = _TERMS[1] - CONTEXT_FEATURES - 1
    blank = blank_quadratic(None, features, components, CONTEXT_FEATURES, STRAY + 1)
    return replace(model, glyph_screen=fit_quadratic(blank, features, context, targets, _RIDGE))


def _sides(values: Floats, low: float, high: float) -> Targets:
    """Silent between `low` and `high`."""
    return (values > high).astype(np.int8) - (values < low)
