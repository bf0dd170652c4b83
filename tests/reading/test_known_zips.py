"""The list of ZIP codes has a say in a US code, and in no other number."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from postsort.shared.postal.places import is_known_zip
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules
from tests.reading import pages

ZIPS = pages.real_zips(400)
UNKNOWN = [code for code in pages.random_codes(120) if not is_known_zip(code)]


def right(readings, codes):
    return sum(reading.guess == code for reading, code in zip(readings, codes, strict=True))


def test_poor_scans_of_real_codes_read_better_than_the_same_as_any_number(read):
    poor = [cv2.GaussianBlur(pages.scaled(pages.handwrite(z), 0.25), (0, 0), 0.9) for z in ZIPS]
    assert right(read(poor), ZIPS) > right(read(poor, digits="5"), ZIPS)


def test_a_plain_code_that_the_list_lacks_is_not_turned_into_one_that_it_has(read):
    readings = read(map(pages.typeset, UNKNOWN))
    assert [reading.guess for reading in readings] == UNKNOWN
    assert np.mean([reading.accepted for reading in readings]) > 0.9


def test_the_list_has_no_say_in_another_country(read):
    fields = [pages.handwrite(code) for code in UNKNOWN]
    german, any_number = read(fields, country="DE"), read(fields, digits="5")
    assert [each.margin for each in german] == [each.margin for each in any_number]


@pytest.mark.parametrize(
    ("rules", "directory", "accepted"),
    [
        (Rules(), None, True),
        (Rules(lengths=(5,)), {"02139"}, True),
        (Rules(lengths=(5,)), None, False),
        (Rules(country="DE"), None, False),
    ],
)
def test_a_code_with_only_its_ink_to_go_by_has_a_threshold_of_its_own(rules, directory, accepted):
    model = replace(load_model("combined"), code_threshold=9, listed_threshold=0.1)
    stored = Model.from_bytes(model.to_bytes())
    assert Reader(stored, rules, directory).read([pages.typeset("02139")])[0].accepted == accepted
