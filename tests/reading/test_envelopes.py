"""Whole pieces: the destination's code is found, and no other number is."""

from collections import Counter

import cv2
import numpy as np
import pytest

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.barcode import encode
from postsort.shared.sample.envelopes import sample_envelope
from postsort.shared.training.synthesis.envelopes import Plan
from postsort.shared.training.synthesis.sheets import Sheet, scanned
from tests.reading import pages

SENDER = ["Acorn Books", "12 Canyon Rd", "Boise, ID 83702"]
DESTINATION = ["Harbor Mills", "40 River Street", "Cambridge, MA 02139"]


def composed(plan, count):
    return [sample_envelope(plan, 1000 + seed) for seed in range(count)]


def assert_sorted(readings, envelopes, accepted):
    pairs = zip(readings, envelopes, strict=True)
    right = [is_same_code(reading.guess, code) for reading, (_, code) in pairs if reading.accepted]
    assert all(right)
    assert len(right) >= accepted * len(envelopes)


@pytest.mark.parametrize(
    ("plan", "accepted"),
    [
        (Plan(printed=True), 0.95),
        (Plan(printed=False), 0.85),
        (Plan(printed=True, faint=True), 0.85),
        (Plan(printed=False, view="photograph"), 0.7),
        (Plan(printed=False, view="close_up"), 0.7),
        (Plan(printed=True, barcode=True), 1),
        (Plan(printed=True, country="FR", boxes=True), 0.7),
        (Plan(printed=True, country="JP", boxes=True), 0.7),
    ],
    ids=str,
)
def test_composed_envelopes_are_sorted(read, plan, accepted):
    envelopes = composed(plan, 20)
    readings = read((page for page, _ in envelopes), country=plan.country)
    assert_sorted(readings, envelopes, accepted)


@pytest.mark.parametrize("flaw", ["no_code", "other_state", "back"])
@pytest.mark.parametrize("printed", [True, False])
def test_a_piece_without_its_own_code_is_neither_accepted_nor_blank(read, flaw, printed):
    reasons = Counter(r.reason for r in read(p for p, _ in composed(Plan(printed, flaw=flaw), 15)))
    usual = {"no_code": "no_code", "other_state": "conflict", "back": "no_address"}[flaw]
    assert not reasons.keys() & {None, "blank"}
    assert reasons[usual] >= 11


@pytest.mark.parametrize("quarters", range(4))
def test_the_way_up_is_found_and_the_box_is_on_the_page_as_given(read, quarters):
    page = np.rot90(pages.letter(DESTINATION, SENDER), quarters)
    (reading,) = read([page])
    assert (reading.guess, reading.reason, reading.found_by) == ("02139", None, "address")
    assert reading.turn == 90 * quarters
    left, top, right, bottom = np.multiply(reading.box, page.shape[::-1] * 2).astype(int)
    code = np.pad(np.rot90(page[top:bottom, left:right], -quarters), 9, constant_values=255)
    assert read([code])[0].guess == "02139"


def test_rotate_is_taken_at_its_word(read):
    upside_down = np.rot90(pages.letter(DESTINATION, SENDER), 2)
    assert not read([upside_down], rotate=0)[0].accepted
    assert read([upside_down], rotate=180)[0].guess == "02139"


