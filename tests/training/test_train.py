import numpy as np
import pytest

from postsort.shared.errors import UsageError
from postsort.shared.reading.model.classifiers import Linear, target_costs, with_residuals
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.readings import Reading
from postsort.shared.sample import sample_digits
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.calibration import calibrate
from postsort.shared.training.fit.least_squares import blank_quadratic, class_targets, fit_quadratic
from postsort.shared.training.fit.saved_model import SavedModel
from postsort.shared.training.fit.train import train

IMAGES, LABELS = sample_digits()
FITTED, UNSEEN = IMAGES[:1800].reshape(-1, 784) / 255, IMAGES[1800:].reshape(-1, 784) / 255


def first(count):
    labels = list(map(str, LABELS[:count]))
    return Samples(list(IMAGES[:count]), labels, labels, "the sample")


def assert_same_readings(model, residuals, tolerance):
    readings = Reader(model).read(list(IMAGES[1800:]))
    assert [reading.guess for reading in readings] == list(map(str, residuals.argmin(axis=1)))
    assert [r.residual for r in readings] == pytest.approx(residuals.min(axis=1), rel=tolerance)


def test_svd_on_pixels_is_the_closed_form():
    residuals = []
    for digit in range(10):
        basis = np.linalg.svd(FITTED[LABELS[:1800] == digit].T, full_matrices=False)[0][:, :12]
        rest = UNSEEN - UNSEEN @ basis @ basis.T
        residuals.append(np.linalg.norm(rest, axis=1) / np.linalg.norm(UNSEEN, axis=1))
    model = train(first(1800), "svd", "pixels", rank=12).model
    assert_same_readings(model, np.array(residuals).T, 1e-3)


def test_lsq_on_pixels_is_the_closed_form():
    targets = 2 * np.eye(10) - 1
    weights = np.linalg.pinv(np.c_[FITTED, np.ones(1800)], rcond=1e-9) @ targets[LABELS[:1800]]
    scores = np.c_[UNSEEN, np.ones(200)] @ weights
    residuals = np.linalg.norm(scores[:, None] - targets, axis=2) / np.sqrt(10)
    assert_same_readings(train(first(1800), "lsq", "pixels").model, residuals, 1e-2)


def test_the_quadratic_fit_is_ridge_least_squares_on_the_samples_short_of_their_target():
    rng = np.random.default_rng(0)
    features = rng.normal(0, 0.4, (300, 4)).astype(np.float32)
    targets = class_targets((np.linalg.norm(features, axis=1) > 0.7).astype(np.int32), 2)
    blank = blank_quadratic(Linear(np.ones((5, 2), np.float32)), features, 4, 0, 2)
    scores = fit_quadratic(blank, features, None, targets, ridge=20).scores(features)[:, 0]

    linear = with_residuals(blank.first, features) - blank.mean
    terms = np.c_[linear @ blank.projection, np.ones(300)]
    design = np.c_[np.einsum("ni,nj->nij", terms, terms).reshape(300, -1), linear]
    short = scores * targets[:, 0] < 1
    gram = design[short].T @ design[short] + 20 * np.eye(design.shape[1])
    assert scores == pytest.approx(
        design @ np.linalg.solve(gram, design[short].T @ targets[short, 0]), abs=0.02
    )


def test_a_score_past_its_target_costs_next_to_nothing_and_less_the_further_it_is():
    costs = target_costs(np.array([[1.5, -2.0], [1.6, -2.0]], np.float32), one_sided=True)
    assert costs[0].tolist() == pytest.approx([0, (2.5**2 + 3**2) / 2], rel=1e-3, abs=1e-5)
    assert 0 < costs[1, 0] < costs[0, 0]


@pytest.mark.parametrize(("features", "rank"), [("pixels", 784), ("gradient", 280)])
def test_a_rank_that_tells_no_classes_apart_is_refused(features, rank):
    with pytest.raises(UsageError, match=f"--rank {rank}"):
        train(first(2000), "svd", features, rank)


def test_a_handful_of_samples_trains_a_model_that_says_it_is_unproven(tmp_path):
    trained = train(first(27))
    assert ["Too few samples" in note for note in trained.notes] == [True, True]
    trained.save(tmp_path / "few.model")
    assert SavedModel.load(tmp_path / "few.model").model.hash == trained.model.hash


def readings_with_errors_at(wrong, count):
    margins = np.linspace(1, 0, count, endpoint=False)
    return [Reading("1" if i in wrong else "0", "2", 0, m) for i, m in enumerate(margins)]


def test_the_threshold_accepts_as_much_as_the_target_allows():
    readings = readings_with_errors_at({100, *range(900, 1000)}, 1000)
    threshold, notes = calibrate(readings, "0" * 1000, 0.01, "digits")
    accepted = [reading for reading in readings if reading.margin >= threshold]
    assert not notes
    assert len(accepted) > 900
    assert sum(reading.guess == "1" for reading in accepted) <= 0.01 * len(accepted)


def test_too_few_samples_give_a_note_and_turn_away_every_error():
    readings = readings_with_errors_at({80}, 100)
    threshold, notes = calibrate(readings, "0" * 100, 0.001, "digits")
    assert threshold > readings[80].margin
    assert "Too few samples" in notes[0]


def test_hard_pieces_count_for_less_than_the_audited_ones_that_stand_for_many():
    readings = readings_with_errors_at(set(range(500, 1000, 10)), 1000)
    alike = calibrate(readings, "0" * 1000, 0.01, "codes").threshold
    weighted = calibrate(readings, "0" * 1000, 0.01, "codes", [20] * 500 + [1] * 500).threshold
    assert weighted < alike / 2
