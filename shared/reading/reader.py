"""Read pages: crops of one character as arrays, and everything else as a field."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import cast

import cv2
import numpy as np

from postsort.shared.postal.places import Places, places_for
from postsort.shared.reading import barcode
from postsort.shared.reading.arrays import Floats, Grey, Indices, Ints
from postsort.shared.reading.field.lines import TEXT_HEIGHT
from postsort.shared.reading.field_reader import read_fields
from postsort.shared.reading.frame import frame_page, turn_page, unframe
from postsort.shared.reading.image.crops import (
    TINY,
    by_shape,
    is_crop_shaped,
    lift_crops,
    may_be_plain_crop,
    plain_pixels,
)
from postsort.shared.reading.image.ink import has_red
from postsort.shared.reading.judge.codes import BLANK, Judge, beyond_plain_pixels
from postsort.shared.reading.judge.numbers import Setting
from postsort.shared.reading.judge.pages import (
    judge_colours,
    judge_field_or_address,
    judge_line,
    judge_nearly_blank_page,
    judge_upside_down,
    may_be_an_address,
    may_be_hidden_by_red,
    may_be_more_than_a_code,
)
from postsort.shared.reading.line_reader import LineReader
from postsort.shared.reading.locate.kind_of_page import is_field
from postsort.shared.reading.model.features import describe_crops
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.page_reader import PageReader
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules

Red = Callable[[], Grey | None]
"""Decodes a page's red channel, if it has colour."""

_NOTHING_LIKE_A_DIGIT = 0.5
_CROPS_AT_ONCE = 1024
_PIXELS_AT_ONCE = 4_000_000
_BULK_AT_ONCE = 400
"""Some 90 fields of five digits."""


class Reader:
    """Reads pages with one model, under one job's rules."""

    def __init__(
        self, model: Model, rules: Rules | None = None, directory: Collection[str] | None = None
    ) -> None:
        self.model, self.rules = model, rules or Rules()
        self._judge = Judge(model, self.rules, directory, self.rules.expects_zips)
        self._reads_digits = self.rules.allows_single_digits

    def with_min_margin(self, min_margin: float) -> Reader:
        return Reader(self.model, replace(self.rules, min_margin=min_margin), self._judge.directory)

    def read(
        self, pages: Sequence[Grey], red_of: Callable[[int], Grey | None] | None = None
    ) -> list[Reading]:
        """One reading for each grey page (height, width), dark on light or light on dark.

        `red_of` gives the red channel of the page at an index, or None if it has no colour.
        """
        is_framed = bool(self.rules.region or self.rules.rotate)

        @lru_cache(maxsize=1)
        def red(index: int) -> Grey | None:
            found = red_of(index) if red_of else None
            return frame_page(found, self.rules) if is_framed and found is not None else found

        if not is_framed:
            return self._read_framed(pages, red)
        readings = self._read_framed([frame_page(page, self.rules) for page in pages], red)
        return [
            unframe(reading, page.shape, self.rules)
            for reading, page in zip(readings, pages, strict=True)
        ]

    def _read_framed(
        self, pages: Sequence[Grey], red_of: Callable[[int], Grey | None]
    ) -> list[Reading]:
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
            fields = self._read_others(
                [pages[i] for i in indices], [partial(red_of, i) for i in indices]
            )
            for index, reading in zip(indices, fields, strict=True):
                if (crop := readings[index]) is None or _outranks(reading, crop):
                    readings[index] = reading
        return cast(list[Reading], readings)

    def _read_crops(self, pages: Sequence[Grey]) -> Iterator[tuple[list[int], list[Reading]]]:
        """The indices and readings of the pages that are one character on plain paper."""
        waiting: list[tuple[Indices, Floats, Ints]] = []
        for shape, alike in by_shape(pages).items():
            for indices in _chunks(alike, _CROPS_AT_ONCE) if may_be_plain_crop(shape) else ():
                crops = lift_crops(np.concatenate([pages[i] for i in indices]).reshape(-1, *shape))
                features = describe_crops(crops.inks[crops.usable])
                waiting.append(
                    (np.array(indices)[crops.usable], features, crops.flaws[crops.usable])
                )
                # Crops of many shapes are scored together, and a full chunk while it is in cache.
                if len(indices) == _CROPS_AT_ONCE or len(waiting) == _CROPS_AT_ONCE:
                    yield self._read_described(waiting)
                    waiting = []
        if waiting:
            yield self._read_described(waiting)

    def _read_described(
        self, parts: list[tuple[Indices, Floats, Ints]]
    ) -> tuple[list[int], list[Reading]]:
        indices, features, flaws = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return indices.tolist(), self._read_digits(features, flaws) if len(indices) else []

    def _read_digits(self, features: Floats, flaws: Ints | None = None) -> list[Reading]:
        starts = range(0, len(features), _CROPS_AT_ONCE)
        costs = [self.model.digit_costs(features[at : at + _CROPS_AT_ONCE]) for at in starts]
        return self._judge.digits(np.concatenate(costs), flaws)

    def _read_pixels(self, pages: Sequence[Grey]) -> list[Reading]:
        if not pages:
            return []
        readings = self._read_digits(plain_pixels(pages, self.model.image_shape))
        for index, page in enumerate(pages):
            if page.min() == page.max():
                readings[index] = BLANK
            elif not self._reads_digits or not is_crop_shaped(page.shape):
                readings[index] = beyond_plain_pixels(readings[index])
        return readings

    def _read_others(self, pages: Sequence[Grey], reds: Sequence[Red]) -> list[Reading]:
        """Pages that are no plain crop of one digit."""
        small = [index for index, page in enumerate(pages) if is_field(page)]
        fields = dict(zip(small, self._read_fields([pages[i] for i in small]), strict=True))
        readings = []
        for index, (page, red) in enumerate(zip(pages, reds, strict=True)):
            reading = self._read_piece(page, red, fields.get(index))
            if (
                may_be_hidden_by_red(reading)
                and (other := red()) is not None
                and has_red(page, other)
            ):
                field = self._read_fields([other])[0] if index in fields else None
                reading = judge_colours(reading, self._read_piece(other, lambda: None, field))
            readings.append(reading)
        return readings

    def _read_fields(self, pages: Sequence[Grey]) -> list[Reading]:
        readings = []
        for page, (reading, row) in zip(pages, read_fields(self._judge, pages), strict=True):
            if row and may_be_more_than_a_code(reading, row, self._judge.lengths, page.shape):
                line = LineReader(self._judge, self._places, row, page.shape)
                reading = judge_line(reading, line.codes(Setting()))
            if reading.reason == "upside_down" and self.rules.rotate is None:
                turned, _ = read_fields(self._judge, [turn_page(page, 180)])[0]
                reading = judge_upside_down(reading, turned)
            readings.append(reading)
        return readings

    def _read_piece(self, page: Grey, red: Red, field: Reading | None) -> Reading:
        """`field` is what a page of a field's shape has been read as."""
        if field and not may_be_an_address(field, page.shape):
            return field
        reader = PageReader(self._judge, self._places, page, red)
        whole = reader.read()
        if field:
            return judge_field_or_address(field, whole)
        if len(reader.layout.lines_of_writing) <= 1:
            (field,) = self._read_fields([page])
            whole = judge_nearly_blank_page(field, whole, reader.layout)
        return reader.judge_lone_code(whole)

    @cached_property
    def _places(self) -> Places | None:
        if self.rules.country == "US" and 5 not in self.rules.code_lengths:
            return None
        names = self._judge.directory if isinstance(self._judge.directory, Mapping) else {}
        return places_for(self.rules.country, names)


