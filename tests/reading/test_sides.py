"""One verdict from the two sides of a piece."""

import cv2
import numpy as np
import pytest

from postsort.shared.reading.judge.sides import judge_sides
from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules
from tests.reading.pages import handwrite, letter, paste, typeset
from tests.support.letters import SENDER, back, front

RETURN_ADDRESS = ["Returns Office", "400 Main Street", f"Austin, TX {SENDER}"]
DESTINATION = ["Current Resident", "12 High Street", "Chicago, IL 60614"]


def with_permit(page):
    for row, line in enumerate(["PRSRT STD", "US POSTAGE", "PAID", "PERMIT 48"]):
        paste(page, typeset(line, 18), 1690, 55 + 24 * row)
    return page


def with_flap(page):
    edge = np.array([(0, 0), (950, 450), (1900, 0)])
    return cv2.polylines(page.copy(), [edge], False, 120, 2)


def on_blank(piece, left, top):
    return paste(back().copy(), piece, left, top)


PAGES = {
    "front": lambda: front("60614"),
    "unstamped front": lambda: letter(DESTINATION),
    "front without a code": lambda: front(""),
    "permit only": lambda: with_permit(back().copy()),
    "unstamped front without a destination": lambda: letter([], RETURN_ADDRESS + DESTINATION),
    "flap": lambda: with_flap(back()),
    "sender on the flap": lambda: with_flap(back("sender")),
    "sender's code alone": lambda: on_blank(handwrite(SENDER), 800, 90),
    "sender lower down": lambda: letter(RETURN_ADDRESS),
    "stock number": lambda: back("stock"),
    "large stock number": lambda: on_blank(typeset("48213", 60), 850, 420),
    "cropped code": lambda: typeset("60614"),
    "other cropped code": lambda: typeset("12345"),
    "cropped code that lacks a digit": lambda: typeset("1234"),
    "blank": back,
}


@pytest.fixture(scope="module")
def verdict():
    reader = Reader(load_model("combined"), Rules(), None)
    pages = {name: draw() for name, draw in PAGES.items()}
    readings = dict(zip(pages, reader.read(list(pages.values())), strict=True))

    def verdict(*names):
        """The side that is shown first, the reason and the guess, which no order may change."""
        found = set()
        for order in (names, names[::-1]):
            at, one = judge_sides([pages[n] for n in order], [readings[n] for n in order], Rules())
            found.add((order[at], one.reason, one.guess))
        assert len({reason for _, reason, _ in found}) == 1
        return min(found)

    return verdict


BACKS = ["blank", "flap", "sender on the flap", "sender's code alone", "stock number"]


@pytest.mark.parametrize("other", [*BACKS, "large stock number"])
@pytest.mark.parametrize("name", ["front", "unstamped front"])
def test_the_destination_is_accepted_whatever_is_on_the_flap(verdict, name, other):
    assert verdict(name, other) == (name, None, "60614")


@pytest.mark.parametrize("other", [*BACKS, "large stock number", "sender lower down"])
@pytest.mark.parametrize(
    "name", ["front without a code", "permit only", "unstamped front without a destination"]
)
def test_a_number_on_the_back_is_not_even_a_guess(verdict, name, other):
    _, reason, guess = verdict(name, other)
    assert reason and guess is None


@pytest.mark.parametrize("name", BACKS)
def test_a_back_is_not_accepted_alone_or_with_a_blank_side(verdict, name):
    assert verdict(name)[1] and verdict(name, "blank")[1]


def test_two_destinations_are_a_conflict_unless_they_agree(verdict):
    assert verdict("front", "sender lower down") == ("front", "conflict", "60614")
    assert verdict("cropped code", "other cropped code")[1] == "conflict"
    assert verdict("cropped code", "cropped code that lacks a digit")[1] == "conflict"
    assert verdict("front", "unstamped front")[1:] == (None, "60614")
    assert verdict("cropped code", "blank")[1:] == (None, "60614")
