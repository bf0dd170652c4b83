"""Keep the database told of a watch's moves, with two commits for many files."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from postsort.shared.errors import PostsortError
from postsort.shared.intake.whereabouts import settle_moves
from postsort.shared.names import stored_name
from postsort.shared.store import moves
from postsort.shared.store.patient import PatientStore

Version = tuple[int, int]
"""A file's size and mtime: a write changes them, and a move does not."""


class MoveLog:
    """One run of moves. Each is noted before it is made, and all are recorded at the end."""

    def __init__(self, store: PatientStore, root: Path) -> None:
        self._store = store
        last_piece = store.read(moves.newest_piece)
        self._run = moves.Run(secrets.token_hex(8), stored_name(str(root)), last_piece)
        self._noted: dict[tuple[Path, Path], moves.Move] = {}
        self._made: list[moves.Move] = []

    def note(self, planned: Iterable[tuple[str, Path, Path, Version]]) -> None:
        """Each has the file's name in the watched folder, its origin, its target and version."""
        new = {
            (origin, target): moves.Move(
                stored_name(name), stored_name(str(origin)), stored_name(str(target)), size, str(at)
            )
            for name, origin, target, (size, at) in planned
            if (origin, target) not in self._noted
        }
        if new:
            self._store.write(lambda c: moves.note_moves(c, self._run, list(new.values())))
            self._noted |= new

    def note_one(self, name: str, origin: Path, version: Version, target: Path) -> None:
        """Nothing is written unless the move was not planned, as when its name was taken."""
        self.note([(name, origin, target, version)])

    def made(self, origin: Path, target: Path) -> None:
        self._made.append(self._noted[origin, target])

    def record(self) -> None:
        if self._noted:
            self._store.write(lambda c: moves.record_moves(c, self._run, self._made))


@contextmanager
def logged_moves(store: PatientStore, root: Path) -> Iterator[MoveLog]:
    moves = MoveLog(store, root)
    try:
        yield moves
        moves.record()
    except BaseException:
        # Only the disk knows how far it came. If the database is away, the next watch sees to it.
        with suppress(PostsortError):
            settle_moves(PatientStore(store.database, 0), stored_name(str(root)))
        raise
