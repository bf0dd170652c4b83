"""Read pages: crops of one character as arrays, and everything else as a field."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import cast

import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Indices
from postsort.shared.reading.field.attempts import Attempt, read_lines
from postsort.shared.reading.field.lines import TEXT_HEIGHT, draw_line
from postsort.shared.reading.frame import frame_page, unframe
from postsort.shared.reading.image.crops import (
    LEAST_INK_HEIGHT,
    TINY,
    by_shape,
    is_crop_shaped,
    lift_crops,
    may_be_plain_crop,
    outline,
    plain_pixels,
)
from postsort.shared.reading.judge import BLANK, CROWDED, Judge
from postsort.shared.reading.locate.field_row import (
    FIRST_SETTINGS,
    RETRY_SETTINGS,
    InkSettings,
    RowFinder,
    TextRow,
)
from postsort.shared.reading.model.features import describe_crops
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules

_CLEAR_MARGIN = 0.27
"""Further attempts seldom change a reading with this much margin."""
_NOTHING_LIKE_A_DIGIT = 0.5
_CROPS_AT_ONCE = 1024
_BULK_AT_ONCE = 400
"""Some 90 fields of five digits."""


class Reader:
    """Reads pages with one model, under one job's rules."""

    def __init__(
        self, model: Model, rules: Rules | None = None, directory: Collection[str] | None = None
    ) -> None:
        self.model, self.rules = model, rules or Rules()
        self._judge = Judge(model, self.rules, directory)
        self._breadth = 2 if directory is None else 6
        self._reads_digits = self.rules.lengths is None or 1 in self.rules.lengths

    def read(
        self, pages: Sequence[Grey], red_of: Callable[[int], Grey | None] | None = None
    ) -> list[Reading]:
        """One reading for each grey page (height, width), dark on light or light on dark.

        `red_of` gives the red channel of the page at an index, or None if it has no colour.
        """
        if not (self.rules.region or self.rules.rotate):
            return self._read_framed(pages)
        readings = self._read_framed([frame_page(page, self.rules) for page in pages])
        return [
            unframe(reading, page.shape, self.rules)
            for reading, page in zip(readings, pages, strict=True)
        ]

    def _read_framed(self, pages: Sequence[Grey]) -> list[Reading]:
        if self.model.features == "pixels":
            return self._read_pixels(pages)
        readings: list[Reading | None] = [None] * len(pages)
        for indices, crops in self._read_crops(pages) if self._reads_digits else ():
            for index, reading in zip(indices, crops, strict=True):
                readings[index] = reading
        unsettled = [
            index
            for index, reading in enumerate(readings)
            if reading is None or (reading.reason and max(pages[index].shape) > TINY)
        ]
        for indices in _by_bulk(unsettled, pages):
            fields = self._read_fields([pages[index] for index in indices])
            for index, reading in zip(indices, fields, strict=True):
                if (crop := readings[index]) is None or _outranks(reading, crop):
                    readings[index] = reading
        return cast(list[Reading], readings)

    def _read_crops(self, pages: Sequence[Grey]) -> Iterator[tuple[list[int], list[Reading]]]:
        """The indices and readings of the pages that are one character on plain paper."""
        waiting: list[tuple[Indices, Floats, Flags]] = []
        for shape, alike in by_shape(pages).items():
            for indices in _chunks(alike, _CROPS_AT_ONCE) if may_be_plain_crop(shape) else ():
                crops = lift_crops(np.concatenate([pages[i] for i in indices]).reshape(-1, *shape))
                features = describe_crops(crops.inks[crops.usable])
                waiting.append(
                    (np.array(indices)[crops.usable], features, crops.dotted[crops.usable])
                )
                # Crops of many shapes are scored together, and a full chunk while it is in cache.
                if len(indices) == _CROPS_AT_ONCE or len(waiting) == _CROPS_AT_ONCE:
                    yield self._read_described(waiting)
                    waiting = []
        if waiting:
            yield self._read_described(waiting)

    def _read_described(
        self, parts: list[tuple[Indices, Floats, Flags]]
    ) -> tuple[list[int], list[Reading]]:
        indices, features, dotted = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return indices.tolist(), self._read_digits(features, dotted) if len(indices) else []

    def _read_digits(self, features: Floats, dotted: Flags | None = None) -> list[Reading]:
        starts = range(0, len(features), _CROPS_AT_ONCE)
        costs = [self.model.digit_costs(features[at : at + _CROPS_AT_ONCE]) for at in starts]
        return self._judge.digits(np.concatenate(costs), dotted)

    def _read_pixels(self, pages: Sequence[Grey]) -> list[Reading]:
        if not pages:
            return []
        readings = self._read_digits(plain_pixels(pages, self.model.image_shape))
        for index, page in enumerate(pages):
            if page.min() == page.max():
                readings[index] = BLANK
            elif not self._reads_digits or not is_crop_shaped(page.shape):
                detail = "A model of plain pixels reads only crops of one digit."
                readings[index] = readings[index]._replace(reason="wrong_length", detail=detail)
        return readings

    def _read_fields(self, pages: Sequence[Grey]) -> list[Reading]:
        readings = [BLANK] * len(pages)
        attempts: dict[int, list[Attempt]] = {}
        first = {}
        finders = list(map(RowFinder, pages))
        for index, finder in enumerate(finders):
            if text_row := finder.find(FIRST_SETTINGS):
                readings[index] = CROWDED
                if text_row.is_one_line:
                    first[index] = text_row
        for index, attempt in self._read_rows(first, FIRST_SETTINGS).items():
            if self._is_character(pages[index], first[index], attempt):
                readings[index] = self._read_character(first[index], attempt)
            else:
                attempts[index] = [attempt]
                readings[index] = self._judge.code([attempt], pages[index].shape)

        for settings in RETRY_SETTINGS:
            unsure = (index for index in attempts if not _is_clear(readings[index]))
            found = {index: finders[index].find(settings) for index in unsure}
            lines = {index: line for index, line in found.items() if line and line.is_one_line}
            for index, attempt in self._read_rows(lines, settings).items():
                attempts[index].append(attempt)
                readings[index] = self._judge.code(attempts[index], pages[index].shape)
        # Only the digit classifier may accept a single digit.
        for index in attempts:
            if readings[index].accepted and len(readings[index].guess or "") == 1:
                readings[index] = self._read_character(first[index], attempts[index][0])
        return readings

    def _read_rows(
        self, text_rows: dict[int, TextRow], settings: InkSettings
    ) -> dict[int, Attempt]:
        lines = [draw_line(text_row, settings) for text_row in text_rows.values()]
        return dict(
            zip(text_rows, read_lines(self.model.glyph_scores, lines, self._breadth), strict=True)
        )

    def _is_character(self, page: Grey, text_row: TextRow, attempt: Attempt) -> bool:
        """Whether to read the page as one digit rather than as a code."""
        if not self._reads_digits:
            return False
        left, top, right, bottom = text_row.box
        ink_height = (bottom - top) / np.hypot(*text_row.from_page[0, :2])
        is_crop = is_crop_shaped(page.shape) and ink_height > LEAST_INK_HEIGHT * len(page)
        if self.rules.lengths is None and not is_crop:
            return False
        length = attempt.search.best_length
        narrow = right - left < 1.3 * (bottom - top)
        return length <= 1 or (narrow and length not in self._judge.lengths)

    def _read_character(self, text_row: TextRow, attempt: Attempt) -> Reading:
        line = attempt.lattice.line
        reading = self._read_digits(describe_crops(line.ink[None]), outline(line.ink[None])[1])[0]
        # Blotches, folds and streaks now and then look like one digit, though never like a code.
        if reading.accepted and (
            line.roughness == 1 or (reading.guess == "1" and text_row.is_streak)
        ):
            return reading._replace(reason="not_a_digit", detail="This may be a flaw of the paper.")
        return reading


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    field = np.full((2 * TEXT_HEIGHT, 160), 255, np.uint8)
    for left in range(10, 140, 28):
        cv2.circle(field, (left + 10, TEXT_HEIGHT), 12, (0,), 3)
    Reader(load_model("svd")).read([field, field[14:42, 6:34].copy()])


