"""Measure a reader on labelled pages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from postsort.shared.errors import UsageError
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.reader import Reader, by_pixels
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Rules
from postsort.shared.training.datasets.samples import Samples

ERROR_TARGETS = (0.01, 0.005, 0.001)

_BEYOND_ANY_MARGIN = 100.0


class Tally(NamedTuple):
    """Counts of pieces, or sums of their weights."""

    pieces: float
    wrong: float
    accepted: float
    wrongly_accepted: float

    @property
    def error_rate(self) -> float:
        return self.wrong / self.pieces

    @property
    def review_rate(self) -> float:
        return (self.pieces - self.accepted) / self.pieces

    @property
    def accepted_error_rate(self) -> float:
        return self.wrongly_accepted / self.accepted if self.accepted else 0.0


class TradeOff(NamedTuple):
    """What one margin threshold would give."""

    review_rate: float
    accepted_error_rate: float
    min_margin: float | None
    """None where no threshold will do."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    reader: Reader
    samples: Samples
    readings: Sequence[Reading]
    refused_anyway: frozenset[int] = frozenset()
    """The close calls that would go to review under any threshold."""

    @classmethod
    def of(cls, reader: Reader, samples: Samples) -> Self:
        readings = _read(reader, samples)
        close = [index for index, each in enumerate(readings) if each.reason == "low_margin"]
        again = _read(reader.with_min_margin(0), samples.take(close))
        refused = (
            index
            for index, each in zip(close, again, strict=True)
            if not each.accepted or each.guess != readings[index].guess
        )
        return cls(reader, samples, readings, frozenset(refused))

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        """A piece with no guess is wrong too. A ZIP+4 is right by its first five digits."""
        pairs = zip(self.readings, self.samples.labels, strict=True)
        return np.array([not is_same_code(each.guess or "", label) for each, label in pairs], bool)

    def tally(self, weights: Sequence[float] | None = None) -> Tally:
        weight = np.ones(len(self.samples)) if weights is None else np.asarray(weights)
        accepted = np.array([reading.accepted for reading in self.readings], bool)
        parts = weight, weight[self.wrong], weight[accepted], weight[accepted & self.wrong]
        return Tally(*(float(part.sum()) for part in parts))

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """(classes, classes + 1): how often each true digit was read as each, or else missed."""
        classes = self.reader.model.classes
        counts = np.zeros((len(classes), len(classes) + 1), np.int64)
        for label, reading in zip(self.samples.labels, self.readings, strict=True):
            for digit, read_as in _pair_digits(label, reading.guess or ""):
                known = read_as is not None and read_as in classes
                counts[classes.index(digit), classes.index(read_as or "") if known else -1] += 1
        return counts

    @cached_property
    def trade_offs(self) -> list[TradeOff]:
        """One for each threshold that matters, from the least review to the most.

        Only the margin threshold moves: what fails another check stays in review.
        """
        indices = np.array([i for i in range(len(self.readings)) if self._margin_decides(i)], int)
        margins = np.array([_margin(self.readings[index]) for index in indices])
        order = np.argsort(-margins, kind="stable")
        margins, errors = margins[order].tolist(), np.cumsum(self.wrong[indices[order]]).tolist()
        # A threshold cannot part two equal margins.
        return [
            TradeOff(1 - (end + 1) / len(self.samples), errors[end] / (end + 1), margins[end])
            for end in reversed(range(len(margins)))
            if end + 1 == len(margins) or margins[end + 1] < margins[end]
        ]

    def review_needed(self, target: float) -> TradeOff:
        """The least review that keeps the error among accepted pieces within `target`."""
        refused = -math.inf
        for each in self.trade_offs:
            assert each.min_margin is not None
            if each.accepted_error_rate <= target:
                return each._replace(min_margin=_shortest_between(refused, each.min_margin))
            refused = each.min_margin
        return TradeOff(1.0, 0.0, None)

    def confident_mistakes(self, count: int) -> list[int]:
        """The indices of wrong guesses: accepted ones first, then by margin."""
        guessed = [i for i in np.flatnonzero(self.wrong).tolist() if self.readings[i].guess]

        def confidence(index: int) -> tuple[bool, float]:
            reading = self.readings[index]
            return reading.accepted, (reading.margin or 0) / (self._threshold(reading) or 1.0)

        return sorted(guessed, key=confidence, reverse=True)[:count]

    def _threshold(self, reading: Reading) -> float:
        model, chosen = self.reader.model, self.reader.rules.min_margin
        if chosen is not None:
            return chosen
        return model.code_threshold if len(reading.guess or "") > 1 else model.digit_threshold

    def _margin_decides(self, index: int) -> bool:
        reading = self.readings[index]
        is_close = reading.reason == "low_margin" and index not in self.refused_anyway
        return reading.accepted or is_close


def _read(reader: Reader, samples: Samples) -> list[Reading]:
    readings: list[Reading] = []
    for pages in by_pixels(samples.pages, np.size):
        readings.extend(reader.read(pages, lambda index: samples.red(len(readings) + index)))
    return readings


def _margin(reading: Reading) -> float:
    """No threshold turns a barcode away."""
    return _BEYOND_ANY_MARGIN if reading.found_by == "barcode" else reading.margin or 0.0


def _shortest_between(refused: float, accepted: float) -> float:
    """A threshold that parts two margins, with as few digits as it takes."""
    if refused < 0:
        refused = accepted - 0.001
    middle = (refused + accepted) / 2
    rounded = (round(value, places) for places in range(1, 12) for value in (accepted, middle))
    return max(0.0, next((each for each in rounded if refused < each <= accepted), accepted))


def only_digits(samples: Samples, classes: str) -> Samples:
    """The samples whose labels hold no other digits than `classes`."""
    known = set(classes)
    kept = samples.take(i for i, label in enumerate(samples.labels) if known.issuperset(label))
    if not len(kept):
        raise UsageError(
            f"No label in {samples.source} holds only the digits {', '.join(classes)}."
        )
    return kept


def rules_for(samples: Samples, rules: Rules) -> Rules:
    """Allow the labels' own lengths where the default ones would send some of them to review."""
    lengths = set(map(len, samples.labels))
    if rules.lengths or lengths <= {1, *rules.code_lengths}:
        return rules
    return replace(rules, lengths=tuple(sorted(lengths)))


def _pair_digits(label: str, guess: str) -> Iterator[tuple[str, str | None]]:
    """Each true digit and what it was read as: None where the guess has nothing in its place."""
    if len(label) == len(guess) or is_same_code(guess, label):
        yield from zip(label, guess, strict=False)
        return
    for _, start, stop, first, last in SequenceMatcher(None, label, guess, False).get_opcodes():
        read_as = guess[first:last] if last - first == stop - start else [None] * (stop - start)
        yield from zip(label[start:stop], read_as, strict=True)
