"""Draw random pieces from a folder, and estimate how many it has, without opening every file."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from postsort.shared.intake.folder import Folder
from postsort.shared.intake.listing import folder_name
from postsort.shared.intake.pairing import in_feed_order
from postsort.shared.transport.payloads import Scan

SAMPLE_PIECES = 500
_DOCUMENT_ENDINGS = (".tif", ".tiff", ".pdf")


class Place(NamedTuple):
    name: str
    page: int


Piece = tuple[Place, ...]
"""Its one or two sides."""


class Sample(NamedTuple):
    pieces: list[Piece]
    """In random order, so that any first part is a sample too."""
    total: int
    """How many pieces the folder has."""


class Sampler:
    """It counts the pages of some files of each kind, and lets them stand for that kind.

    TIFFs and PDFs are of one kind if they are of like size, so one long file among many short ones
    is never overlooked. The seed is fixed, so that runs with other options read the same pieces.
    """

    def __init__(self, folder: Folder, names: Iterable[str]) -> None:
        self._folder = folder
        self._random = random.Random(0)
        self._trays: defaultdict[str, list[str]] = defaultdict(list)
        self._sides: dict[str, tuple[list[str], dict[str, int]]] = {}
        self._pages: dict[str, int] = {}
        self._weights: dict[str, float] = {}
        self._have_many_pages: set[str] = set()
        self.is_counted = True
        """Whether every file was opened, so that totals are exact."""
        self.loading_seconds = 0.0
        """How long it would take to open every file."""
        kinds: defaultdict[int, list[str]] = defaultdict(list)
        for name in sorted(names):
            if not folder.is_clutter(name):
                self._trays[folder_name(name)].append(name)
                kinds[self._kind_of(name)].append(name)
        for alike in kinds.values():
            self._count_pages(alike)

    def draw(self, duplex: bool) -> Sample:
        """Up to SAMPLE_PIECES. Each piece of the folder has the same chance, wherever it lies."""
        weights: defaultdict[Piece, float] = defaultdict(float)
        for name, weight in self._weights.items():
            first = self.pair_of(Place(name, 1)) if duplex else (Place(name, 1),)
            # Two files that make one piece each stand for half of it.
            weights[first] += weight / len({side.name for side in first})
        step = 2 if duplex else 1
        starts = {first: range(1, self._pages.get(first[0].name, 1) + 1, step) for first in weights}
        total = sum(weight * len(starts[first]) for first, weight in weights.items())
        pieces: list[Piece] = []
        due = self._random.random()
        for first in self._random.sample(list(weights), len(weights)):
            due += SAMPLE_PIECES * weights[first] * len(starts[first]) / total
            count = min(math.floor(due), len(starts[first]))
            due %= 1
            for page in self._random.sample(starts[first], count):
                place = Place(first[0].name, page)
                pieces.append(self.pair_of(place) if duplex else (place,))
        self._random.shuffle(pieces)
        return Sample(pieces[:SAMPLE_PIECES], round(total))

    def pair_of(self, place: Place) -> Piece:
        """The piece that an image belongs to under --duplex."""
        name, page = place
        if name in self._have_many_pages:
            first = page - (page - 1) % 2
            return tuple(Place(name, n) for n in (first, first + 1) if n <= self._pages[name])
        if (tray := folder_name(name)) not in self._sides:
            names = in_feed_order([n for n in self._trays[tray] if n not in self._have_many_pages])
            self._sides[tray] = names, {name: at for at, name in enumerate(names)}
        names, positions = self._sides[tray]
        first = positions[name] - positions[name] % 2
        return tuple(Place(name, 1) for name in names[first : first + 2])

    def load(self, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, Scan]]:
        """In the order of the files, so that each is opened once."""
        ordered = sorted(pieces)
        places = [side for piece in ordered for side in piece]
        pages: defaultdict[str, set[int]] = defaultdict(set)
        for name, page in places:
            pages[name].add(page)
        images = self._folder.load_again(places, pages)
        for piece in ordered:
            first = next(images)
            yield piece, first._replace(back=next(images) if len(piece) > 1 else None)

    def _kind_of(self, name: str) -> int:
        if not name.lower().endswith(_DOCUMENT_ENDINGS):
            return 0
        try:
            return 1 + (self._folder.root / name).stat().st_size.bit_length() // 2
        except OSError:
            return 0

    def _count_pages(self, alike: list[str]) -> None:
        opened = self._random.sample(alike, min(len(alike), SAMPLE_PIECES))
        weight, start = len(alike) / len(opened), time.perf_counter()
        for name in opened:
            self._pages[name] = sum(1 for _ in self._folder.load(name, pages=())[1])
        self.loading_seconds += weight * (time.perf_counter() - start)
        self.is_counted &= weight == 1
        self._weights |= {name: weight for name in opened if self._pages[name]}
        long = {name for name in opened if self._pages[name] > 1}
        self._have_many_pages |= long
        if 2 * len(long) > len(opened):
            self._have_many_pages |= set(alike).difference(opened)
