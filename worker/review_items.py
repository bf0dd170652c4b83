"""Prepare what a keyer sees of a piece."""

from postsort.shared.pictures.compress import SMALL_PIXELS, compress_picture
from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.frame import frame_page, turn_box, unframe
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.store.jobs.queueing import ReviewItem

_WIDEST_CHARACTER = 1.5
"""In heights."""


def review_item(kind: str, page: Grey, scan: bytes, reading: Reading, rules: Rules) -> ReviewItem:
    box, doubt, turn = reading.box, reading.doubt, reading.turn
    if box is None and rules.region:
        box = unframe(Reading(box=(0, 0, 1, 1)), page.shape, rules).box
    height, width = frame_page(page, rules).shape
    # A postcard is as square as a character, so the size tells the two apart.
    may_be_digit = height * width <= SMALL_PIXELS or len(reading.guess or "") == 1
    return ReviewItem(
        kind,
        Picture(compress_picture(page, scan), turn),
        box and turn_box(box, page.shape, turn),
        doubt and turn_box(doubt, page.shape, turn),
        one_character=may_be_digit and width <= _WIDEST_CHARACTER * height,
    )
