"""Move finished scans out of a hot folder, overwriting nothing and leaving no page unread."""

import errno
import fcntl
import logging
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.folder import Folder
from postsort.shared.scans.pages import HEAD_BYTES, may_hold_many_pages

log = logging.getLogger("postsort")

_DOCUMENT_ROUNDS = 3
"""A TIFF or PDF stays for this many more listings, in case the scanner has another page."""
_OPEN_DOCUMENT_ROUNDS = 150
"""It stays this long if a scanner may have it open, since a copy would miss later writes."""
_FOLLOWED = 1000
"""This many of the files that were renamed last are brought back if they change after all."""

Version = tuple[int, int]


class Mover:
    def __init__(self, root: Path, target: Path) -> None:
        if target == root:
            raise UsageError("--move-to must name another folder than the one that is watched.")
        target.mkdir(parents=True, exist_ok=True)
        self._root = root
        self.target = target
        self._waited: dict[bytes, int] = {}
        self._waiting: dict[bytes, int] = {}
        self._renamed: dict[Path, tuple[str, Version]] = {}
        self._linked: set[str] = set()
        self._complained = False

    def own_files(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Leave out the files of folders that are only linked here. They belong elsewhere."""
        folders = {name.rpartition("/")[0] for name in files}
        linked = {name for name in folders if (self._root / name).resolve() != self._root / name}
        for name in sorted(linked - self._linked):
            log.info("%s is reached through a link, so its files are not moved.", self._root / name)
        self._linked |= linked
        return {name: files[name] for name in files if name.rpartition("/")[0] not in linked}

    def move(self, folder: Folder, finished: Mapping[str, bytes]) -> None:
        """`finished` has each file's fingerprint. A file that has changed since then stays."""
        for name, fingerprint in finished.items():
            rounds = self._waiting[fingerprint] = self._waited.get(fingerprint, 0) + 1
            try:
                version = _version(self._root / name)
                if folder.fingerprint(name) == fingerprint and self._move_one(
                    name, version, rounds
                ):
                    del self._waiting[fingerprint]
                    self._complained = False
            except (OSError, PostsortError) as error:
                if not self._complained:
                    log.warning("Cannot move %s to %s: %s", name, self.target, error)
                self._complained = True

    def end_round(self) -> None:
        """A scanner that holds a file open writes on into it, whatever its name has become."""
        self._waited, self._waiting = self._waiting, {}
        for path, (name, version) in list(self._renamed.items()):
            with suppress(OSError):
                if _version(path) != version:
                    _rename_to_free_name(path, self._root / name)
                    del self._renamed[path]
        self._renamed = dict(list(self._renamed.items())[-_FOLLOWED:])

    def _move_one(self, name: str, version: Version, rounds: int) -> bool:
        """False if the file must stay a little longer."""
        source = self._root / name
        may_grow = _is_document(source)
        if may_grow and rounds <= _DOCUMENT_ROUNDS:
            return False
        try:
            target = _rename_to_free_name(source, self.target / name)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            if may_grow and rounds <= _OPEN_DOCUMENT_ROUNDS and not _has_no_writer(source):
                return False
            _copy_and_remove(source, self.target / name, version)
        else:
            self._renamed.pop(target, None)
            self._renamed[target] = name, version
        return True


def _is_document(path: Path) -> bool:
    with path.open("rb") as file:
        return may_hold_many_pages(file.read(HEAD_BYTES))


def _has_no_writer(path: Path) -> bool:
    """Linux grants an owner a read lease only if nobody writes. Elsewhere the answer is no."""
    if sys.platform == "linux":
        with suppress(OSError), path.open("rb") as file:
            # A writer that comes meanwhile is announced by a signal, and SIGIO would end us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            return True
    return False


def _version(path: Path) -> Version:
    """The size and mtime: a write changes them, and a move does not."""
    status = path.lstat()
    return status.st_size, status.st_mtime_ns


def _rename_to_free_name(path: Path, wanted: Path) -> Path:
    """Another watch may want the same name, so it is first claimed with an empty file."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    with _uninterrupted():
        for number in count(1):
            target = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
            with suppress(FileExistsError):
                target.touch(exist_ok=False)
                break
        try:
            return path.replace(target)
        except OSError:
            target.unlink()
            raise


def _copy_and_remove(source: Path, wanted: Path, version: Version) -> None:
    """The copy is whole and on its disk before it gets its name, and before the source goes."""
    if not os.access(source.parent, os.W_OK):
        raise OSError("its folder is read-only")
    copy = wanted.with_name(f".postsort-{secrets.token_hex(6)}.tmp")
    try:
        with source.open("rb") as original, copy.open("xb") as file:
            shutil.copyfileobj(original, file)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # Shares and FAT disks refuse modes, and some refuse a sync.
            shutil.copystat(source, copy)
        _check_unchanged(source, version)
        with _uninterrupted():
            _remove_source(source, _rename_to_free_name(copy, wanted), version)
    finally:
        copy.unlink(missing_ok=True)


def _remove_source(source: Path, copy: Path, version: Version) -> None:
    """If the source must stay, its copy goes."""
    with suppress(OSError):
        _sync_folder(copy.parent)
    try:
        _check_unchanged(source, version)
        source.unlink()
    except OSError:
        if os.path.lexists(source):
            copy.unlink(missing_ok=True)
        raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block ends, so that a move is not left half done."""
    came: list[int] = []
    handlers = {
        stop: signal.signal(stop, lambda number, _: came.append(number))
        for stop in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if came:
            signal.raise_signal(came[0])


def _check_unchanged(source: Path, version: Version) -> None:
    if _version(source) != version:
        raise OSError("it changed while it was being copied")


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