@pytest.mark.parametrize(
    ("last_lines", "guess", "reason"),
    [
        (["Cambridge MA 02139-4307"], "021394307", None),
        (["Cambridge, Massachusetts", "02139"], "02139", None),
        (["Cambridge, MA 02139", "USA"], "02139", None),
        (["Cambridge, Mass. 02139", "Account 55123"], "02139", None),
        (["Cambridge 02139"], "02139", None),
        (["METZ, MO 64765"], "64765", None),
        (["San Juan, PR 00926"], "00926", None),
        (["Cambridge, MA 02133"], "02133", None),
        (["Cambridge, MA 94103"], "94103", "conflict"),
        (["Springfield, MA 02139"], "02139", "conflict"),
        (["Cambridge, MA"], None, "no_code"),
        (["Cambridge, MA", "Valid until 60601"], "60601", "no_code"),
        (["PO Box 94103"], None, "no_code"),
        (["Cambridge, MA", "Account 02139"], None, "no_code"),
        (["Cambridge, MA", "Phone 617 555 0142"], None, "no_code"),
    ],
)
def test_a_code_is_checked_against_the_words_beside_it(read, last_lines, guess, reason):
    (reading,) = read([pages.letter(DESTINATION[:2] + last_lines, SENDER)])
    assert (reading.guess, reading.reason) == (guess, reason)


def test_the_town_settles_a_digit_that_is_in_doubt(read):
    blotted = pages.typeset("Holtsville, NY 11742", 40)
    right = np.flatnonzero(blotted.min(axis=0) < 128)[-1]
    cv2.circle(blotted, (right - 10, 36), 9, 0, -1)
    page = pages.paste(pages.letter(DESTINATION[:2], SENDER), blotted, 700, 540)
    assert not read([blotted[:, right - 118 :]])[0].accepted
    assert read([page])[0].guess == "11742"


def test_the_sender_is_not_taken_when_the_destination_is_faint_or_missing(read):
    faint = pages.letter(DESTINATION, SENDER)
    faint[300:] = 255 - (255 - faint[300:]) // 7
    readings = read([faint, pages.letter([], SENDER)])
    assert [(r.guess, r.reason) for r in readings] == [("02139", None), (None, "no_address")]


def test_two_destinations_are_a_conflict(read):
    page = pages.letter(DESTINATION)
    for row, line in enumerate(["Delta Press", "9 Kiln Road", "Austin, TX 78701"]):
        pages.paste(page, pages.typeset(line, 40), 1300, 330 + 60 * row)
    (reading,) = read([page])
    assert (reading.reason, {reading.guess, reading.runner_up}) == ("conflict", {"02139", "78701"})


