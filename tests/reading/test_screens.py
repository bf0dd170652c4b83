"""A screen spares work and changes next to nothing."""

from dataclasses import replace

import numpy as np
import pytest

from postsort.shared.errors import UsageError
from postsort.shared.reading.model.classifiers import Linear, Quadratic, with_residuals
from postsort.shared.reading.model.features import describe_crops
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.sample import sample_digits
from tests.reading import pages

IMAGES, _ = sample_digits()
SCREENED = load_model("combined")
UNSCREENED = replace(SCREENED, digit_screen=None, glyph_screen=None)


def both_readings(images):
    return zip(Reader(SCREENED).read(images), Reader(UNSCREENED).read(images), strict=True)


@pytest.mark.parametrize("components", [3, 13, 14, 60])
def test_scores_are_the_quadratic_forms_and_the_linear_part(components):
    rng, size = np.random.default_rng(0), components + 3

    def numbers(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    forms, features, context = numbers(4, size, size), numbers(50, 20), numbers(50, 2)
    forms += forms.swapaxes(1, 2)
    parts = Linear(numbers(21, 5)), numbers(25), numbers(25, components), forms, numbers(4, 25)
    classifier = Quadratic(*parts)
    linear = with_residuals(classifier.first, features) - classifier.mean
    p = np.c_[linear @ classifier.projection, context, np.ones(50)]
    expected = np.einsum("ni,kij,nj->nk", p, forms, p) + linear @ classifier.weights.T
    assert classifier.scores(features, context) == pytest.approx(expected, abs=1e-3)


def test_the_screen_settles_most_digits_as_the_full_classifier_would():
    settled = (SCREENED.digit_screen.scores(describe_crops(IMAGES)) > 1).any(axis=1)
    assert settled.mean() > 0.7
    mirrored = IMAGES[:, :, ::-1].copy()
    pairs = list(both_readings([*IMAGES, *mirrored]))
    assert all(quick.guess == full.guess for quick, full in pairs)
    assert sum(quick.accepted != full.accepted for quick, full in pairs) <= 1


def test_the_screen_changes_no_code_that_is_accepted():
    pairs = list(both_readings(list(map(pages.handwrite, pages.random_codes(200)))))
    accepted = [(quick, full) for quick, full in pairs if quick.accepted or full.accepted]
    assert all(quick.guess == full.guess for quick, full in accepted)
    assert sum(quick.accepted and full.accepted for quick, full in accepted) > 0.95 * len(accepted)


@pytest.mark.parametrize("part", ["digits", "digit_screen", "glyph_screen"])
@pytest.mark.parametrize("array", ["mean", "projection", "forms", "weights"])
def test_a_classifier_whose_arrays_do_not_fit_is_refused(part, array):
    whole = getattr(SCREENED, part)
    damaged = replace(SCREENED, **{part: replace(whole, **{array: getattr(whole, array)[1:]})})
    with pytest.raises(UsageError, match="damaged"):
        Model.from_bytes(damaged.to_bytes())


def test_every_digit_has_a_residual_and_a_margin_of_its_own(read):
    readings = read(sample_digits()[0])
    assert len({reading.margin for reading in readings}) > 0.99 * len(readings)
    assert len({reading.residual for reading in readings}) > 0.99 * len(readings)


def test_the_screen_s_margins_are_on_the_full_classifier_s_scale():
    quick, full = np.array([(a.margin, b.margin) for a, b in both_readings(list(IMAGES))]).T
    shares = [0.1, 0.25, 0.5, 0.75, 0.9]
    assert np.quantile(quick, shares) == pytest.approx(np.quantile(full, shares), abs=0.1)
