"""Move finished scans out of a hot folder, overwriting nothing and leaving no page unread."""

import errno
import fcntl
import logging
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

from postsort.producer.watch.move_log import MoveLog, Version, logged_moves
from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.folder import Folder
from postsort.shared.paths import names_to_try
from postsort.shared.scans.pages import HEAD_BYTES, may_hold_many_pages
from postsort.shared.store.patient import PatientStore

log = logging.getLogger("postsort")

_DOCUMENT_ROUNDS = 3
"""A TIFF or PDF stays for this many more listings, in case the scanner has another page."""
_OPEN_DOCUMENT_ROUNDS = 150
"""It stays this long if a scanner may have it open, since a copy would miss later writes."""
_FOLLOWED = 1000
"""This many of the files that were renamed last are brought back if they change after all."""
_MOVES_A_RUN = 500
"""So many files are moved before their rows are told."""

Note = Callable[[Path], None]
"""Is told the name that a file is about to get."""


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

    def move(self, store: PatientStore, folder: Folder, finished: Mapping[str, bytes]) -> None:
        """`finished` has each file's fingerprint. A file that has changed since then stays."""
        due = self._due(finished)
        while run := list(islice(due, _MOVES_A_RUN)):
            targets: dict[Path, tuple[str, Version]] = {}
            for name, version in run:
                targets[_free_name(self.target / name, targets)] = name, version
            with logged_moves(store, self._root) as moves:
                moves.note((n, self._root / n, target, v) for target, (n, v) in targets.items())
                for name, version in run:
                    with self._complaining(name):
                        if folder.fingerprint(name) == finished[name]:
                            self._move_one(moves, name, version, finished[name])

    def end_round(self, store: PatientStore) -> None:
        """A scanner that holds a file open writes on into it, whatever its name has become."""
        self._waited, self._waiting = self._waiting, {}
        for path, (name, version) in list(self._renamed.items()):
            with suppress(OSError):
                if (grown := _version(path)) != version:
                    with logged_moves(store, self._root) as moves:
                        note = partial(moves.note_one, name, path, grown)
                        moves.made(path, _rename_to_free_name(path, self._root / name, note))
                    del self._renamed[path]
        self._renamed = dict(list(self._renamed.items())[-_FOLLOWED:])

    def _due(self, finished: Mapping[str, bytes]) -> Iterator[tuple[str, Version]]:
        """The files that need not stay any longer."""
        for name, fingerprint in finished.items():
            rounds = self._waiting[fingerprint] = self._waited.get(fingerprint, 0) + 1
            with self._complaining(name):
                if rounds > _DOCUMENT_ROUNDS or not _is_document(self._root / name):
                    yield name, _version(self._root / name)

    def _move_one(self, moves: MoveLog, name: str, version: Version, fingerprint: bytes) -> None:
        source = self._root / name
        note = partial(moves.note_one, name, source, version)
        try:
            target = _rename_to_free_name(source, self.target / name, note)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            may_be_open = self._waiting[fingerprint] <= _OPEN_DOCUMENT_ROUNDS
            if may_be_open and _is_document(source) and not _has_no_writer(source):
                return
            target = _copy_and_remove(source, self.target / name, version, note)
        else:
            self._renamed.pop(target, None)
            self._renamed[target] = name, version
        moves.made(source, target)
        del self._waiting[fingerprint]
        self._complained = False

    @contextmanager
    def _complaining(self, name: str) -> Iterator[None]:
        """A file that cannot be moved stays, and only the first of many is reported."""
        try:
            yield
        except (OSError, PostsortError) as error:
            if not self._complained:
                log.warning("Cannot move %s to %s: %s", name, self.target, error)
            self._complained = True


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


def _free_name(wanted: Path, planned: Container[Path] = ()) -> Path:
    return next(n for n in names_to_try(wanted) if n not in planned and not os.path.lexists(n))


def _rename_to_free_name(
    path: Path, wanted: Path, note: Note, then: Callable[[Path], None] = lambda _: None
) -> Path:
    """Another watch may want the same name, so it is first claimed with an empty file."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    taken: set[Path] = set()
    while True:
        note(target := _free_name(wanted, taken))
        with _uninterrupted():
            try:
                target.touch(exist_ok=False)
            except FileExistsError:
                taken.add(target)
                continue
            try:
                path.replace(target)
            except OSError:
                target.unlink()
                raise
            then(target)
            return target


def _copy_and_remove(source: Path, wanted: Path, version: Version, note: Note) -> Path:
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
        return _rename_to_free_name(copy, wanted, note, partial(_remove_source, source, version))
    finally:
        copy.unlink(missing_ok=True)


def _remove_source(source: Path, version: Version, copy: Path) -> None:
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
