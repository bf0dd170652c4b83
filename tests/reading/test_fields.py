"""Codes as they really come."""

import tracemalloc
from functools import partial

import cv2
import numpy as np
import pytest

from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from tests.reading import pages

CODES = pages.random_codes(40)
FIELDS = [pages.handwrite(code) for code in CODES]


def assert_reads(readings, codes, exact=0.92, accepted=0.8):
    right = [reading.guess == code for reading, code in zip(readings, codes, strict=True)]
    assert np.mean(right) >= exact
    assert np.mean([reading.accepted for reading in readings]) >= accepted
    # The sample has a digit or two that people would misread as well.
    assert sum(r.accepted and not ok for r, ok in zip(readings, right, strict=True)) <= 1


FAULTS = {
    "none": lambda page: page,
    "underline": pages.underlined,
    "shade": pages.shaded,
    "pencil": pages.pencilled,
    "marker": pages.markered,
    "dots and a dash": pages.dotted,
    "noise": pages.noisy,
    "tilt down": partial(pages.tilted, degrees=-10),
    "tilted underline": lambda page: pages.tilted(pages.underlined(page), 10),
    "tiny": partial(pages.scaled, factor=0.3),
    "huge": partial(pages.scaled, factor=5),
    "large blank page": pages.on_sheet,
    "scanner's edge": lambda page: cv2.rectangle(pages.on_sheet(page), (0, 0), (1653, 2338), 0, 14),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_code_reads_in_spite_of(read, fault):
    assert_reads(read(map(FAULTS[fault], FIELDS)), CODES)


def test_patterned_paper_is_read_with_more_caution(read):
    patterned = read(map(pages.patterned, FIELDS))
    assert_reads(patterned, CODES, accepted=0.6)
    assert np.median([r.margin for r in patterned]) < np.median([r.margin for r in read(FIELDS)])


@pytest.mark.parametrize(
    "style", [{}, {"gap": 0}, {"shade": 170, "line": 3}, {"side": (46, 56), "gap": 0}], ids=str
)
@pytest.mark.parametrize("degrees", [0, 7])
def test_printed_boxes_are_not_read(read, style, degrees):
    codes = pages.real_zips(40)
    assert_reads(
        read(pages.tilted(pages.in_boxes(code, **style), degrees) for code in codes), codes
    )


def test_touching_digits_are_cut_apart(read):
    def squeezed(code):
        page, left = np.full((88, 320), 255, np.uint8), 10
        for place, digit in enumerate(code):
            glyph = pages.handwrite(digit, seed=int(code) + place)
            inked = np.flatnonzero(glyph.min(axis=0) < 128)
            pages.paste(page, glyph[:, inked[0] : inked[-1] + 1], left, 0)
            left += inked[-1] - inked[0] - 1
        return page

    codes = pages.real_zips(240)
    assert_reads(read(map(squeezed, codes)), codes, exact=0.92, accepted=0.75)
    # A number that no list vouches for needs a wider margin.
    numbers = pages.random_codes(240)
    readings = read(map(squeezed, numbers), digits="5", min_margin=0.25)
    assert_reads(readings, numbers, exact=0.85, accepted=0.65)


def test_a_thin_1_against_its_neighbour_is_seldom_lost(read):
    def with_a_one(number, code):
        place = number % 5
        page, left = np.full((88, 420), 255, np.uint8), 10
        for at, digit in enumerate(f"{code[:place]}1{code[place:]}"):
            glyph = pages.handwrite(digit, seed=int(code) + at)
            inked = np.flatnonzero(glyph.min(axis=0) < 128)
            pages.paste(page, glyph[:, inked[0] : inked[-1] + 1], left, 0)
            left += inked[-1] - inked[0] + (-1 if at == place else 8)
        return page

    # Two ones that lean together are the very shape of a European 1.
    codes = [(n, code) for n, code in enumerate(pages.real_zips(450)) if code[n % 5] != "1"]
    assert np.mean([each.accepted for each in read(with_a_one(*c) for c in codes)]) <= 0.005


def test_zip_plus_four_loses_its_hyphen(read):
    codes = pages.random_codes(30, 9)
    fields = [pages.handwrite(f"{code[:5]}-{code[5:]}") for code in codes]
    assert_reads(read(fields), codes, exact=0.85, accepted=0.7)


def test_printed_codes_read(read):
    codes = [*CODES, "02730", "63853", "80008"]
    readings = read(pages.typeset(code, 20 + index) for index, code in enumerate(codes))
    assert [reading.guess for reading in readings] == codes
    assert_reads(readings, codes)


@pytest.mark.parametrize("length", [2, 4, 8])
def test_any_allowed_length_reads(read, length):
    codes = pages.random_codes(30, length)
    assert_reads(read(map(pages.handwrite, codes), digits="2-8"), codes, exact=0.85, accepted=0.7)


def test_polarity_changes_nothing(read):
    assert read(FIELDS) == read(255 - field for field in FIELDS)


@pytest.mark.parametrize("name", ["svd", "lsq"])
def test_the_plainer_models_read_codes_too(name):
    assert_reads(Reader(load_model(name)).read(FIELDS), CODES, exact=0.75, accepted=0.05)


def test_region_and_rotate_find_the_code_on_a_sideways_card(read):
    card = np.rot90(pages.envelope("10001", "94103"))
    (reading,) = read([card], rotate=90, region="0.3,0.59,0.7,0.8")
    assert (reading.guess, reading.reason) == ("94103", None)


def test_doubt_marks_the_digit_that_is_hard_to_read(read):
    page = pages.typeset("27 45", 60)
    blotted = cv2.line(cv2.line(page, (100, 35), (116, 78), 0, 5), (116, 35), (100, 78), 0, 5)
    (reading,) = read([blotted], digits="5")
    left, _, right, _ = reading.doubt
    assert left < 108 / page.shape[1] < right < left + 0.3


def test_a_directory_accepts_listed_codes_and_their_zip_plus_four(read):
    readings = read([pages.typeset("02139"), pages.typeset("02139-4307")], directory={"02139"})
    assert [(r.guess, r.reason) for r in readings] == [("02139", None), ("021394307", None)]


def test_a_clear_code_that_is_not_listed_never_goes_to_its_neighbour(read):
    for field, code, plain in zip(FIELDS, CODES, read(FIELDS), strict=True):
        neighbours = {code[:i] + d + code[i + 1 :] for i in range(5) for d in "0123456789"} - {code}
        (reading,) = read([field], directory=neighbours)
        if plain.guess == code:
            assert not reading.accepted
        if plain.guess == code and plain.margin > 0.65:
            assert (reading.guess, reading.reason) == (code, "not_in_directory")


def test_a_directory_removes_rivals(read):
    steered = read(FIELDS, directory=set(CODES))
    assert np.mean([r.margin for r in steered]) > np.mean([r.margin for r in read(FIELDS)])


def test_memory_does_not_grow_with_the_number_of_long_lines(read):
    line = pages.scaled(pages.handwrite("".join(pages.random_codes(8))), 0.4)
    read([line])
    tracemalloc.start()
    try:
        read([line] * 100)
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
