"""A line's glyphs, priced as each character, and the words that can be matched against them.

Costs are in nats. A glyph with scores s is the character c with the probability
exp(b s_c) / (exp(b s0) + sum of exp(b s)), where the first term stands for being no character.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from postsort.shared.reading.arrays import Flags, Floats, Grey, Indices, Ints, row_maxima
from postsort.shared.reading.field.lattice import Lattice
from postsort.shared.reading.field.lines import TEXT_HEIGHT, Line
from postsort.shared.reading.kernels import kernel
from postsort.shared.reading.text.characters import CLASSES, DASH, DOT, NAMES, OUTPUTS, word_classes
from postsort.shared.reading.text.text_model import RULED_OUT, TextModel

FAR = 1e6
_SHARPNESS = 4.0
_NO_CHARACTER = -0.45
_SURE = 0.2
"""A blob that scores this well as one character is not cut."""
_MISREAD = 6.5
"""The most that it costs to take a whole glyph for another character than it seems."""
_UNREADABLE = 4.0
"""The most that a blob costs for being no character, for each text height of its width."""
_MISSING_LETTER = 7.0
_LEAST_WORD_GAP = 0.2
_LETTER_PRIOR = math.log(20)
"""What a letter costs when any text may be expected."""


def text_lattice(line: Line) -> Lattice:
    """A long line is mostly words, which are only matched, so half the cuts serve it as well."""
    is_long = line.ink.shape[1] > 8 * TEXT_HEIGHT
    return Lattice(line, lowest=0.3, widest=1.6, apart=32.0 if is_long else 11.0)


class TextLine:
    def __init__(self, line: Line, model: TextModel) -> None:
        """Scores the whole blobs, which is enough to tell which way is up."""
        self.lattice, self._model = text_lattice(line), model
        self._clean = self.lattice.seams.clean
        self._scores = np.full((len(self.lattice.spans), OUTPUTS), RULED_OUT, np.float32)
        self._whole = self._clean[self.lattice.spans].all(axis=1)
        self._score(np.flatnonzero(self._whole))

    def _score(self, glyphs: Indices) -> None:
        if len(glyphs):
            self._scores[glyphs] = self._model.scores(*self.lattice.describe(glyphs))

    def evidence_of(self, output: int) -> float:
        """The sum of an output over the whole blobs that are letters or digits."""
        scores = self._scores[self._whole]
        plain = scores[row_maxima(scores[:, :DASH]) > -0.3, output]
        return float(plain.clip(-1.5, 1.5).sum())

    @cached_property
    def priced(self) -> PricedLine:
        """Cuts the blobs that are in doubt, and scores their pieces."""
        spans = self.lattice.spans
        sure = row_maxima(self._scores[:, :CLASSES]) > _SURE
        usable = np.ones(len(self._clean), bool)
        for left, right in spans[sure].tolist():
            usable[left:right] = False
        usable |= self._clean
        self._score(np.flatnonzero(usable[spans].all(axis=1) & ~self._whole))
        kept = np.flatnonzero(self._whole | (self._scores[:, 0] != RULED_OUT))
        return PricedLine(self.lattice, kept, self._scores[kept])


class PricedLine:
    def __init__(self, lattice: Lattice, glyphs: Indices, scores: Floats) -> None:
        self.lattice, self.scores = lattice, scores
        self.spans, self.boxes = lattice.spans[glyphs], lattice.boxes[glyphs]
        self.last = len(lattice.seams.paths) - 1
        odds = np.exp(np.float32(_SHARPNESS) * (scores[:, :CLASSES].clip(-3, 1.5) - _NO_CHARACTER))
        total = odds.sum(axis=1)
        widths = (self.boxes[:, 2] - self.boxes[:, 0]).astype(np.float32) / TEXT_HEIGHT
        self.free: Floats = np.minimum(np.log1p(1 / total), _UNREADABLE) * np.maximum(1, widths)
        """The cost of each glyph as any character."""
        which = np.minimum(np.log(total[:, None] / odds), _MISREAD)
        self.costs: Floats = self.free[:, None] + which
        """(glyphs, CLASSES)"""
        self.skips: Floats = np.minimum(self.costs[:, DASH] + 0.7, self.costs[:, DOT])
        """The cost of passing over each glyph as punctuation."""
        self.before, self.after = np.full((2, self.last + 1), FAR, np.float32)
        """The cheapest reading of all that is to the left of each seam, and to its right."""
        self.steps = np.zeros((2, self.last + 1), np.int32)
        """The glyph to the left of each seam on those readings, and the one to its right."""
        _free_paths(self.spans, self.free, self.before, self.after, self.steps)
        self._names = [NAMES[best] for best in self.costs.argmin(axis=1).tolist()]

    def text_before(self, seam: int) -> str:
        """The likeliest reading of all that is to the left of a seam."""
        return self._follow(seam, 0, 0)[::-1]

    def text_after(self, seam: int) -> str:
        return self._follow(seam, 1, self.last)

    def _follow(self, seam: int, side: int, end: int) -> str:
        text = ""
        while seam != end:
            text += self._names[glyph := self.steps[side, seam]]
            seam = self.spans[glyph, side]
        return text

    def evidence(
        self, words: Sequence[str], seam: int, backwards: bool, joined_cost: float = 0
    ) -> Floats:
        """The log odds that each of `words`, and not just any text, starts at `seam`.

        With `backwards`, that it ends there. `joined_cost` is for being part of a longer word.
        """
        letters, starts = _spelled(tuple(words), -1 if backwards else 1)
        lengths = np.diff(starts)
        rest: Floats = self.before if backwards else self.after
        if joined_cost:
            joined = self.lattice.seams.facts[:, 2] < _LEAST_WORD_GAP * TEXT_HEIGHT
            joined[seam] = False
            rest = rest + np.float32(joined_cost) * joined
        totals = np.empty((self.last + 1, lengths.max() + 1), np.float32)
        found = np.empty(len(words), np.float32)
        arrays = self.spans, self.costs, self.skips, rest, letters, starts
        _match_words(*arrays, seam, backwards, totals, np.empty(self.last + 1, bool), found)
        return np.asarray(_LETTER_PRIOR * lengths - found + rest[seam], np.float32)


@lru_cache(maxsize=256)
def _spelled(words: tuple[str, ...], step: int) -> tuple[Grey, Ints]:
    """The classes of all their letters end to end, and where each word starts."""
    spelled = [word_classes(word)[::step] for word in words]
    starts = np.array([0, *accumulate(map(len, spelled))], np.int32)
    return np.frombuffer(bytearray(b"".join(spelled)), np.uint8), starts


@kernel
def _free_paths(spans: Ints, free: Floats, before: Floats, after: Floats, steps: Ints) -> None:
    before[0] = after[after.shape[0] - 1] = 0
    for glyph in range(spans.shape[0]):
        left, right = spans[glyph, 0], spans[glyph, 1]
        if before[left] + free[glyph] < before[right]:
            before[right], steps[0, right] = before[left] + free[glyph], glyph
    for glyph in range(spans.shape[0] - 1, -1, -1):
        left, right = spans[glyph, 0], spans[glyph, 1]
        if after[right] + free[glyph] < after[left]:
            after[left], steps[1, left] = after[right] + free[glyph], glyph


@kernel
def _match_words(
    spans: Ints,
    costs: Floats,
    skips: Floats,
    rest: Floats,
    letters: Grey,
    starts: Ints,
    seam: int,
    backwards: bool,
    totals: Floats,
    reached: Flags,
    found: Floats,
) -> None:
    """The cheapest path from `seam` that spells each word, and then reads the `rest` freely."""
    count = spans.shape[0]
    for word in range(found.shape[0]):
        first, length = starts[word], starts[word + 1] - starts[word]
        for other in range(reached.shape[0]):
            reached[other] = other == seam
        for done in range(length + 1):
            totals[seam, done] = done * _MISSING_LETTER
        best = FAR
        for step in range(count):
            glyph = count - 1 - step if backwards else step
            start, end = spans[glyph, int(backwards)], spans[glyph, 1 - int(backwards)]
            if not reached[start]:
                continue
            cheapest = total = FAR
            for done in range(length + 1):
                total = min(total + _MISSING_LETTER, totals[start, done] + skips[glyph])
                if done:
                    letter = letters[first + done - 1]
                    total = min(total, totals[start, done - 1] + costs[glyph, letter])
                if not reached[end] or total < totals[end, done]:
                    totals[end, done] = total
                cheapest = min(cheapest, total + rest[end] - done * _LETTER_PRIOR)
            best = min(best, total + rest[end])
            # A path that has fallen this far behind does not catch up.
            reached[end] |= cheapest < rest[seam] + 12
        found[word] = best