def test_a_code_that_is_struck_out_of_an_address_is_refused(read):
    page = pages.letter(DESTINATION, SENDER)
    left, top, right, bottom = np.multiply(read([page])[0].box, page.shape[::-1] * 2).astype(int)
    cv2.line(page, (left - 6, (top + bottom) // 2), (right + 6, (top + bottom) // 2), 0, 2)
    assert read([page])[0].reason == "struck_out"


@pytest.mark.parametrize("at", [(30, 20), (800, 400), (1560, 780)])
def test_a_code_written_alone_on_a_card_reads_wherever_it_stands(read, at):
    (reading,) = read([pages.on_sheet(pages.handwrite("94103"), (900, 1900), at)])
    assert (reading.guess, reading.reason, reading.found_by) == ("94103", None, "field")


def test_small_print_at_an_edge_or_beside_faint_writing_is_no_code(read):
    stock = pages.on_sheet(pages.typeset("94173", 26), (900, 1900), (1700, 820))
    pencil = 255 - (255 - pages.letter([*DESTINATION[:2], "Cambridge"])) // 8
    beside = pages.paste(pencil, pages.typeset("94173", 50), 200, 400)
    assert not {reading.reason for reading in read([stock, beside])} & {None, "blank"}


def test_a_lone_number_beside_an_address_is_no_code_in_any_country(read):
    page = pages.letter(["Harbor Mills", "River Street 40", "Willow"])
    pages.paste(page, pages.typeset("34527", 60), 1350, 480)
    assert read([page], country="DE")[0].reason == "no_code"


def test_light_writing_on_a_dark_envelope_is_read(read):
    assert read([255 - pages.letter(DESTINATION, SENDER)])[0].guess == "02139"


def test_an_empty_sheet_is_blank_on_any_backing(read):
    rng = np.random.default_rng(0)
    sheets = [scanned(Sheet((9, 4), 150, rng.uniform(170, 250)), rng) for _ in range(20)]
    assert Counter(reading.reason for reading in read(sheets)) == {"blank": 20}


def with_barcode(page, routing):
    for place, bar in enumerate(encode("00270123456200800001", routing)):
        rows = slice(820 if bar in "FA" else 829, 847 if bar in "FD" else 838)
        page[rows, 1150 + 9 * place : 1154 + 9 * place] = 0
    return page


@pytest.mark.parametrize(
    ("last_line", "routing", "expected"),
    [
        ("Cambridge, MA", "02139430712", ("021394307", None, "barcode")),
        ("Cambridge, MA 02139", "021394307", ("021394307", None, "barcode")),
        ("Cambridge, MA 02139", "", ("02139", None, "address")),
        ("Cambridge, MA", "", (None, "no_code", None)),
        ("Cambridge, MA 02139", "94103", ("02139", "conflict", "address")),
    ],
)
def test_a_barcode_is_trusted_unless_a_plain_code_differs(read, last_line, routing, expected):
    page = with_barcode(pages.letter([*DESTINATION[:2], last_line], SENDER), routing)
    readings = read([page, np.rot90(page, 2)])
    assert [(r.guess, r.reason, r.found_by) for r in readings] == [expected] * 2


@pytest.mark.parametrize("country", sorted(COUNTRIES.keys() - {"US"}))
def test_each_country_s_form_and_position_is_read(read, country):
    facts = COUNTRIES[country]
    code = "34527183"[: facts.lengths[0]]
    written = facts.forms[0].replace("#", "{}").format(*code)
    lines = {
        "after_town": ["Harbor Mills", "River Street 40", f"Willow {written}"],
        "before_town": ["Harbor Mills", "River Street 40", f"{written} Willow", facts.name],
        "first": [written, "Willow", "River Street 40", "Harbor Mills"],
    }
    readings = read((pages.letter(lines[each]) for each in facts.positions), country=country)
    assert {(reading.guess, reading.reason) for reading in readings} == {(code, None)}


@pytest.mark.parametrize(
    ("country", "last_lines", "guess", "reason"),
    [
        ("DE", ["D-10115 Berlin"], "10115", None),
        ("CH", ["A-1010 Wien"], "1010", "conflict"),
        ("DE", ["Postfach 10115"], None, "no_code"),
        ("IN", ["Indore 452 009", "3745277695"], "452009", None),
        ("IN", ["Indore", "374 527 7695"], None, "no_code"),
        ("SG", ["S(650425)"], "650425", None),
    ],
)
def test_prefixes_boxes_and_phone_numbers_abroad(read, country, last_lines, guess, reason):
    (reading,) = read(
        [pages.letter(["Harbor Mills", "River Road 4", *last_lines])], country=country
    )
    assert (reading.guess, reading.reason) == (guess, reason)


def test_a_directory_s_place_names_check_codes_in_any_country(read):
    directory = {"10115": "Berlin", "80331": "München", "22765": "Hamburg"}
    letters = [
        pages.letter([*DESTINATION[:2], line]) for line in ("22765 Hamburg", "10115 Hamburg")
    ]
    assert [r.reason for r in read(letters, directory, country="DE")] == [None, "conflict"]


@pytest.mark.parametrize("shape", [(200, 200), (201, 1200), (900, 1900), (3000, 200)])
def test_noise_and_stripes_on_a_large_page_are_refused(read, shape):
    rng, (y, x) = np.random.default_rng(0), np.indices(shape)
    junk = [rng.random(shape) < share for share in (0.002, 0.05, 0.5)]
    junk += [x % 9 < 3, y % 14 < 2, (x % 30 < 2) | (y % 40 < 2), (x + y) % 2 < 1]
    for country in "US", "JP":
        readings = read((np.uint8(255) * ~page for page in junk), country=country)
        assert not any(reading.accepted for reading in readings)
