"""An adapted model beside its base, on pieces that neither was fitted to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from postsort.shared.exports.text_formats import align
from postsort.shared.reading.model.model import Model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules
from postsort.shared.sample import sample_digits, sample_pieces
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.evaluate.evaluation import Evaluation, Tally, only_digits, rules_for
from postsort.shared.training.evaluate.summaries import headline

_SAMPLE_CODES = 200
_MOST_FORGOTTEN = {"digits": 0.01, "codes": 0.08}
"""How much more of other people's writing a model may misread, for reading its site's better."""
_MOST_ACCEPTANCE_LOST = 0.2


@dataclass(frozen=True)
class Comparison:
    old: Tally
    new: Tally
    of_mail: tuple[Tally, Tally] | None
    """The same, with each piece weighted by how much of the mail it stands for."""
    elsewhere: dict[str, tuple[Tally, Tally]]
    """On the bundled sample's digits and codes, which show what the new model has forgotten."""
    old_target: float
    new_target: float

    @classmethod
    def of(
        cls, old: Model, new: Model, held: Samples, weights: Sequence[float] | None, rules: Rules
    ) -> Self:
        def both(samples: Samples, rules: Rules) -> tuple[Evaluation, Evaluation]:
            samples = only_digits(samples, old.classes)
            before, after = (Evaluation.of(Reader(model, rules), samples) for model in (old, new))
            return before, after

        before, after = both(held, rules_for(held, rules))
        elsewhere = {kind: both(samples, Rules()) for kind, samples in _bundled(old.classes)}
        target = "code_target" if max(map(len, held.labels)) > 1 else "digit_target"
        return cls(
            before.tally(),
            after.tally(),
            None if weights is None else (before.tally(weights), after.tally(weights)),
            {kind: (a.tally(), b.tally()) for kind, (a, b) in elsewhere.items()},
            getattr(old, target),
            getattr(new, target),
        )

    def faults(self) -> Iterator[str]:
        """Each way in which the new model is worse."""
        old, new = self.old, self.new
        if new.wrong > old.wrong:
            yield f"it misreads {new.wrong:,.0f} held-out pieces against {old.wrong:,.0f}"
        expected = new.accepted * max(old.accepted_error_rate, self.new_target)
        if new.wrongly_accepted > expected + 2 * math.sqrt(expected) + 1:
            yield (
                f"{new.accepted_error_rate:.2%} of the pieces that it accepts are wrong, "
                f"against {old.accepted_error_rate:.2%}"
            )
        no_safer = new.wrongly_accepted >= old.wrongly_accepted
        no_safer &= self.new_target >= self.old_target
        if no_safer and new.review_rate > old.review_rate + _MOST_ACCEPTANCE_LOST:
            yield f"it sends {new.review_rate:.0%} to review against {old.review_rate:.0%}"
        for kind, (before, after) in self.elsewhere.items():
            if after.error_rate > before.error_rate + _MOST_FORGOTTEN[kind]:
                yield (
                    f"it misreads {after.error_rate:.1%} of the bundled sample's {kind} "
                    f"against {before.error_rate:.1%}"
                )

    def as_text(self) -> str:
        lines = [[f"{self.old.pieces:,.0f} held-out pieces", "old", "new"]]
        for (name, *old), (_, *new) in zip(headline(self.old), headline(self.new), strict=True):
            lines.append([f"  {name}", "{} ({})".format(*old), "{} ({})".format(*new)])
        if self.of_mail:
            lines.append(["weighted to stand for all the mail", "", ""])
            for (name, _, before), (*_, after) in zip(*map(headline, self.of_mail), strict=True):
                lines.append([f"  {name}", before, after])
        lines.append(["other writers: the bundled sample", "", ""])
        for kind, tallies in self.elsewhere.items():
            lines.append([f"  {kind} read exactly", *(f"{1 - t.error_rate:.2%}" for t in tallies)])
        return align(lines, [False, True, True])


def _bundled(classes: str) -> Iterator[tuple[str, Samples]]:
    images, digits = sample_digits()
    labels = list(map(str, digits.tolist()))
    yield "digits", Samples(list(images), labels, labels, "the bundled sample")
    if len(classes) == 10:
        codes = [piece for piece in sample_pieces(2 * _SAMPLE_CODES) if len(piece[2]) > 1]
        names, pages, truths = zip(*codes, strict=True)
        yield "codes", Samples(pages, truths, names, "the bundled sample")
