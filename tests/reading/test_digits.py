import numpy as np
import pytest

from postsort.shared.reading.model.features import TURNED, describe_crops
from postsort.shared.reading.model.files import BUNDLED
from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.sample import sample_digits
from tests.reading import pages

IMAGES, LABELS = sample_digits()


@pytest.mark.parametrize(
    ("name", "most_wrong", "least_accepted"),
    [("combined", 14, 1930), ("svd", 30, 1600), ("lsq", 50, 1600)],
)
def test_bundled_models_read_digits_they_never_saw(name, most_wrong, least_accepted):
    readings = Reader(load_model(name)).read(list(IMAGES))
    wrong = [r for r, label in zip(readings, LABELS, strict=True) if r.guess != str(label)]
    assert len(wrong) <= most_wrong
    assert sum(reading.accepted for reading in readings) >= least_accepted
    assert sum(reading.accepted for reading in wrong) <= 4


def test_polarity_changes_nothing(read):
    assert read(IMAGES[:300]) == read(255 - IMAGES[:300])


@pytest.mark.parametrize("count", [1, 5])
def test_the_layout_of_a_page_in_memory_changes_nothing(read, count):
    for plain in list(IMAGES[:count]), list(map(pages.handwrite, pages.random_codes(count))):
        assert read(map(np.asfortranarray, plain)) == read(plain)
        assert read(page[::-1].copy()[::-1] for page in plain) == read(plain)


def test_a_reading_does_not_depend_on_its_neighbours(read):
    mixed = [*IMAGES[:20], *map(pages.handwrite, pages.random_codes(20))]
    for together, page in zip(read(mixed), mixed, strict=True):
        (alone,) = read([page])
        assert (alone.guess, alone.reason) == (together.guess, together.reason)
        assert alone.margin == pytest.approx(together.margin, abs=1e-3)


@pytest.mark.parametrize("factor", [0.6, 3, 12])
def test_a_digit_reads_at_any_size(read, factor):
    readings = read(pages.scaled(255 - image, factor) for image in IMAGES[:60])
    assert sum(r.guess == str(label) for r, label in zip(readings, LABELS, strict=False)) >= 58
    assert sum(reading.accepted for reading in readings) >= 54


def test_a_digit_in_a_box_is_read_without_the_box(read):
    readings = read((pages.in_boxes(digit) for digit in "2345678"), digits="1")
    assert [reading.guess for reading in readings] == list("2345678")


def test_the_margin_is_the_gap_to_the_runner_up(read):
    model = load_model("combined")
    residuals = np.sort(np.sqrt(model.digit_costs(describe_crops(IMAGES[:1].copy()))))[0]
    (reading,) = read(IMAGES[:1])
    assert reading.residual == pytest.approx(residuals[0], abs=0.02)
    assert reading.margin == pytest.approx(residuals[1] - residuals[0], abs=0.02)


def test_min_margin_replaces_the_threshold_and_no_other_check(read):
    assert {reading.reason for reading in read(IMAGES[:5], min_margin=9)} == {"low_margin"}
    refused = read([pages.typeset("K")[:, 5:], np.zeros((28, 28), np.uint8)], min_margin=0)
    assert [reading.reason for reading in refused] == ["not_a_digit", "blank"]


def test_turned_features_are_those_of_the_turned_glyph():
    turned = describe_crops(IMAGES[:50, ::-1, ::-1].copy())
    assert turned == pytest.approx(describe_crops(IMAGES[:50].copy())[:, TURNED], abs=1e-3)


@pytest.mark.parametrize("name", BUNDLED)
def test_noise_is_never_a_digit(name):
    rng = np.random.default_rng(0)
    noise = [rng.integers(0, 256, (28, 28), np.uint8) for _ in range(50)]
    noise += [(rng.random((28, 28)) < p).astype(np.uint8) * 255 for p in np.linspace(0.01, 0.6, 99)]
    assert not any(reading.accepted for reading in Reader(load_model(name)).read(noise))
