"""What is never accepted, and the reason that it is given."""

from collections import Counter

import cv2
import numpy as np
import pytest

from tests.reading import pages


def white(height=90, width=300):
    return np.full((height, width), 255, np.uint8)


def reasons(readings):
    return Counter(reading.reason for reading in readings)


def test_pages_without_writing_are_blank(read):
    blanks = [
        white(),
        np.zeros((28, 28), np.uint8),
        pages.noisy(white(), 5),
        pages.shaded(white(1200, 900)),
        cv2.circle(white(), (99, 40), 2, 0, -1),
        pages.underlined(white()),
        pages.in_boxes(" "),
        pages.in_boxes("     "),
        pages.in_boxes("     ", gap=0),
    ]
    assert reasons(read(blanks)) == {"blank": len(blanks)}


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (7, 7), (80, 260), (3, 9000)])
def test_noise_of_any_shape_is_refused(read, shape):
    rng = np.random.default_rng(0)
    noise = [(rng.random(shape) < p).astype(np.uint8) * 255 for p in np.linspace(0, 0.5, 12)]
    assert None not in reasons(read([*noise, rng.integers(0, 256, shape, np.uint8)]))


def test_a_lone_stroke_or_ring_in_a_field_is_no_code(read):
    stroke = cv2.line(white(), (150, 20), (146, 70), 0, 4)
    ring = cv2.circle(white(), (150, 45), 25, 0, 4)
    postmark = cv2.circle(white(900, 1200), (900, 200), 100, 0, 6)
    assert reasons(read([stroke, ring, postmark])).keys() <= {"wrong_length", "not_a_digit"}


def test_a_streak_or_fold_on_an_empty_page_is_no_one(read):
    streak = cv2.line(white(2339, 1654), (600, 0), (600, 2339), 90, 12)
    fold = cv2.line(white(2339, 1654), (800, 300), (810, 2000), 120, 3)
    gutter = white(2339, 1654)
    gutter[:, :150] = np.linspace(60, 255, 150)
    assert None not in reasons(read([streak, fold, gutter]))


def test_a_dotted_stroke_is_an_i(read):
    stem = cv2.line(white(90, 70), (35, 30), (34, 78), 0, 7)
    assert [
        reading.reason for reading in read([stem, cv2.circle(stem.copy(), (35, 18), 4, 0, -1)])
    ] == [None, "not_a_digit"]


def test_a_comb_is_not_a_row_of_ones(read):
    comb = white()
    for x in range(30, 280, 55):
        cv2.line(comb, (x, 20), (x, 70), 0, 3)
    assert reasons(read([comb])) == {"not_a_digit": 1}


def test_words_are_refused(read):
    words = [
        "Hello",
        "BOSTON",
        "Dallas",
        "LONDON",
        "Idaho",
        "Paris",
        "Boise",
        "Texas",
        "SOLIS",
        "loose",
        "Bills",
        "URGENT",
    ]
    assert None not in reasons(
        read(pages.typeset(word, size) for word in words for size in (24, 48))
    )


@pytest.mark.parametrize("length", [3, 4, 6])
def test_ink_is_not_dropped_or_split_to_fit_the_length(read, length):
    codes = pages.random_codes(60, length)
    readings = read(map(pages.handwrite, codes))
    assert None not in reasons(readings)
    assert reasons(readings)["wrong_length"] >= 54


def test_a_single_digit_is_refused_when_codes_are_asked_for(read):
    assert reasons(read([pages.handwrite("7")], digits="5")) == {"wrong_length": 1}


def test_two_digits_are_not_one(read):
    pairs = map(pages.handwrite, pages.random_codes(60, 2))
    assert None not in reasons(read(pairs, digits="1"))


def test_a_field_that_is_upside_down_is_named(read):
    turned = [np.rot90(pages.handwrite(code), 2) for code in pages.random_codes(100)]
    found = reasons(read(turned))
    assert None not in found
    assert found["upside_down"] >= 85


def test_a_return_address_is_never_taken_for_the_destination(read):
    far_apart = pages.on_sheet(pages.scaled(pages.handwrite("10001"), 2), (900, 1900), (40, 40))
    pages.paste(far_apart, pages.handwrite("94103"), 900, 600)
    readings = read([pages.envelope("10001", "94103"), far_apart])
    assert None not in reasons(readings)
    assert "10001" not in [reading.guess for reading in readings]


def test_two_codes_in_a_field_are_crowded(read):
    (reading,) = read([np.vstack([pages.typeset("10001"), pages.typeset("94103")])])
    assert reading.reason in ("crowded", "no_code")


def test_a_town_beside_the_code_is_more_than_a_code(read):
    assert None not in reasons(
        read(pages.typeset(f"{town} 02139") for town in ("MA", "Boston", "A"))
    )
