"""The arithmetic of an evaluation, on readings that are given."""

import numpy as np
import pytest

from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.evaluate.comparison import Comparison
from postsort.shared.training.evaluate.evaluation import Evaluation, Tally
from postsort.shared.training.evaluate.summaries import as_json, review_lines


def evaluation_of(*pieces):
    """Each piece is its label, guess, margin and reason, under a threshold of 0.5."""
    labels = [piece[0] for piece in pieces]
    samples = Samples([np.zeros((8, 8), np.uint8)] * len(labels), labels, labels, "given")
    readings = [Reading(guess, margin=margin, reason=why) for _, guess, margin, why in pieces]
    return Evaluation(Reader(load_model("svd"), Rules(min_margin=0.5)), samples, readings)


DIGITS = [
    ("1", "1", 0.9, None),
    ("2", "2", 0.8, None),
    ("3", "8", 0.6, None),
    ("4", "4", 0.6, None),
    ("5", "5", 0.2, "low_margin"),
    ("6", "0", 0.95, "not_a_digit"),
    ("7", None, None, "blank"),
    ("7", "7", 0.1, "low_margin"),
]


def test_rates_count_a_piece_without_a_guess_as_wrong():
    figures = as_json(evaluation_of(*DIGITS))
    rates = [figures[name] for name in ("error_rate", "review_rate", "accepted_error_rate")]
    assert (figures["count"], rates) == (8, [3 / 8, 4 / 8, 1 / 4])
    assert (figures["confusion"][3][8], figures["missed"][7]) == (1, 1)
    assert figures["digit_accuracy"]["7"] == 0.5


def test_the_review_needed_moves_only_the_threshold_and_keeps_equal_margins_together():
    evaluation = evaluation_of(*DIGITS)
    assert evaluation.review_needed(0.01) == (6 / 8, 0, 0.8)
    assert evaluation.review_needed(0.2) == (2 / 8, 1 / 6, 0.1)
    assert evaluation_of(("1", "7", 0.9, None)).review_needed(0.01).review_rate == 1


def test_accepted_mistakes_count_as_the_most_confident():
    assert evaluation_of(*DIGITS).confident_mistakes(5) == [2, 5]


def test_a_digit_dropped_from_a_code_does_not_confuse_those_after_it():
    confusion = evaluation_of(
        ("12345", "1345", 1, "wrong_length"), ("67890", "67390", 1, None)
    ).confusion
    assert (np.trace(confusion), confusion[2, -1], confusion[8, 3], confusion.sum()) == (
        8,
        1,
        1,
        10,
    )


def test_weights_make_an_audited_piece_stand_for_many():
    assert evaluation_of(*DIGITS[2:5]).tally([2, 100, 1]) == Tally(103, 2, 102, 2)


OLD = Tally(pieces=200, wrong=20, accepted=150, wrongly_accepted=1)
SAMPLE = Tally(2000, 10, 1950, 1)


@pytest.mark.parametrize(
    ("new", "on_sample", "fault"),
    [
        (Tally(200, 20, 150, 1), SAMPLE, ""),
        (Tally(200, 10, 170, 2), Tally(2000, 14, 1950, 1), ""),
        (Tally(200, 21, 150, 1), SAMPLE, "misreads 21 held-out pieces against 20"),
        (Tally(200, 15, 190, 9), SAMPLE, "4.74% of the pieces that it accepts are wrong"),
        (Tally(200, 20, 50, 1), SAMPLE, "sends 75% to review against 25%"),
        (Tally(200, 5, 170, 0), Tally(2000, 200, 1500, 90), "10.0% of the bundled sample's digits"),
    ],
)
def test_a_model_is_worse_if_it_misreads_missorts_reviews_or_forgets_more(new, on_sample, fault):
    faults = list(
        Comparison(OLD, new, None, {"digits": (SAMPLE, on_sample)}, 0.005, 0.005).faults()
    )
    assert [fault in each for each in faults] == [True] * bool(fault)


def test_a_printed_threshold_parts_margins_that_lie_close():
    evaluation = evaluation_of(("1", "1", 0.20948, "low_margin"), ("2", "7", 0.20941, "low_margin"))
    assert 0.20941 < float(review_lines(evaluation)[0][2]) <= 0.20948


def test_digits_and_codes_together_get_thresholds_with_their_intervals():
    pieces = [("1", "1", 0.9, None), ("12345", "12345", 0.7, None), ("54321", "54327", 0.6, None)]
    needed = as_json(evaluation_of(*pieces))["review_needed"][-1]
    assert (needed["min_margin"], needed["accepted"], needed["pieces_needed"]) == (0.7, 2, 3688)
    assert needed["interval"] == pytest.approx([0, 1 - 0.025**0.5], abs=1e-6)


def test_a_zip_plus_four_is_right_by_its_first_five_digits():
    pieces = [("021394307", "02139", 1, None), ("021394307", "021394301", 1, None)]
    assert evaluation_of(*pieces).wrong.tolist() == [False, True]
