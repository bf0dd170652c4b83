"""Try other options on part of the sample, and name those that plainly do better.

An option that only lowers the bar, as --min-margin does, is never advised.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from postsort.shared.dry_run.readers import Readers
from postsort.shared.dry_run.sampling import Piece, Sampler
from postsort.shared.intervals import lower_bound, upper_bound
from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.postal.lengths import is_same_code
from postsort.shared.reading.rules import Rules
from postsort.shared.recipe import Recipe
from postsort.shared.statuses import Status
from postsort.shared.store.piece_writes import Row

_READ_UNDER_WRONG_RULES, _READ_OF_TWO_SIDES = 0.65, 0.75
"""Where more than these shares are read, other rules or --duplex are not worth a trial."""
_PILOT_PIECES, _TRIAL_PIECES = 4, 30
"""Every candidate reads the first few pieces, and only the promising ones read more."""
_AS_GOOD = 0.9
_PLAINLY_MORE = 1.5
"""A wrong option may still read half: a fixed --rotate reads the letters that lie that way."""
_FIELD_LENGTHS = range(1, 11)
_UNLISTED = {"not_in_plan": "plan", "not_in_directory": "directory"}
_MANY_UNLISTED = 0.1
_DOUBTS = ("low_margin", "conflict", "struck_out")
"""Another country may accept these merely because it checks less, so they speak for none."""


class Advisor:
    def __init__(
        self, readers: Readers, sampler: Sampler, recipe: Recipe, rows: Mapping[Piece, Row]
    ) -> None:
        self._readers, self._sampler = readers, sampler
        # A plan or directory is for one length of code, so the trials go without.
        self._recipe = replace(recipe, plan=None, directory=None, audit_share=0)
        self._rows = {piece: row for piece, row in rows.items() if row.status != Status.FAILED}

    def advise(self) -> list[str]:
        advice = list(self._advise_on_lists())
        read = sum(map(_is_read, self._rows.values()))
        if read < _READ_UNDER_WRONG_RULES * len(self._rows):
            advice += self._advise_on_rules()
        if read < _READ_OF_TWO_SIDES * len(self._rows):
            advice += self._advise_on_duplex()
        return advice

    def _advise_on_lists(self) -> Iterator[str]:
        for reason, option in _UNLISTED.items():
            codes = Counter(row.guess for row in self._rows.values() if row.reason == reason)
            if codes and codes.total() >= _MANY_UNLISTED * len(self._rows):
                named = ", ".join(str(code) for code, _ in codes.most_common(3))
                yield (
                    f"Check --{option}. It lacks the codes of {codes.total():,} of "
                    f"{len(self._rows):,} pieces, such as {named}."
                )

    def _advise_on_rules(self) -> Iterator[str]:
        """The best rules, if any are found, also apply to the trials after this one."""
        missed = [
            p for p, row in self._rows.items() if not (_is_read(row) or row.reason in _DOUBTS)
        ]
        missed.sort(key=lambda piece: self._rows[piece].reason in ("blank", "no_address"))
        pilot = self._count_read(missed[:_PILOT_PIECES], list(self._candidates()))
        most = max(pilot.values())
        pieces = list(self._rows)[:_TRIAL_PIECES]
        scores = self._count_read(pieces, [r for r, n in pilot.items() if n >= max(2, most - 1)])
        if not scores:
            return
        best = max(scores, key=scores.__getitem__)
        now = sum(_is_read(self._rows[piece]) for piece in pieces)
        tried = len(pieces)
        may_be_chance = lower_bound(scores[best], tried) <= upper_bound(now, tried)
        if may_be_chance or scores[best] < _PLAINLY_MORE * now:
            return
        alike = [rules for rules, n in scores.items() if n >= _AS_GOOD * scores[best]]
        # Leaving out an option comes first among the candidates, and is the smaller change.
        best = best if alike[0].country != self._recipe.rules.country else alike[0]
        change = _describe_change(self._recipe.rules, best, alike)
        yield f"{change} Of {tried} pieces, that read {scores[best]} in place of {now}."
        self._recipe = replace(self._recipe, rules=best)

    def _candidates(self) -> Iterator[Rules]:
        rules = self._recipe.rules
        others = [replace(rules, lengths=None), replace(rules, rotate=None)]
        others.append(replace(rules, region=None))
        found_by = Counter(row.found_by for row in self._rows.values() if row.found_by)
        if 2 * found_by["field"] > len(self._rows):
            # A field does not tell its country.
            others += [replace(rules, lengths=(length,)) for length in _FIELD_LENGTHS]
        else:
            others += [replace(rules, lengths=None, country=key) for key in _one_of_each_way()]
        return (other for other in dict.fromkeys(others) if other != rules)

    def _advise_on_duplex(self) -> Iterator[str]:
        """Letters that are paired by chance give one code in at most half of the pairs."""
        if self._recipe.duplex:
            pairs = [row for piece, row in self._rows.items() if len(piece) > 1]
            clashes = sum(row.reason == "conflict" for row in pairs)
            if lower_bound(clashes, len(pairs)) > 0.5:
                yield (
                    f"Leave out --duplex if each image is a letter of its own. In {clashes} of "
                    f"{len(pairs)} pairs, the two images disagree."
                )
            return
        found = (self._sampler.pair_of(piece[0]) for piece in self._rows)
        pieces = [pair for pair in dict.fromkeys(found) if len(pair) > 1][:_TRIAL_PIECES]
        pilot = pieces[:_PILOT_PIECES]
        if 2 * self._count_letters(pilot) >= len(pilot):
            letters = self._count_letters(pieces)
            if lower_bound(letters, len(pieces)) > 0.5:
                yield (
                    f"Add --duplex if the scanner saved both sides. In {letters} of {len(pieces)} "
                    "pairs of images, only one has a destination."
                )

    def _count_letters(self, pairs: Sequence[Piece]) -> int:
        """The pairs that give one code, and not because both images have it."""
        (joined,) = self._read(pairs, [replace(self._recipe, duplex=True)])
        (alone,) = self._read([(side,) for pair in pairs for side in pair], [self._recipe])
        return sum(
            bool(row.guess)
            and row.reason not in ("conflict", "no_address", "side_unreadable")
            and not all(is_same_code(alone[side,].guess or "", row.guess or "") for side in pair)
            for pair, row in joined.items()
        )

    def _count_read(self, pieces: Sequence[Piece], others: Sequence[Rules]) -> dict[Rules, int]:
        found = self._read(pieces, [replace(self._recipe, rules=rules) for rules in others])
        counts = (sum(map(_is_read, rows.values())) for rows in found)
        return dict(zip(others, counts, strict=True))

    def _read(self, pieces: Sequence[Piece], recipes: Sequence[Recipe]) -> list[dict[Piece, Row]]:
        reads = self._readers.read(self._sampler.load(pieces), recipes) if recipes else []
        return [read.rows for read in reads]


def _is_read(row: Row) -> bool:
    """Whether it is accepted, or would be with another plan or directory."""
    return row.status == Status.ACCEPTED or row.reason in _UNLISTED


def _written_alike(key: str) -> list[str]:
    """The countries whose codes have the same form and place, which a sample cannot tell apart."""
    one = COUNTRIES[key]
    return [
        other
        for other, two in COUNTRIES.items()
        if one.forms == two.forms and set(one.positions) == set(two.positions)
    ]


def _one_of_each_way() -> list[str]:
    """Of those that write alike, the country that allows the most codes."""
    widest = (
        max(_written_alike(key), key=lambda other: len(COUNTRIES[other].first_digits))
        for key in COUNTRIES
    )
    return list(dict.fromkeys(widest))


def _describe_change(old: Rules, new: Rules, alike: Iterable[Rules]) -> str:
    if new.country != old.country:
        ways = dict.fromkeys(rules.country for rules in (new, *alike))
        *keys, last = (key for way in ways for key in _written_alike(way))
        named = f"{', '.join(keys)} or {last}" if keys else last
        change = "Give the mail's --country" + (", and leave out --digits" if old.lengths else "")
        return f"{change}. Its codes are written as in {named}."
    if new.lengths != old.lengths:
        return f"Give --digits {new.lengths[0]}." if new.lengths else "Leave out --digits."
    return "Leave out --rotate." if new.rotate != old.rotate else "Leave out --region."
