"""Choose between the readings of one page: as a field, as a whole piece, and in another colour."""

from collections.abc import Iterable

from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.frame import fractions_of, unframe
from postsort.shared.reading.judge.codes import BLANK, refuse
from postsort.shared.reading.judge.numbers import weakness
from postsort.shared.reading.locate.field_row import TextRow
from postsort.shared.reading.locate.kind_of_page import is_too_small_for_a_piece
from postsort.shared.reading.locate.layout import Layout
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules

_LONG_FOR_A_CODE = 3.6
"""In heights of its characters."""


def may_be_more_than_a_code(
    field: Reading, row: TextRow, lengths: tuple[int, ...], shape: tuple[int, ...]
) -> bool:
    """Whether a line that is no good code may have a prefix or a town beside one."""
    is_long = row.box[2] - row.box[0] > _LONG_FOR_A_CODE * row.height
    if not (is_long and weakness(field) > 1):
        return False
    if field.reason == "wrong_length" or not field.box or len(field.guess or "") != min(lengths):
        return True
    # The shortest code, if it takes up the whole line, leaves room for nothing beside it.
    left, _, right, _ = fractions_of(row.box, row.from_page, shape)
    return field.box[2] - field.box[0] < 0.9 * (right - left)


def judge_line(field: Reading, found: Iterable[Reading]) -> Reading:
    """A field is refused for a cause, which only a prefix or a town overrules."""
    for reading in sorted(found, key=weakness):
        assert reading.box
        has_prefix = field.box and reading.box[0] > 0.9 * field.box[0] + 0.1 * field.box[2]
        if not weakness(reading) and (reading.found_by == "address" or has_prefix):
            return reading
    return field


def judge_upside_down(field: Reading, turned: Reading) -> Reading:
    """A field has too few characters to be sure of its way up, but a keyer may see it turned."""
    if turned.reason not in (None, "low_margin"):
        return field
    turned = unframe(turned, (1, 1), Rules(rotate=180))
    return turned._replace(reason=field.reason, detail=field.detail)


def may_be_an_address(field: Reading, shape: tuple[int, ...]) -> bool:
    """Whether a page that looked like a field is worth reading as a whole piece."""
    is_poor = weakness(field) or field.reason in ("blank", "struck_out")
    return field.reason == "crowded" or bool(is_poor and not is_too_small_for_a_piece(shape))


def judge_field_or_address(field: Reading, whole: Reading) -> Reading:
    if whole.found_by in ("address", "barcode") and not weakness(whole):
        return whole
    is_address = whole.found_by == "address" or whole.reason == "no_code"
    return whole if is_address and not field.guess else field


def judge_nearly_blank_page(field: Reading, whole: Reading, layout: Layout) -> Reading:
    """Of a whole piece with one line of writing at most."""
    if whole.found_by == "barcode" or (whole.found_by == "address" and not weakness(whole)):
        return whole
    if layout.is_empty and not field.accepted:
        return BLANK
    if field.reason == "crowded" or (field.reason == "blank" and layout.has_writing):
        return whole
    if field.accepted and whole.accepted and not is_same_code(field.guess or "", whole.guess or ""):
        return refuse(field, "low_margin", f"{whole.guess} reads as well as {field.guess}.")
    is_sideways = whole.turn in (90, 270) and whole.guess
    return whole if is_sideways and not field.accepted else field


def may_be_hidden_by_red(reading: Reading) -> bool:
    """Red print may hide a code, or pass for part of one that no address vouches for.

    A red pen is also what strikes a code out, so that verdict stands.
    """
    if reading.accepted:
        return reading.found_by == "field"
    return reading.reason not in ("blank", "struck_out", "conflict")


def judge_colours(grey: Reading, red: Reading) -> Reading:
    """What is read without the red print and stamps, if that is the better reading."""
    if not red.guess or (red.found_by == "field" and grey.reason in ("no_code", "no_address")):
        return grey
    if grey.accepted:
        # A digit in red ink may have vanished, or the wall of a box.
        is_same = grey.guess == red.guess or red.reason == "not_a_digit"
        return grey if is_same else red
    return red if red.accepted or weakness(red) < weakness(grey) or not grey.guess else grey
