"""Fields that a pen, a stamp or a scanner has damaged are read rightly, or not accepted."""

from collections import Counter

import cv2
import numpy as np
import pytest

from postsort.api import Reader
from tests.reading import pages
from tests.reading.test_fields import CODES, FIELDS, assert_reads

RED = (215, 40, 45)


def reasons(readings):
    return Counter(reading.reason for reading in readings)


def struck(page, rise=0, wobble=0):
    x = np.linspace(10, page.shape[1] - 10, 14)
    y = 44 + np.linspace(rise, -rise, 14) + wobble * np.sin(x / 25)
    return cv2.polylines(page.copy(), [np.stack([x, y], axis=1).astype(np.int32)], False, 0, 3)


def streaked(page, share):
    page = page.copy()
    page[:, int(share * page.shape[1]) :][:, :2] = 60
    return page


@pytest.mark.parametrize("stroke", [{}, {"rise": 10}, {"wobble": 3}], ids=str)
def test_a_code_with_a_stroke_through_it_is_struck_out(read, stroke):
    found = reasons(read(struck(field, **stroke) for field in FIELDS))
    assert None not in found
    assert found["struck_out"] >= 36


def test_ruled_paper_is_no_stroke(read):
    def ruled(page):
        page = page.copy()
        page[14::30] = np.minimum(page[14::30], 170)
        return page

    assert_reads(read(map(ruled, FIELDS)), CODES)


@pytest.mark.parametrize("share", [0.02, 0.42, 0.97])
def test_a_scanner_s_streak_is_no_digit(read, share):
    assert_reads(read(streaked(field, share) for field in FIELDS), CODES, 0.88, 0.7)
    short = reasons(read(streaked(pages.handwrite(code[:4]), share) for code in CODES))
    assert None not in short
    assert short["wrong_length"] >= 34


@pytest.mark.parametrize("sides", [((9, 0), (0, 0)), ((0, 7), (12, 0)), ((6, 6), (6, 6))], ids=str)
def test_a_black_edge_is_left_out(read, sides):
    assert_reads(read(np.pad(field, sides, constant_values=8) for field in FIELDS), CODES)


def in_colour(page, red_ink):
    paper = np.repeat(page[..., None], 3, axis=2)
    return np.where(red_ink[..., None] > 0, np.minimum(paper, RED), paper).astype(np.uint8)


def test_red_boxes_and_stamps_are_read_through_but_a_red_stroke_is_not():
    reader = Reader()
    boxed = [in_colour(pages.in_boxes(c, 255), pages.in_boxes("     ", line=4) < 99) for c in CODES]
    stamped = [in_colour(f, cv2.circle(np.zeros_like(f), (90, 5), 55, 1, 3)) for f in FIELDS]
    crossed = [in_colour(field, struck(np.full_like(field, 255)) < 99) for field in FIELDS]
    assert_reads(list(reader.read_all(boxed)), CODES)
    assert_reads(list(reader.read_all(stamped)), CODES, accepted=0.7)
    assert None not in reasons(reader.read_all(crossed))


@pytest.mark.parametrize(
    "text", ["G7818", "#8201", "B2516", "S2634", "O6963", "D8543", "3-1234", "7-4392", "L-9176"]
)
def test_a_letter_a_sign_or_a_cut_off_tail_makes_no_code(read, text):
    assert None not in reasons(read(pages.typeset(text, size) for size in (24, 36, 50)))


def test_a_prefix_is_no_digit_and_names_a_country(read):
    field = pages.typeset("D-95336")
    found = [read([field], country=country)[0] for country in ("DE", "FR", "US")]
    assert [(r.guess, r.reason) for r in found] == [("95336", None), *[("95336", "conflict")] * 2]


def test_a_printed_code_that_is_another_upside_down_needs_its_way_up_given(read):
    field = pages.typeset("60090")
    assert reasons(read([field, np.rot90(field, 2)])) == {"upside_down": 2}
    assert read([field], rotate=0)[0].accepted


def test_one_mark_on_a_page_is_one_digit_only_when_asked_for(read):
    seven = pages.scaled(pages.typeset("7", 60)[20:100], 6)
    sheets = [pages.on_sheet(seven, size, (200, 200)) for size in ((1100, 850), (900, 900))]
    assert None not in reasons(read(sheets))
    assert [(r.guess, r.reason) for r in read(sheets, digits="1")] == [("7", None)] * 2


def test_test_cards_and_gradients_are_no_digits(read):
    y, x = np.indices((32, 32))
    cards = [255 * (x + y < 32), 255 * (x > y), 8 * x, 4 * (x + y), 255 - abs(x + y - 31) * 8]
    cards += [255 - card for card in cards]
    assert None not in reasons(read(card.astype(np.uint8) for card in cards))
