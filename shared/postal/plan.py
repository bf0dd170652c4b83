"""The sort plan: which bin each code goes to."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.postal.entries import Entry

# Workers get the plan from the database, and need not load what reads spreadsheets.
lazy from postsort.shared.postal.plan_files import read_entries

_FORMAT = 1
_DEFAULT_BIN_DIGITS = 3


def default_bin(code: str) -> str:
    """The bin of a code when a job has no plan."""
    return code[:_DEFAULT_BIN_DIGITS]


class _Span(NamedTuple):
    """The codes of one length that an entry covers: from `start` up to but not `stop`."""

    start: int
    stop: int
    entry: Entry


class Plan:
    """Entries that nest: of those that cover a code, the one that covers fewest gives its bin."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = tuple(entries)
        self._tables: dict[int, tuple[list[int], list[str | None]]] = {}

    @classmethod
    def load(
        cls, path: str | Path, bin_column: str | None = None, lengths: Collection[int] | None = None
    ) -> Self:
        """Read a plan for a job whose codes have `lengths` (`Rules.lengths`), or say its fault."""
        plan = cls(read_entries(Path(path), bin_column, lengths))
        for length in sorted({len(entry.first) for entry in plan.entries}):
            for one, other in plan._clashes(length):
                first, second = sorted((one, other), key=lambda entry: entry.line)
                raise UsageError(
                    f"{path}, lines {first.line} and {second.line}: {first} (bin {first.bin!r}) "
                    f"and {second} (bin {second.bin!r}) overlap, and neither is more specific. "
                    "Make one lie inside the other, or part them."
                )
        return plan

    def to_bytes(self) -> bytes:
        """The same bytes for the same entries, however their file was laid out."""
        entries = sorted({(e.first, e.last, e.is_prefix, e.bin) for e in self.entries})
        return json.dumps({"format": _FORMAT, "entries": entries}, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = json.loads(data)
        if stored["format"] > _FORMAT:
            raise PostsortError("The job's plan was stored by a newer postsort. Upgrade this one.")
        return cls(Entry(*fields) for fields in stored["entries"])

    def bin_for(self, code: str) -> str | None:
        """The bin of a string of digits, or None where the plan lacks it."""
        if len(code) not in self._tables:
            self._tables[len(code)] = self._table(len(code))
        starts, bins = self._tables[len(code)]
        return bins[bisect_right(starts, int(code)) - 1]

    def _spans(self, length: int) -> list[_Span]:
        """In order of their start, wider before narrower."""
        spans: dict[tuple[int, int, str], _Span] = {}
        for entry in self.entries:
            if entry.covers_length(length):
                scale = 10 ** (length - len(entry.first))
                start, stop = int(entry.first or 0) * scale, (int(entry.last or 0) + 1) * scale
                spans.setdefault((start, stop, entry.bin), _Span(start, stop, entry))
        return sorted(spans.values(), key=lambda span: (span.start, -span.stop))

    def _clashes(self, length: int) -> Iterator[tuple[Entry, Entry]]:
        """Pairs that send one code to two bins, with neither inside the other."""
        open_spans: list[_Span] = []
        for span in self._spans(length):
            open_spans = [each for each in open_spans if each.stop > span.start]
            for earlier in open_spans:
                inside = span.stop <= earlier.stop and span[:2] != earlier[:2]
                if not inside and earlier.entry.bin != span.entry.bin:
                    yield earlier.entry, span.entry
            open_spans.append(span)

    def _table(self, length: int) -> tuple[list[int], list[str | None]]:
        """The codes at which the bin may change, and the bin from each on."""
        waiting = self._spans(length)[::-1]
        starts = sorted({0, *(edge for span in waiting for edge in span[:2])})
        bins: list[str | None] = []
        open_spans: list[_Span] = []
        for start in starts:
            open_spans = [span for span in open_spans if span.stop > start]
            while waiting and waiting[-1].start == start:
                open_spans.append(waiting.pop())
            narrowest = min(open_spans, key=lambda span: span.stop - span.start, default=None)
            bins.append(narrowest.entry.bin if narrowest else None)
        return starts, bins
