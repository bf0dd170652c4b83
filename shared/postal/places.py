"""The town and state that each code stands for, to check a code against its address."""

import gzip
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

from postsort.shared.postal.directory import listed_as
from postsort.shared.postal.us_states import STATE_SPELLINGS, TERRITORY_PREFIXES

US_PLACES = Path(__file__).with_name("us_places.tsv.gz")
"""From GeoNames, under CC BY 4.0."""

_SHORTENED = {"Saint ": "St ", "Fort ": "Ft ", "Mount ": "Mt "}


class Places:
    """A list that may be incomplete: a code that it lacks is unusual, and no more than that."""

    def __init__(self, names: Mapping[str, str], in_us: bool) -> None:
        """`names` are such as "Holtsville, NY"."""
        self._names, self.in_us = names, in_us

    def __contains__(self, code: str) -> bool:
        return listed_as(code) in self._names

    def name(self, code: str) -> str:
        return self._names.get(listed_as(code), "")

    def towns(self, code: str) -> tuple[str, ...]:
        """The ways to write the code's town."""
        town = self.name(code).partition(",")[0]
        short = town
        for word, shortened in _SHORTENED.items():
            short = short.replace(word, shortened)
        return tuple(dict.fromkeys((town, short))) if town else ()

    def states(self, code: str) -> tuple[str, ...]:
        """The US states that the code may be in. One that is not listed goes by its prefix."""
        if not self.in_us:
            return ()
        if (state := self.name(code)[-2:]) in STATE_SPELLINGS:
            return (state,)
        return self._states_by_prefix.get(code[:3], ())

    def towns_in(self, state: str) -> tuple[tuple[str, ...], tuple[set[str], ...]]:
        """The towns of a US state, or of another country, and how the codes of each begin."""
        return self._towns_by_state.get(state, ((), ()))

    @cached_property
    def _towns_by_state(self) -> dict[str, tuple[tuple[str, ...], tuple[set[str], ...]]]:
        states: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        for code, name in self._names.items():
            towns = states[name[-2:] if self.in_us else ""]
            towns.setdefault(name.partition(",")[0], set()).add(code[:-2])
        return {state: (tuple(towns), tuple(towns.values())) for state, towns in states.items()}

    @cached_property
    def _states_by_prefix(self) -> dict[str, tuple[str, ...]]:
        states = defaultdict(set)
        for code, name in us_place_names().items():
            states[code[:3]].add(name[-2:])
        return {key: tuple(sorted(found)) for key, found in states.items()} | TERRITORY_PREFIXES


@cache
def us_place_names() -> dict[str, str]:
    lines = gzip.decompress(US_PLACES.read_bytes()).decode().splitlines()
    return {line[:5]: line[6:] for line in lines}


def is_known_zip(code: str) -> bool:
    return listed_as(code) in us_place_names()


@cache
def _bundled_places() -> Places:
    return Places(us_place_names(), in_us=True)


def places_for(country: str, directory_names: Mapping[str, str]) -> Places | None:
    """The bundled list for the US, and elsewhere the job's directory if it names its places."""
    named = {code: name for code, name in directory_names.items() if name}
    if country == "US":
        return Places(named | us_place_names(), in_us=True) if named else _bundled_places()
    return Places(named, in_us=False) if named else None
