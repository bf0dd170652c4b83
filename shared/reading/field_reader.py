"""Read fields: images that hold one code, or one character, and nothing else."""

from collections.abc import Sequence

import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.field.attempts import Attempt, read_lines
from postsort.shared.reading.field.lines import draw_line
from postsort.shared.reading.image.crops import is_one_character, outline
from postsort.shared.reading.judge.codes import BLANK, CROWDED, Judge, best_attempt, struck_out
from postsort.shared.reading.judge.lone_codes import check_lone_codes
from postsort.shared.reading.judge.place_check import Surroundings
from postsort.shared.reading.locate.field_row import (
    FIRST_SETTINGS,
    RETRY_SETTINGS,
    InkSettings,
    RowFinder,
    TextRow,
)
from postsort.shared.reading.model.features import describe_crops
from postsort.shared.reading.readings import Reading

_CLEAR_MARGIN = 0.27
"""Further attempts seldom change a reading with this much margin."""


def read_fields(judge: Judge, pages: Sequence[Grey]) -> list[tuple[Reading, TextRow | None]]:
    """The reading of each, and its row of writing if it has just one."""
    readings = [BLANK] * len(pages)
    finders = list(map(RowFinder, pages))
    rows = {}
    for index, finder in enumerate(finders):
        if row := finder.find(FIRST_SETTINGS):
            readings[index] = struck_out(CROWDED) if row.crowded and row.is_struck_out else CROWDED
            if row.is_one_line:
                rows[index] = row
    attempts: dict[int, list[Attempt]] = {}
    # A list may prefer a code that is not among the best two.
    breadth = 6 if judge.directory is not None else 4 if judge.expects_zips else 2
    for index, attempt in _read_rows(judge, rows, FIRST_SETTINGS, breadth).items():
        if _is_character(judge, pages[index], rows[index], attempt):
            readings[index] = _read_character(judge, rows[index], attempt)
        else:
            attempts[index] = [attempt]
            readings[index] = judge.code([attempt], pages[index].shape)

    for settings in RETRY_SETTINGS:
        unsure = (index for index in attempts if not _is_clear(readings[index]))
        found = {index: finders[index].find(settings) for index in unsure}
        lines = {index: row for index, row in found.items() if row and row.is_one_line}
        for index, attempt in _read_rows(judge, lines, settings, breadth).items():
            attempts[index].append(attempt)
            readings[index] = judge.code(attempts[index], pages[index].shape)
    plain = []
    for index, tried in attempts.items():
        guess = readings[index].guess or ""
        if rows[index].is_struck_out:
            readings[index] = struck_out(readings[index])
        elif readings[index].reason in (None, "low_margin") and len(guess) > 1:
            plain.append((index, (readings[index], best_attempt(tried, guess))))
    checked = check_lone_codes([found for _, found in plain], judge.rules)
    for (index, _), reading in zip(plain, checked, strict=True):
        readings[index] = reading
    # Only the digit classifier may accept a single digit.
    for index in attempts:
        if readings[index].accepted and len(readings[index].guess or "") == 1:
            readings[index] = _read_character(judge, rows[index], attempts[index][0])
    return [(reading, rows.get(index)) for index, reading in enumerate(readings)]


def read_code(judge: Judge, field: Grey, around: Surroundings, ruled: bool) -> Reading:
    """A field that was cut out of an address, with the words that stood beside it."""
    reading, finder = BLANK, RowFinder(field, ruled)
    attempts: list[Attempt] = []
    breadth = 12 if around.check else 6
    for settings in FIRST_SETTINGS, *RETRY_SETTINGS:
        if not _is_clear(reading) and (row := finder.find(settings)) and row.mask.any():
            attempts += _read_rows(judge, {0: row}, settings, breadth).values()
            reading = judge.code(attempts, field.shape, around)
    return reading


def _read_rows(
    judge: Judge, rows: dict[int, TextRow], settings: InkSettings, breadth: int
) -> dict[int, Attempt]:
    lines = [draw_line(row, settings) for row in rows.values()]
    return dict(zip(rows, read_lines(judge.model.glyph_scores, lines, breadth), strict=True))


def _is_character(judge: Judge, page: Grey, row: TextRow, attempt: Attempt) -> bool:
    """Whether to read the page as one digit rather than as a code."""
    if not judge.rules.allows_single_digits:
        return False
    left, top, right, bottom = row.box
    ink_height = (bottom - top) / np.hypot(*row.from_page[0, :2])
    is_crop = is_one_character(page.shape, ink_height)
    if judge.rules.lengths is None and not is_crop:
        return False
    length = attempt.search.best_length
    narrow = right - left < 1.3 * (bottom - top)
    return length <= 1 or (narrow and length not in judge.lengths)


def _read_character(judge: Judge, row: TextRow, attempt: Attempt) -> Reading:
    line = attempt.lattice.line
    costs = judge.model.digit_costs(describe_crops(line.ink[None]))
    return judge.character(costs, outline(line.ink[None])[1], line.roughness, row.is_streak)


def _is_clear(reading: Reading) -> bool:
    return (
        reading.reason not in ("not_a_digit", "wrong_length")
        and (reading.margin or 0) >= _CLEAR_MARGIN
    )
