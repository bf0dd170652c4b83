"""Pair images as the two sides of one piece, for --duplex.

The pages of a TIFF or PDF are paired among themselves. A folder's one-page files are paired with
their neighbours in feed order. A scan that cannot be read keeps its place, so it shifts no pair.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

from postsort.shared.feed_order import feed_keys
from postsort.shared.intake.batching import Loaded
from postsort.shared.intake.listing import folder_name
from postsort.shared.intake.paired_before import PairedBefore, Role
from postsort.shared.names import stored_name
from postsort.shared.scans.formats import format_of
from postsort.shared.transport.payloads import Scan

_ONE_PAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
_REACH = 50
"""How many files away a neighbour is looked for, past clutter and files of many pages."""
_FILES_A_LOOK_UP = 2000


class _File(NamedTuple):
    fingerprint: bytes
    head: list[Scan]
    """Its first three pages, which tell what kind of file it is."""
    rest: Iterator[Scan]

    @property
    def is_doubtful(self) -> bool:
        """Whether it is broken, and may have had one page, many, or been no scan at all."""
        if not 0 < len(self.head) < 3:
            return False
        last = self.head[-1]
        is_broken = last.failure or not (last.is_cut_from_document or format_of(last.content))
        return bool(is_broken) and _suffix(last.name) not in _ONE_PAGE_SUFFIXES


class _Side(NamedTuple):
    scan: Scan
    fingerprint: bytes
    is_new: bool
    role: Role | None

    @property
    def source(self) -> str:
        return stored_name(self.scan.name)


def in_feed_order(names: Collection[str]) -> list[str]:
    """A folder after a folder."""
    keys = feed_keys(map(stored_name, names))
    return [name for *_, name in sorted(zip(map(folder_name, names), keys, names, strict=True))]


def pair_files(files: Iterable[Iterable[Scan]]) -> Iterator[Scan]:
    """The pieces of some files that are at hand, each file given as its pages."""
    names: list[str] = []
    pages: dict[str, list[Scan]] = {}
    for scans in filter(None, map(list, files)):
        # Two files of one request may have the same name, so each is known by its place.
        folder, _, name = scans[0].name.rpartition("/")
        names.append(f"{folder}/{len(names)}{_suffix(name)}")
        pages[names[-1]] = scans
    for _, scans_of_file in Pairing(lambda name: (b"", pages[name])).pieces(names):
        yield from scans_of_file


def pair_pages(pages: Iterable[Scan]) -> Iterator[Scan]:
    pages = iter(pages)
    for first in pages:
        yield first._replace(back=next(pages, None))


class Pairing:
    """It stores nothing. Without `before`, the files are paired as if none had been read."""

    def __init__(
        self,
        load: Callable[[str], Loaded],
        before: PairedBefore | None = None,
        may_wait: Collection[str] = (),
        is_watched: bool = False,
    ) -> None:
        self._load, self._before = load, before
        self._may_wait, self._is_watched = may_wait, is_watched
        self.waiting: set[str] = set()
        """Those of `may_wait` that were left out, since their partner may be about to come."""

    def pieces(self, names: Collection[str], listed: Collection[str] = ()) -> Iterator[Loaded]:
        """The pieces of the files `names`. Their partners may also be among the others `listed`."""
        new, folders = set(names), set(map(folder_name, names))
        around = new.union(name for name in listed if folder_name(name) in folders)
        for _, tray in groupby(in_feed_order(around), folder_name):
            yield from self._pair_tray(list(tray), new)

    def _pair_tray(self, tray: Sequence[str], new: Collection[str]) -> Iterator[Loaded]:
        first: _Side | None = None
        for found in self._files(tray, new):
            if not isinstance(found, _Side):
                yield found
            elif first and self._belong_together(first, found):
                yield from self._piece(first, found)
                first = None
            else:
                yield from self._piece(first) if first else ()
                first = found
        yield from self._piece(first) if first else ()

    def _files(self, tray: Sequence[str], new: Collection[str]) -> Iterator[_Side | Loaded]:
        """The new files, and on both sides of each run of them the nearest old one-page file."""
        passed = looked_up = 0
        for at, name in enumerate(tray):
            if name not in new:
                continue
            if self._before and at >= looked_up:
                looked_up = at + _FILES_A_LOOK_UP
                self._before.look_up(tray[max(0, at - _REACH) : looked_up + _REACH])
            yield from self._nearest_side(tray, range(at - 1, passed - 1, -1)[:_REACH])
            file = self._open(name)
            side = self._as_side(file, tray, at, is_new=True)
            yield side or (file.fingerprint, pair_pages(chain(file.head, file.rest)))
            passed = at + 1
            for later in range(at + 1, len(tray))[:_REACH]:
                if tray[later] in new:
                    break
                passed = later + 1
                if side := self._as_side(self._open(tray[later]), tray, later, is_new=False):
                    yield side
                    break

    def _nearest_side(self, tray: Sequence[str], places: range) -> Iterator[_Side]:
        sides = (self._as_side(self._open(tray[at]), tray, at, is_new=False) for at in places)
        return islice(filter(None, sides), 1)

    def _open(self, name: str) -> _File:
        fingerprint, pages = self._load(name)
        pages = iter(pages)
        return _File(fingerprint, list(islice(pages, 3)), pages)

    def _as_side(self, file: _File, tray: Sequence[str], at: int, is_new: bool) -> _Side | None:
        """None for clutter, and for a file of many pages."""
        if not (self._has_one_page_like(tray, at) if file.is_doubtful else len(file.head) == 1):
            return None
        scan = file.head[0]
        if len(file.head) > 1:
            scan = scan._replace(content=b"", failure=file.head[-1].failure)
        role = self._before.role_of(scan) if self._before else None
        return _Side(scan, file.fingerprint, is_new, role)

    def _has_one_page_like(self, tray: Sequence[str], at: int) -> bool:
        """Whether the nearest whole file of the same suffix has one page."""
        near = range(max(0, at - _REACH), min(len(tray), at + _REACH))
        for other in sorted(near, key=lambda other: abs(other - at))[1:]:
            if _suffix(tray[other]) == _suffix(tray[at]):
                file = self._open(tray[other])
                if file.head and not file.is_doubtful:
                    return len(file.head) == 1
        return False

    def _belong_together(self, first: _Side, second: _Side) -> bool:
        if not (first.is_new or second.is_new):
            return False
        names = first.source, second.source
        if first.role and first.role.second:
            return first.role[:2] == names and (second.is_new or bool(second.role))
        if second.role and second.role.second:
            # A scanner that numbers from 1 again overwrites the first side before the second.
            is_stale = self._is_watched and not (second.is_new or second.role.has_failed_side)
            return second.role[:2] == names and (first.is_new or bool(first.role)) and not is_stale
        if second.role and (first.role or not second.role.is_recorded):
            return False
        # A file that is neither new nor in a piece is still arriving, or was read without --duplex.
        return all(side.is_new or side.role for side in (first, second))

    def _piece(self, first: _Side, second: _Side | None = None) -> Iterator[Loaded]:
        if second is None and not first.is_new:
            return
        if not (first.role or (second and second.is_new)) and first.scan.name in self._may_wait:
            self.waiting.add(first.scan.name)
        elif second:
            yield first.fingerprint + second.fingerprint, [first.scan._replace(back=second.scan)]
        else:
            is_paired = first.role and first.role.second
            yield first.fingerprint, [] if is_paired else [first.scan]


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122
