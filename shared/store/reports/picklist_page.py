"""The pick list on paper: one table for each tray, and then a label for each bin."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from html import escape
from itertools import groupby
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO

from postsort.shared.exports.pages import write_page
from postsort.shared.feed_order import TOP_TRAY
from postsort.shared.names import printable
from postsort.shared.store.reports.manifest import rack_order
from postsort.shared.store.reports.picklist import Line, Picklist, lies_within

_HELD_IN_MEMORY = 1 << 20


def _spool() -> IO[str]:
    return SpooledTemporaryFile(_HELD_IN_MEMORY, "w+", encoding="utf-8")


@dataclass
class Tray:
    """Its rows are held back until it is whole, since its count stands above them."""

    name: str
    pieces: int = 0
    _html: IO[str] = field(default_factory=_spool)

    @property
    def is_top(self) -> bool:
        return self.name == TOP_TRAY

    def add(self, line: Line) -> None:
        """Jinja would take several times as long over a row."""
        tray, position, piece, _, code, bin_name, note, source, page = line
        where = f"page {page}" if source == tray else _text(source.rpartition("/")[2] or source)
        goes_to = f"<td class=aside>{note}" if note else f"<td>{_text(bin_name)}"
        self._html.write(f"<tr><td>{position}{goes_to}<td>{_text(code)}<td>{where}<td>{piece}\n")
        self.pieces += 1

    def html(self) -> Iterator[str]:
        """Its rows, in parts of any length. They can be had once."""
        with self._html:
            self._html.seek(0)
            yield from iter(partial(self._html.read, _HELD_IN_MEMORY), "")


def write_picklist_page(picklist: Picklist, file: BinaryIO) -> None:
    bins: Counter[str] = Counter()

    def counted() -> Iterator[Line]:
        for line in picklist:
            if (name := line[5]) is not None:
                bins[name] += 1
            yield line

    def labels() -> list[tuple[str, int]]:
        return [(name, bins[name]) for name in sorted(bins, key=rack_order)]

    day = picklist.job.created_at.astimezone().date()
    trays = _whole_trays(counted())
    write_page("picklist.html", file, picklist=picklist, day=day, trays=trays, labels=labels)


def _whole_trays(lines: Iterable[Line]) -> Iterator[Tray]:
    """Each tray once, even if its files lie before and after another tray in feed order."""
    open_trays: dict[str, Tray] = {}
    for name, alike in groupby(lines, itemgetter(0)):
        for other in reversed(list(open_trays)):
            if other != name and not lies_within(name, other):
                yield open_trays.pop(other)
        tray = open_trays[name] = open_trays.get(name) or Tray(name)
        for line in alike:
            tray.add(line)
    yield from open_trays.values()


def _text(value: str | None) -> str:
    return escape(printable(value), quote=False) if value else ""
