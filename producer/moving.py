"""Move finished scans out of a hot folder, overwriting nothing and leaving no page unread."""

import errno
import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from postsort.producer.folder import Folder
from postsort.shared.errors import UsageError
from postsort.shared.scans.pages import HEAD_BYTES, may_hold_many_pages

log = logging.getLogger("postsort")

_DOCUMENT_ROUNDS = 3
"""A TIFF or PDF stays for this many more listings, in case the scanner has another page."""
_FOLLOWED = 1000
"""This many of the files that were moved last are brought back if they change after all."""


class Mover:
    def __init__(self, root: Path, target: Path) -> None:
        if target == root:
            raise UsageError("--move-to must name another folder than the one that is watched.")
        target.mkdir(parents=True, exist_ok=True)
        self._root = root
        self.target = target
        self._waited: dict[bytes, int] = {}
        self._waiting: dict[bytes, int] = {}
        self._moved: dict[Path, tuple[str, tuple[int, int]]] = {}
        self._complained = False

    def move(self, folder: Folder, finished: Mapping[str, bytes]) -> None:
        """`finished` has each file's stamp. A file that has changed since then stays."""
        for name, stamp in finished.items():
            source = self._root / name
            try:
                rounds = self._waiting[stamp] = self._waited.get(stamp, 0) + 1
                if rounds <= _DOCUMENT_ROUNDS and _is_document(source):
                    continue
                version = _version(source)
                if folder.stamp(name) == stamp:
                    target, version = _move(source, self.target / name, version)
                    self._moved.pop(target, None)
                    self._moved[target] = name, version
                    del self._waiting[stamp]
                    self._complained = False
            except OSError as error:
                if not self._complained:
                    log.warning("Cannot move %s to %s: %s.", name, self.target, error.strerror)
                self._complained = True

    def end_round(self) -> None:
        """A scanner that holds a file open writes on into it, wherever it has been moved."""
        self._waited, self._waiting = self._waiting, {}
        self._moved = dict(list(self._moved.items())[-_FOLLOWED:])
        for path, (name, version) in list(self._moved.items()):
            with suppress(OSError):
                if (current := _version(path)) != version:
                    _move(path, self._root / name, current)
                    del self._moved[path]


def _is_document(path: Path) -> bool:
    with path.open("rb") as file:
        return may_hold_many_pages(file.read(HEAD_BYTES))


def _version(path: Path) -> tuple[int, int]:
    """What a move leaves as it is, and a write does not."""
    status = path.lstat()
    return status.st_size, status.st_mtime_ns


def _move(source: Path, wanted: Path, version: tuple[int, int]) -> tuple[Path, tuple[int, int]]:
    """Move under a free name. Returns it, with the version that the file should have there."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
    target = next(name for name in names if not os.path.lexists(name))
    try:
        source.rename(target)
        return target, version
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    try:
        shutil.copy2(source, target, follow_symlinks=False)
        with target.open("rb") as copy:
            os.fsync(copy.fileno())
        if _version(source) != version:
            raise OSError(errno.EBUSY, "it changed while it was being copied")
        source.unlink()
    except BaseException:
        if os.path.lexists(source):
            target.unlink(missing_ok=True)
        raise
    return target, _version(target)