def by_pixels[Page](pages: Iterable[Page], size: Callable[[Page], int]) -> Iterator[list[Page]]:
    """Runs of pages that are worth reading together, and small enough to hold at once."""
    waiting, pixels = [], 0
    for page in pages:
        waiting.append(page)
        if (pixels := pixels + size(page)) >= _PIXELS_AT_ONCE:
            yield waiting
            waiting, pixels = [], 0
    if waiting:
        yield waiting


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, and load what every job needs."""
    page = np.full((400, 900), 255, np.uint8)
    for row, text in enumerate(("1 Main St", "Boston MA 02139", "_" * 30)):
        cv2.putText(page, text, (250, 220 + 50 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, (0,), 2)
    cv2.line(page, (40, 60), (500, 64), (0,), 2)
    field = np.full((2 * TEXT_HEIGHT, 160), 255, np.uint8)
    for left in range(10, 140, 28):
        cv2.circle(field, (left + 10, TEXT_HEIGHT), 12, (0,), 3)
    struck = cv2.line(field.copy(), (8, TEXT_HEIGHT), (146, TEXT_HEIGHT), (0,), 3)
    barcode.warm_up()
    pages = [page, field, np.asarray(struck, np.uint8), field[14:42, 6:34].copy()]
    Reader(load_model("svd")).read(pages)


def _outranks(reading: Reading, crop: Reading) -> bool:
    """Whether a closer look at a doubtful crop has something better to say."""
    if len(reading.guess or "") == 1 or reading.reason == "blank":
        # Clearing away a box or a blot can reveal a digit. A near miss gets no second chance.
        return (reading.residual or 0) < _NOTHING_LIKE_A_DIGIT < (crop.residual or 0)
    if reading.accepted or reading.reason in ("crowded", "no_code", "conflict"):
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
