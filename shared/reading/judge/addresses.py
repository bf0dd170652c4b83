"""Decide which of the codes that were found on a page is its destination's."""

from collections.abc import Sequence

from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.judge.codes import refuse
from postsort.shared.reading.judge.numbers import SOME_SUPPORT, unsupported, weakness
from postsort.shared.reading.judge.place_check import PlaceCheck
from postsort.shared.reading.locate.blocks import Block
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Box

NO_ADDRESS = Reading(
    reason="no_address", detail="There is writing here, but nothing that is plainly a destination."
)
NO_CODE = Reading(reason="no_code", detail="The address has no code that could be found.")

_EDGE = 0.17
_SMALL_WRITING, _SMALL_PRINT = 0.028, 0.065
"""All three are shares of the sheet's shorter side."""


def judge_lone_code(reading: Reading, block: Block, printed: bool) -> Reading:
    """A code alone on a sheet counts wherever it stands, unless it is small print at an edge."""
    (x, y), small = block.middle, _SMALL_PRINT if printed else _SMALL_WRITING
    at_edge = min(y, 1 - y) < _EDGE or min(x, 1 - x) < _EDGE * block.shape + 0.04
    if reading.guess and at_edge and block.size < small:
        return NO_ADDRESS._replace(
            detail="There is only a small number at the edge.", box=reading.box
        )
    return reading


def judge_boxed(readings: Sequence[Reading], check: PlaceCheck | None) -> Reading | None:
    """The verdict on a row of boxes, from its reading in each colour; None if it is empty."""
    if not (read := [reading for reading in readings if reading.guess]):
        return None
    reading = judge_destinations(sorted(read, key=lambda each: not each.accepted))
    if check and check.places.in_us and check.support(reading.guess or "") < SOME_SUPPORT:
        return unsupported(reading)
    return reading


def prefer_boxed(boxed: list[Reading], written: list[Reading]) -> list[Reading]:
    """The boxed codes first, and without what the lines of text made of the same ink."""
    for reading in boxed:
        if reading.reason not in ("wrong_length", "not_a_digit"):
            written = [other for other in written if not _overlap(reading.box, other.box)]
    return sorted(boxed + written, key=weakness)


def _overlap(one: Box | None, other: Box | None) -> bool:
    return bool(one and other) and all(
        one[side] < other[side + 2] and other[side] < one[side + 2]
        for side in (0, 1)
        if one and other
    )


def judge_destinations(readings: Sequence[Reading]) -> Reading:
    """One answer from the codes of all that may be the destination, the likeliest first."""
    sure = [reading for reading in readings if reading.accepted]
    if not sure:
        return readings[0]
    for other in readings:
        is_plain = other.accepted or other.reason == "conflict"
        could_be_it = is_plain or (other is readings[0] and not weakness(other))
        if could_be_it and not is_same_code(other.guess or "", sure[0].guess or ""):
            first, second = (other, sure[0]) if other is readings[0] else (sure[0], other)
            detail = f"There are two codes: {first.guess} and {second.guess}."
            return refuse(first, "conflict", detail)._replace(runner_up=second.guess)
    return sure[0]


def judge_with_barcode(written: Reading, barcoded: Reading) -> Reading:
    """A barcode whose CRC holds is trusted, unless a plainly written code says otherwise."""
    if not written.guess:
        return barcoded
    if is_same_code(written.guess, barcoded.guess or ""):
        if written.accepted and len(written.guess) >= len(barcoded.guess or ""):
            return written
        return barcoded._replace(residual=written.residual, margin=written.margin)
    if written.accepted or written.reason in ("conflict", "struck_out", "not_in_directory"):
        detail = f"The address has {written.guess}, and the barcode {barcoded.guess}."
        return refuse(written, "conflict", detail)._replace(runner_up=barcoded.guess)
    return barcoded
