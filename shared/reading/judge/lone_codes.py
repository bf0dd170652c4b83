"""Check a code that has no address to vouch for it: for letters, dashes, and its way up."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.reading.arrays import Floats, Indices
from postsort.shared.reading.field.attempts import Attempt
from postsort.shared.reading.field.lines import LINE_HEIGHT, TEXT_HEIGHT
from postsort.shared.reading.judge.codes import refuse, turned_code
from postsort.shared.reading.model.model import STRAY
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.reading.text.characters import (
    DASH,
    LETTER_O,
    NAMES,
    OUTPUTS,
    PRINTED,
    SYMBOL,
    UPRIGHT,
)
from postsort.shared.reading.text.text_model import RULED_OUT, bundled_text_model

_LETTER_IN_PRINT, _LETTER_BY_HAND = -0.3, 2.0
"""By how much a glyph may score better as a letter than as its digit."""
_PLAINLY_PRINTED, _PLAINLY_UPRIGHT = 0.5, 0.35
_MAYBE_A_DASH, _PLAINLY_A_DASH = -0.1, 0.7
_WIDEST_ZERO, _WIDEST_STEP, _PLAINLY_A_ZERO = 1.19, 1.25, -0.55
_LOOSELY_SET = 0.815
_O = NAMES.index("O")
_NOT_DIGITS = [letter for letter in (*range(10, DASH), SYMBOL) if letter != _O]


class _Glyphs:
    """The glyphs of a code's digits, and the flat ones among them that may be dashes."""

    def __init__(self, code: str, attempt: Attempt) -> None:
        path, boxes = attempt.search.path(code), attempt.lattice.boxes
        self.digits = path[path[:, 1] != STRAY, 0]
        self.boxes: list[list[int]] = boxes[self.digits].tolist()
        left, top, right, bottom = boxes.T
        is_flat = (bottom - top < 0.42 * TEXT_HEIGHT) & (right - left > 0.15 * TEXT_HEIGHT)
        self.flat: Indices = np.flatnonzero(
            is_flat & (abs(top + bottom - LINE_HEIGHT) < 0.75 * TEXT_HEIGHT)
        )
        self.flat_middles: list[int] = (left + right)[self.flat].tolist()
        self.described = attempt.lattice.describe(np.concatenate([self.digits, self.flat]))


def check_lone_codes(found: Sequence[tuple[Reading, Attempt]], rules: Rules) -> list[Reading]:
    """Each reading, or its refusal. They are scored together, which is far quicker."""
    if not found:
        return []
    glyphs = [_Glyphs(reading.guess or "", attempt) for reading, attempt in found]
    features, context = map(np.concatenate, zip(*(each.described for each in glyphs), strict=True))
    rows = list(pairwise(accumulate((len(each.described[0]) for each in glyphs), initial=0)))
    characters = bundled_text_model().characters
    # Only print is checked for letters throughout: by hand, just the first glyph is worth it.
    wanted = np.full((len(features), OUTPUTS), RULED_OUT, np.float32)
    wanted[:, [DASH, UPRIGHT, PRINTED]] = wanted[[start for start, _ in rows]] = 0
    scores = characters.scores_of(features, context, wanted)
    checked = []
    for (reading, _), each, (start, end) in zip(found, glyphs, rows, strict=True):
        own = scores[start:end]
        printed = own[: len(each.digits), PRINTED].sum() > _PLAINLY_PRINTED * len(each.digits)
        own = characters.scores(*each.described) if printed else own
        checked.append(_checked(reading, each, own, bool(printed), rules))
    return checked


def _checked(
    reading: Reading, glyphs: _Glyphs, scores: Floats, is_printed: bool, rules: Rules
) -> Reading:
    code = reading.guess or ""
    digits, dashes = scores[: len(code)], scores[len(code) :, DASH].tolist()
    upright = digits[:, UPRIGHT].sum() / len(code)
    own = digits[range(len(code)), list(map(int, code))]
    as_letter = (digits[:, _NOT_DIGITS].max(axis=1) - own).max()
    if as_letter > (_LETTER_IN_PRINT if is_printed else _LETTER_BY_HAND) or (
        is_printed and _has_letter_o(code, glyphs, digits[:, LETTER_O])
    ):
        return refuse(reading, "not_a_digit", "Part of this looks like a letter.")
    places = {1} if is_printed and _stands_apart(glyphs) else set()
    for middle, score in zip(glyphs.flat_middles, dashes, strict=True):
        place = sum(left + right < middle for left, _, right, _ in glyphs.boxes)
        # The bar of a 5 or a 7 can pass for a dash. A cut-off code has its own after one digit.
        if score > (_MAYBE_A_DASH if place == 1 or is_printed else _PLAINLY_A_DASH):
            places.add(place)
    if (places := places - {0, len(code)}) and places - _dash_places(code, rules):
        detail = "It has a dash where a code has none, so it may be cut off or have a prefix."
        return refuse(reading, "wrong_length", detail)
    # Printed 0, 6, 8 and 9 are the same shapes either way up.
    is_unsure = ("1" not in code or upright < _PLAINLY_UPRIGHT) if is_printed else upright < 0
    if is_unsure and rules.rotate is None and (turned := turned_code(code)) not in (None, code):
        return refuse(reading, "upside_down", f"Upside down, this reads as {turned}.")
    return reading


def _has_letter_o(code: str, glyphs: _Glyphs, as_o: Floats) -> bool:
    """In most typefaces the letter is wider than any digit.

    In one of fixed pitch, which sets its digits loosely, it is all but the same as a zero. That
    matters where a reference would have its letter: in front.
    """
    widths = [right - left for left, _, right, _ in glyphs.boxes]
    if not (
        others := [width for width, digit in zip(widths, code, strict=True) if digit not in "01"]
    ):
        return False
    usual = sum(others) / len(others)
    pitch = (glyphs.boxes[-1][2] - glyphs.boxes[0][2]) / (len(code) - 1)
    if code[0] == "0" and usual < _LOOSELY_SET * pitch and as_o[0] > _PLAINLY_A_ZERO:
        return True
    zeros = (width for width, digit in zip(widths, code, strict=True) if digit == "0")
    return max(zeros, default=0) > _WIDEST_ZERO * usual


def _stands_apart(glyphs: _Glyphs) -> bool:
    """Whether the first of some printed digits has room for a dash after it."""
    first, *others = np.diff([left + right for left, _, right, _ in glyphs.boxes]).tolist()
    return len(others) > 1 and first > _WIDEST_STEP * max(others)


def _dash_places(code: str, rules: Rules) -> set[int]:
    """After how many digits a dash may stand. With --digits, wherever any country has one."""
    countries = COUNTRIES.values() if rules.lengths else [COUNTRIES[rules.country]]
    forms = [form for each in countries for form in each.forms if form.count("#") == len(code)]
    if not forms:
        return set(range(2, len(code)))
    return {len(form) - len(form.lstrip("#")) for form in forms}
