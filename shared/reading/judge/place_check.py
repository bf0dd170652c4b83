"""Check codes against the words beside them. Evidence is log odds against any other text."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from postsort.shared.postal.places import Places
from postsort.shared.postal.us_states import STATE_SPELLINGS
from postsort.shared.reading.text.text_line import PricedLine

_CONFIRMED = 8.5
"""From this much, the words are the code's town, and no coincidence."""
_LEGIBLE_STATE, _OTHER_STATE = 2.5, 3.0
_OTHER_TOWN = 13.0
"""More than confirms a code, since this town is the best of thousands."""
_WRONGLY_ADDRESSED = 7.0
"""How far a code can fall behind for being in another state than the one that was written."""
_JOINED = 6.0
"""What it costs for a state or a label to be only the end of a word, as IL is of "until"."""
_UNLISTED = 3.5
_NATS_A_COST = 16.0
_WORST_HANDICAP = 0.9
_SECOND_OPINION, _MOST_SAID = 0.015, 8.0
_SPELLINGS = [(state, word) for state, words in STATE_SPELLINGS.items() for word in words]
_NUMBERED_THINGS = (
    "Box POBox Postfach Suite Ste Apt Unit Room Dept Lot Route Floor Attn Account Acct Ref Number "
    "Permit Order Invoice Member Policy Offer Form Phone Mobile Mob Tel Fax Ext Cedex"
)


class Words(NamedTuple):
    """The text on one side of a seam."""

    line: PricedLine
    seam: int
    backwards: bool

    def evidence(self, words: Sequence[str], joined_cost: float = 0) -> list[float]:
        if not words:
            return []
        found: list[float] = self.line.evidence(
            words, self.seam, self.backwards, joined_cost
        ).tolist()
        return found

    def label_evidence(self) -> float:
        """That these end in a word such as Box or Account, whose number is no postal code."""
        labels = _NUMBERED_THINGS.split()
        found = self.evidence(labels, _JOINED)
        plain = (each for each, label in zip(found, labels, strict=True) if each > 1.3 * len(label))
        return max(plain, default=0.0)


class Surroundings(NamedTuple):
    """What else speaks of a code that was found in a line of text."""

    digits: Words | None = None
    """The code's own ink as the text model has it, which is a second opinion on its digits."""
    check: PlaceCheck | None = None

    def second_opinion(self, costs: dict[str, float]) -> dict[str, float]:
        """The costs, each raised by how much the text model prefers another code of its length."""
        if self.digits is None:
            return costs
        found = dict(zip(costs, self.digits.evidence(list(costs)), strict=True))
        best = {len(code): evidence for code, evidence in sorted(found.items(), key=itemgetter(1))}
        raised = {
            code: cost + _SECOND_OPINION * min(_MOST_SAID, best[len(code)] - found[code])
            for code, cost in costs.items()
        }
        return dict(sorted(raised.items(), key=itemgetter(1)))


class PlaceCheck:
    def __init__(self, places: Places, sides: Sequence[Words]) -> None:
        """`sides` are where the town may stand."""
        self.places, self._sides = places, sides
        self._towns: dict[str, float] = {}

    def _evidence(self, words: Sequence[str], joined_cost: float = 0) -> list[float]:
        found = [side.evidence(words, joined_cost) for side in self._sides] or [[0.0] * len(words)]
        return found[0] if len(found) == 1 else list(map(max, *found, strict=True))

    @cached_property
    def _states(self) -> dict[str, tuple[float, str]]:
        """Each state's evidence, with the spelling that has it."""
        states: dict[str, tuple[float, str]] = {}
        spellings = _SPELLINGS if self.places.in_us else []
        found = self._evidence([word for _, word in spellings], _JOINED)
        for (state, word), evidence in zip(spellings, found, strict=True):
            if state not in states or evidence > states[state][0]:
                states[state] = evidence, word
        return states

    @cached_property
    def written_state(self) -> tuple[float, str]:
        """The evidence of the likeliest state, and its two letters."""
        return max(((found[0], state) for state, found in self._states.items()), default=(0.0, ""))

    def town(self, code: str) -> float:
        """For the code's town, with its state after it or without."""
        if (name := self.places.name(code)) not in self._towns:
            self._match_towns([code])
        return self._towns[name]

    def state(self, code: str) -> float:
        return max((self._states[state][0] for state in self.places.states(code)), default=-99.0)

    def support(self, code: str) -> float:
        return max(self.town(code), self.state(code))

    def confirms(self, code: str) -> bool:
        return self.town(code) >= max(_CONFIRMED, self.written_state[0] + 2)

    def contradicts(self, code: str) -> bool:
        """Whether another state than the code's is plainly written."""
        written = self.written_state[0]
        return written >= _LEGIBLE_STATE and written - self.support(code) >= _OTHER_STATE

    def other_town(self, code: str) -> str | None:
        """A town that is plainly written, and far from the code's own. Neighbours share names."""
        state = self.written_state[1]
        towns, areas = self.places.towns_in(state)
        if not towns or self.town(code) > max(0, self.written_state[0]):
            return None
        ending = self._states[state][1] if state else ""
        found = self._evidence([town + ending for town in towns])
        best = max(range(len(towns)), key=found.__getitem__)
        is_plain = found[best] - max(0, self.written_state[0]) > _OTHER_TOWN
        is_near = any(code.startswith(area) for area in areas[best])
        return towns[best] if is_plain and not is_near else None

    def handicaps(self, codes: Sequence[str]) -> dict[str, float]:
        """What to add to each code's cost, for fitting the words less well than the best."""
        self._match_towns(codes)
        floor = max(0, self.written_state[0]) - _WRONGLY_ADDRESSED
        fits = [
            max(floor, self.support(code)) - _UNLISTED * (code not in self.places) for code in codes
        ]
        best = max(fits, default=0)
        return {
            code: min(_WORST_HANDICAP, (best - fit) / _NATS_A_COST)
            for code, fit in zip(codes, fits, strict=True)
        }

    def _match_towns(self, codes: Iterable[str]) -> None:
        wanted = []
        for code in codes:
            if (name := self.places.name(code)) not in self._towns:
                self._towns[name] = -99.0
                endings = ["", *(self._states[state][1] for state in self.places.states(code))]
                wanted += [(name, t + end) for t in self.places.towns(code) for end in endings]
        found = self._evidence([words for _, words in wanted])
        for (name, _), evidence in zip(wanted, found, strict=True):
            self._towns[name] = max(self._towns[name], evidence)
