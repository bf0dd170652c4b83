"""Where a piece's file is now: what the rows say, checked against the disk where they cannot."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import sqlalchemy as sa

from postsort.shared.paths import folder_of, real_name
from postsort.shared.scans.digests import digest_of_file
from postsort.shared.store import moves
from postsort.shared.store.jobs.recording import NO_CONTENT
from postsort.shared.store.patient import PatientStore
from postsort.shared.store.tables import jobs, pieces, results

_FILES_COMPARED = 20
"""So many of a job's files are looked for in a folder that may be its own under a new name."""


class Whereabouts(NamedTuple):
    path: str | None
    """As `results` has it."""
    state: Literal["same", "named", "gone", "unseen"]
    """The piece's very bytes are there, a file of its name, neither, or not even the folder."""


def current_path(folder: str | None, source: str, moved_to: str | None) -> Path | None:
    """The file of a piece or a side, from its job's `folder`. None for an upload."""
    stored = moved_to or (folder and folder + source)
    return Path(real_name(stored)) if stored else None


def stored_path(connection: sa.Connection, piece_id: int) -> str | None:
    path: str | None = connection.scalar(sa.select(results.c.path).filter_by(id=piece_id))
    return path


def check_file(path: str | None, digest: int) -> Whereabouts:
    file = Path(real_name(path or ""))
    if path is None or not os.path.isdir(file.parent):  # noqa: PTH112
        return Whereabouts(path, "unseen")
    if not _may_hold(file, digest):
        return Whereabouts(path, "gone")
    return Whereabouts(path, "same" if digest > NO_CONTENT else "named")


def settle_moves(store: PatientStore, path: str) -> None:
    """Record the moves that a watch of this folder made just before it was killed."""
    for run, noted in store.read(lambda c: moves.noted_moves(c, path)).items():
        made = [move for move in noted if _was_made(move)]
        # On a machine that sees neither the folder nor the files, the notes must stay.
        if made or os.path.isdir(real_name(path)):  # noqa: PTH112
            store.write(partial(moves.record_moves, run=run, made=made))


def follow_job(connection: sa.Connection, job_id: int, path: str) -> None:
    """A job goes on with another path: its own folder under a new name, or one more folder."""
    old, new = connection.scalar(sa.select(jobs.c.folder).filter_by(id=job_id)), folder_of(path)
    sample = sa.select(pieces.c.source, pieces.c.digest).filter_by(job_id=job_id, moved_to=None)
    sample = sample.where(pieces.c.digest != NO_CONTENT).limit(_FILES_COMPARED)

    def files_in(folder: str | None) -> int:
        files = [(current_path(folder, source, None), digest) for source, digest in rows]
        return sum(bool(file and _may_hold(file, digest)) for file, digest in files)

    rows = connection.execute(sample).all()
    moves.set_folder(connection, job_id, new, renamed=files_in(new) > files_in(old))


def _may_hold(file: Path, digest: int) -> bool:
    """The digest of a page of a TIFF or PDF is not that of its file, and splitting is too slow."""
    return digest_of_file(file) == digest if digest > NO_CONTENT else os.path.isfile(file)  # noqa: PTH113


def _was_made(move: moves.Move) -> bool:
    """A name is claimed with an empty file, and a copy stands beside its original for a moment."""
    with suppress(OSError):
        left = Path(real_name(move.origin)).lstat()
        if (left.st_size, str(left.st_mtime_ns)) == (move.size, move.mtime_ns):
            return False
    with suppress(OSError):
        # A copy on another disk may have lost its time.
        return Path(real_name(move.target)).lstat().st_size == move.size
    return False
