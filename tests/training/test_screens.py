from dataclasses import replace

import numpy as np

from postsort.shared.reading.model.features import describe_crops
from postsort.shared.reading.reader import Reader
from postsort.shared.sample import sample_digits
from postsort.shared.training.fit.codes import practice_fields
from postsort.shared.training.fit.digits import digit_examples
from postsort.shared.training.fit.saved_model import SavedModel
from postsort.shared.training.fit.screens import screen_digits, screen_glyphs
from tests.reading import pages

BUNDLED = SavedModel.load("combined")
UNSEEN = describe_crops(sample_digits()[0])


def test_a_screen_for_digits_learns_the_answers_of_its_own_model():
    # A model that reads each digit as the next, which the bundled screen would overrule.
    old = BUNDLED.model.digits
    shifted = replace(old, forms=np.roll(old.forms, 1, 0), weights=np.roll(old.weights, 1, 0))
    features, _ = digit_examples(BUNDLED.alphabet, "0123456789", 45_000, np.random.default_rng(0))
    model = screen_digits(replace(BUNDLED.model, digits=shifted), features)
    foreseen = model.digit_screen.scores(UNSEEN)
    settled = (foreseen > 1).any(axis=1)
    assert settled.mean() > 0.5
    assert (foreseen.argmax(axis=1) == shifted.scores(UNSEEN).argmax(axis=1))[settled].all()


def test_a_screen_for_glyphs_keeps_the_codes_of_its_model():
    bare = replace(BUNDLED.model, glyph_screen=None)
    model = screen_glyphs(bare, practice_fields(BUNDLED.alphabet), 800)
    assert model.glyph_screen
    fields = list(map(pages.handwrite, pages.random_codes(60)))
    pairs = zip(Reader(model).read(fields), Reader(bare).read(fields), strict=True)
    assert sum(quick.guess == full.guess for quick, full in pairs) >= 59


def test_too_few_examples_leave_a_model_without_screens_and_not_with_its_old_ones():
    model = screen_digits(BUNDLED.model, UNSEEN)
    model = screen_glyphs(model, practice_fields(BUNDLED.alphabet), 5)
    assert (model.digit_screen, model.glyph_screen) == (None, None)
