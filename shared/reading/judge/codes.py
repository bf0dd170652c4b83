"""Decide whether a reading can be trusted, and say why not."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from postsort.shared.postal.places import is_known_zip
from postsort.shared.reading.arrays import Floats, Ints
from postsort.shared.reading.field.attempts import Attempt
from postsort.shared.reading.field.search import BEAM
from postsort.shared.reading.frame import fractions_of
from postsort.shared.reading.image.crops import DOTTED, MAYBE_DOTTED, NO_CHARACTER
from postsort.shared.reading.judge.place_check import Surroundings
from postsort.shared.reading.model.model import STRAY, UPRIGHT, Model
from postsort.shared.reading.readings import Reading, Reason
from postsort.shared.reading.rules import Box, Rules

BLANK = Reading(reason="blank", detail="There is no writing on the page.")
CROWDED = Reading(
    reason="crowded",
    detail="There is more on the page than a code. Use --region to say where the code is.",
)

_NOTHING = Surroundings()
_ODD_LENGTH = 0.15
"""Added to the cost of a code of a length that is not allowed, when it is the rival."""
_ODD_LENGTH_SHOWN = 0.5
"""A code of such a length becomes the guess when it reads this much better than any other."""
_ONE_SHORT = 0.2
"""Added to a code that is one digit short: a thin 1 hides in its neighbour far more often than
one digit falls apart into two."""
_UNLISTED = 0.8
"""The same for a code that the directory lacks."""
_UNLISTED_SHOWN = 0.3
"""Such a code stays the guess when it costs this much less than any that is listed."""
_UNKNOWN_ZIP = 0.3
"""Added to a US code that the bundled list lacks. It is unusual, and may still be accepted."""
_POOLING = 0.15
"""Attempts whose costs for a code differ by less than this have about an equal say."""
_FURTHEST_REPAIR = 0.5
"""The code of the town that is written is taken if it costs at most this more than the best."""
_PATTERNED_PAPER = 0.15
"""Added to the cost of every code on patterned paper, where the ink is less sure."""
_LEAST_NUMERAL = 0.3
_TALLEST_STRAY = 0.8
"""In text heights: ink as tall as this is never passed over."""
_OF_A_DIGIT = Reading(found_by="field", box=(0.0, 0.0, 1.0, 1.0))[4:]

_Step = tuple[float, int]
"""The cost of a glyph on a path, and the glyph."""


@dataclass(frozen=True)
class Judge:
    model: Model
    rules: Rules
    directory: Collection[str] | None
    expects_zips: bool = False

    @property
    def lengths(self) -> tuple[int, ...]:
        return self.rules.code_lengths

    def digits(self, costs: Floats, flaws: Ints | None = None) -> list[Reading]:
        """Readings for single digits, from their costs (n, classes)."""
        residuals = np.sqrt(costs)
        rows, best = np.arange(len(costs)), residuals.argmin(axis=1)
        residual = residuals[rows, best]
        residuals[rows, best] = np.inf
        second = residuals.argmin(axis=1)
        margin = residuals[rows, second] - residual
        names = np.array(list(self.model.classes), object)
        columns = names[best].tolist(), names[second].tolist(), residual.tolist(), margin.tolist()
        readings = list(map(Reading._make, zip(*columns, *map(repeat, _OF_A_DIGIT), strict=False)))
        threshold = self._threshold(self.model.digit_threshold)
        doubtful = (margin < threshold) | (residual > self.model.digit_limit)
        if flaws is not None:
            # Features blur the gap under the dot of an i. A 5 may well have a top of its own.
            doubtful |= flaws == NO_CHARACTER
            doubtful |= (flaws == DOTTED) & (best != self.model.classes.find("5"))
            doubtful |= (flaws == MAYBE_DOTTED) & (best == self.model.classes.find("1"))
        for index in rows if self.directory is not None else rows[doubtful]:
            reading = readings[index]
            torn = margin[index] < threshold and residual[index] < 2 * self.model.digit_limit
            if torn:
                readings[index] = _too_close(reading)
            elif doubtful[index]:
                readings[index] = refuse(reading, "not_a_digit", "This looks like no digit.")
            elif not self._listed(reading.guess or ""):
                readings[index] = _unlisted(reading)
        return readings

    def character(self, costs: Floats, flaws: Ints, roughness: float, is_streak: bool) -> Reading:
        """One digit that was found on a page, and did not come as a plain crop."""
        (reading,) = self.digits(costs, flaws)
        # Blotches, folds and streaks now and then look like one digit, though never like a code.
        if reading.accepted and (roughness == 1 or (reading.guess == "1" and is_streak)):
            return refuse(reading, "not_a_digit", "This may be a flaw of the paper.")
        return reading

    def code(
        self,
        attempts: Sequence[Attempt],
        page_shape: tuple[int, ...],
        around: Surroundings = _NOTHING,
    ) -> Reading:
        """The reading of a field, from one attempt at it or several."""
        costs, lengths = around.second_opinion(_pool_costs(attempts, self.lengths)), self.lengths
        check = around.check
        plainest = next(iter(costs))
        by_zips = self.expects_zips and self.directory is None and not check
        steered = self._steered(costs, costs[plainest], by_zips)
        if check:
            handicaps = check.handicaps([code for code in costs if len(code) in lengths])
            # A code of another length has no place, and so fits the words as badly as any.
            worst = max(handicaps.values(), default=0.0)
            steered = {code: cost + handicaps.get(code, worst) for code, cost in steered.items()}
        allowed = [code for code in steered if len(code) in lengths]
        guess = min(allowed, key=steered.__getitem__, default=plainest)
        confirmed = bool(check and check.confirms(guess))
        if confirmed:
            far_behind = costs[guess] > costs[plainest] + _FURTHEST_REPAIR
        elif len(plainest) in lengths:
            far_behind = costs[guess] > costs[plainest] + _UNLISTED_SHOWN
        else:
            far_behind = math.sqrt(costs[guess]) > math.sqrt(costs[plainest]) + _ODD_LENGTH_SHOWN
        guess, confirmed = (plainest, False) if far_behind else (guess, confirmed)
        if not guess:
            return Reading(reason="not_a_digit", detail="There are marks here, but no digits.")
        rivals = sorted((code for code in steered if code != guess), key=steered.__getitem__)
        rival_cost = steered[rivals[0]] if rivals else costs[plainest] + BEAM
        if not check:
            # Every rival that was found may have a handicap which the next one lacks.
            rival_cost = min(rival_cost, _cost_beyond(attempts, len(guess)))
        unusual = steered[guess] - costs[guess] if by_zips else 0
        margin = math.sqrt(max(0, rival_cost - unusual)) - math.sqrt(steered[guess] - unusual)
        offered = (code for code in rivals if len(code) in (*lengths, len(guess)))
        runner_up = next(offered, rivals[0] if rivals else "") or None

        attempt = best_attempt(attempts, guess)
        path = attempt.search.path(guess)
        steps = zip(path.tolist(), attempt.costs_along(path).tolist(), strict=True)
        digits: list[_Step] = []
        strays: list[_Step] = []
        for (glyph, output), cost in steps:
            (strays if output == STRAY else digits).append((cost, glyph))
        doubt = _doubt(attempt, digits, guess, runner_up, page_shape)
        reading = Reading(
            guess,
            runner_up,
            math.sqrt(costs[guess]),
            max(0.0, margin),
            doubt=doubt,
            found_by="field",
            box=_box_of(attempt, [glyph for _, glyph in digits], page_shape),
        )

        threshold = self.code_threshold(confirmed)
        if confirmed:
            # Ink that spells the code of the town beside it is neither letters nor upside down.
            if not self._listed(guess):
                return _unlisted(reading)
            return _too_close(reading) if margin < threshold else reading
        upright, numeral = attempt.mean_scores([glyph for _, glyph in digits])[UPRIGHT:]
        if upright < min(0, numeral) and turned_code(guess) != guess:
            return refuse(reading, "upside_down", "This reads better upside down.")
        if len(guess) > 2 and not guess.strip("1"):
            return refuse(reading, "not_a_digit", "This may be only a row of strokes.")
        if numeral < _LEAST_NUMERAL:
            return refuse(reading, "not_a_digit", "This looks like letters.")
        if guess != plainest and len(plainest) not in (0, *lengths):
            return self._wrong_length(reading, len(plainest))
        if max(digits + strays)[0] > self.model.code_limit**2:
            return refuse(reading, "not_a_digit", "Part of this looks like no digit.")
        if len(guess) not in lengths:
            return self._wrong_length(reading, len(guess))
        if any(attempt.lattice.heights[glyph] > _TALLEST_STRAY for _, glyph in strays):
            return refuse(reading, "not_a_digit", "A mark as tall as the digits is no digit.")
        if not self._listed(guess):
            return _unlisted(reading)
        if margin < threshold or guess != plainest:
            return _too_close(reading)
        return reading

    def barcode(self, routing: str) -> Reading:
        """The reading of a routing code, cut to the longest length that is allowed."""
        code = routing[: max((n for n in (5, 9, 11) if n in self.lengths), default=len(routing))]
        reading = Reading(code, found_by="barcode")
        if len(code) not in self.lengths:
            return self._wrong_length(reading, len(code))
        return reading if self._listed(code) else _unlisted(reading)

    def code_threshold(self, confirmed: bool = False) -> float:
        """Where a list of codes has a say, or the town has, fewer wrong codes get as far."""
        has_list = confirmed or self.expects_zips or self.directory is not None
        listed = self.model.listed_threshold if has_list else None
        return self._threshold(self.model.code_threshold if listed is None else listed)

    def _wrong_length(self, reading: Reading, length: int) -> Reading:
        found = "one digit" if length == 1 else f"{length} digits"
        detail = f"This has {found}; allowed are {self.rules.describe_lengths()}."
        return refuse(reading, "wrong_length", detail)

    def _threshold(self, calibrated: float) -> float:
        return calibrated if self.rules.min_margin is None else self.rules.min_margin

    def _listed(self, code: str) -> bool:
        if self.directory is None:
            return True
        return code in self.directory or (len(code) == 9 and code[:5] in self.directory)

    def _steered(self, costs: dict[str, float], least: float, by_zips: bool) -> dict[str, float]:
        """The costs, with those of odd lengths, unlisted codes and unknown ZIP codes raised."""
        steered, lengths = {}, self.lengths
        for code, cost in costs.items():
            handicap = 0 if self.directory is None or self._listed(code) else _UNLISTED
            if by_zips and not is_known_zip(code):
                handicap = _UNKNOWN_ZIP
            if len(code) not in lengths:
                # An odd length never makes light of a code that reads as well as any, nor of
                # one that may have found a hidden 1.
                has_one_more = len(code) - 1 in lengths and "1" in code
                handicap = 0 if has_one_more else min(_ODD_LENGTH + handicap, 4 * (cost - least))
            steered[code] = cost + handicap
        return steered


def turned_code(code: str) -> str | None:
    """What a code reads as upside down; None if that is no code."""
    return None if code.strip("01689") else code[::-1].translate(str.maketrans("69", "96"))


def best_attempt(attempts: Sequence[Attempt], code: str) -> Attempt:
    return min(attempts, key=lambda one: one.search.costs.get(code, np.inf))


def _pool_costs(attempts: Sequence[Attempt], lengths: tuple[int, ...]) -> dict[str, float]:
    """Each code's cost over all attempts, cheapest first: -T log(sum of exp(-cost / T)).

    They are shifted so that the cheapest costs what it does in the attempt that suits it best.
    """
    pooled = attempts[0].search.costs
    if len(attempts) > 1:
        odds: defaultdict[str, float] = defaultdict(float)
        for one in attempts:
            for code, cost in one.search.costs.items():
                odds[code] += math.exp(-cost / _POOLING)
        pooled = {code: -_POOLING * math.log(max(1e-300, each)) for code, each in odds.items()}
    least = min(cost for one in attempts for cost in one.search.costs.values())
    shift = least - min(pooled.values()) + _paper_cost(attempts)
    ranked = sorted(
        (cost + _ONE_SHORT * (len(code) + 1 in lengths and len(code) not in lengths), code)
        for code, cost in pooled.items()
    )
    return {code: cost + shift for cost, code in ranked}


def _paper_cost(attempts: Sequence[Attempt]) -> float:
    return _PATTERNED_PAPER * attempts[0].lattice.line.roughness


def _cost_beyond(attempts: Sequence[Attempt], length: int) -> float:
    return min(one.search.cost_beyond(length) for one in attempts) + _paper_cost(attempts)


def _doubt(
    attempt: Attempt, digits: list[_Step], guess: str, rival: str | None, shape: tuple[int, ...]
) -> Box:
    """Where the first digit that the runner-up disputes is, or else the one that fits worst."""
    place = digits.index(worst := max(digits))
    if rival and len(rival) == len(guess) and worst[0] < 0.2:
        place = next(place for place, digit in enumerate(guess) if rival[place] != digit)
    return _box_of(attempt, [digits[place][1]], shape)


def _box_of(attempt: Attempt, glyphs: list[int], shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = zip(*attempt.lattice.boxes[glyphs].tolist(), strict=True)
    box = min(left), min(top), max(right), max(bottom)
    return fractions_of(box, attempt.lattice.line.from_page, shape)


def refuse(reading: Reading, reason: Reason, detail: str) -> Reading:
    return reading._replace(reason=reason, detail=detail)


def struck_out(reading: Reading) -> Reading:
    return refuse(reading, "struck_out", "The code is crossed out.")


def beyond_plain_pixels(reading: Reading) -> Reading:
    return refuse(reading, "wrong_length", "A model of plain pixels reads only crops of one digit.")


def _too_close(reading: Reading) -> Reading:
    rival = f"{reading.runner_up} reads" if reading.runner_up else "Another code may read"
    return refuse(reading, "low_margin", f"{rival} nearly as well as {reading.guess}.")


def _unlisted(reading: Reading) -> Reading:
    return refuse(reading, "not_in_directory", f"{reading.guess} is not in the directory.")