def _is_clear(reading: Reading) -> bool:
    return (
        reading.reason not in ("not_a_digit", "wrong_length")
        and (reading.margin or 0) >= _CLEAR_MARGIN
    )


def _outranks(reading: Reading, crop: Reading) -> bool:
    """Whether a closer look at a doubtful crop has something better to say."""
    if len(reading.guess or "") == 1 or reading.reason == "blank":
        # Clearing away a box or a blot can reveal a digit. A near miss gets no second chance.
        return (reading.residual or 0) < _NOTHING_LIKE_A_DIGIT < (crop.residual or 0)
    if reading.accepted or reading.reason == "crowded":
        return True
    return len(reading.guess or "") > 2 and reading.reason != "not_a_digit"


def _by_bulk(indices: list[int], pages: Sequence[Grey]) -> Iterator[list[int]]:
    """Chunks that take about the same memory to read. Long lines and large pages take more."""
    chunk, bulk = [], 0.0
    for index in indices:
        height, width = pages[index].shape
        chunk.append(index)
        if (bulk := bulk + 1 + width / height + width * height / 50_000) >= _BULK_AT_ONCE:
            yield chunk
            chunk, bulk = [], 0.0
    if chunk:
        yield chunk


def _chunks(indices: list[int], size: int) -> Iterator[list[int]]:
    return (indices[start : start + size] for start in range(0, len(indices), size))
