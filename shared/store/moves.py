"""Record where files have gone, for the column `path`.

A move is noted in `pending_moves` before it is made, and written into the rows afterwards. So a
kill between the two loses nothing: the disk then tells whether a noted move was made.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.store.jobs.recording import known_pieces
from postsort.shared.store.piece_writes import announce_pieces, update_each_piece, update_pieces
from postsort.shared.store.tables import jobs, pending_moves, piece_sides, pieces

_IDS_A_QUERY = 5000


class Move(NamedTuple):
    """Names are stored names."""

    source: str
    """The file's name under the watched folder, where it was read."""
    origin: str
    target: str
    size: int
    mtime_ns: str
    """With `size`, it tells the file from a later one of its name."""


class Run(NamedTuple):
    """Moves that are noted and recorded together."""

    run: str
    path: str
    """The watched folder."""
    last_piece: int
    """Later rows are of later files, whatever their names."""


def newest_piece(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(pieces.c.id))) or 0


def note_moves(connection: sa.Connection, run: Run, moves: Sequence[Move]) -> None:
    connection.execute(pending_moves.insert(), [run._asdict() | m._asdict() for m in moves])


def noted_moves(connection: sa.Connection, path: str) -> dict[Run, list[Move]]:
    query = sa.select(*pending_moves.c[Run._fields + Move._fields]).filter_by(path=path)
    runs = defaultdict(list)
    for row in connection.execute(query.order_by(pending_moves.c.last_piece)):
        runs[Run(*row[: len(Run._fields)])].append(Move(*row[len(Run._fields) :]))
    return dict(runs)


def record_moves(connection: sa.Connection, run: Run, made: Sequence[Move]) -> None:
    """Write the moves that were made into their rows, and forget the run's notes."""
    homes = {f"{run.path.rstrip('/')}/{move.source}": move for move in made}
    # A job of a subfolder, or of the folder above, may have read the same files.
    for folder, job_ids in _jobs_by_folder(connection, run.path).items():
        moves = {home[len(folder) :]: homes[home] for home in homes if home.startswith(folder)}
        if moves:
            _record(connection, run, folder, job_ids, moves)
    connection.execute(pending_moves.delete().filter_by(run=run.run))


def set_folder(connection: sa.Connection, job_id: int, folder: str | None, renamed: bool) -> None:
    """Give a job another folder. Its files stay where they are, unless the old was `renamed`."""
    old = connection.scalar(sa.select(jobs.c.folder).filter_by(id=job_id))
    if old == folder:
        return
    unmoved = (pieces.c.job_id == job_id) & pieces.c.moved_to.is_(None)
    if renamed or old is None:
        announce_pieces(connection, unmoved)
    else:
        update_pieces(connection, unmoved, moved_to=old + pieces.c.source)
        of_job = sa.select(pieces.c.id).filter_by(job_id=job_id)
        sides = piece_sides.update().where(piece_sides.c.piece_id.in_(of_job))
        connection.execute(
            sides.filter_by(moved_to=None).values(moved_to=old + piece_sides.c.source)
        )
    connection.execute(jobs.update().filter_by(id=job_id).values(folder=folder))


def _jobs_by_folder(connection: sa.Connection, path: str) -> dict[str, list[int]]:
    found = defaultdict(list)
    for job_id, folder in connection.execute(sa.select(jobs.c.id, jobs.c.folder)):
        if folder and (folder.startswith(path) or path.startswith(folder)):
            found[folder].append(job_id)
    return found


def _record(
    connection: sa.Connection, run: Run, folder: str, job_ids: list[int], moves: dict[str, Move]
) -> None:
    def moved(rows: sa.Executable) -> Iterator[tuple[int, str, str | None]]:
        """The rows that were last known to be where a move began, with their new `moved_to`."""
        for piece_id, source, moved_to in connection.execute(rows).all():
            move, home = moves.get(source), folder + source
            if move and piece_id <= run.last_piece and (moved_to or home) == move.origin:
                yield piece_id, source, None if move.target == home else move.target

    known = known_pieces(connection, job_ids, moves)
    ids = sorted({row.id for rows in known.values() for row in rows})
    for start in range(0, len(ids), _IDS_A_QUERY):
        rows = sa.select(pieces.c.id, pieces.c.source, pieces.c.moved_to)
        rows = rows.where(pieces.c.id.in_(ids[start : start + _IDS_A_QUERY]))
        update_each_piece(connection, ["moved_to"], [(n, to) for n, _, to in moved(rows)])
    sides = sa.select(piece_sides.c.piece_id, piece_sides.c.source, piece_sides.c.moved_to)
    sides = sides.join(pieces).where(pieces.c.job_id.in_(job_ids), piece_sides.c.source.in_(moves))
    if values := [{"piece": n, "name": source, "to": to} for n, source, to in moved(sides)]:
        side = piece_sides.update().filter_by(
            piece_id=sa.bindparam("piece"), source=sa.bindparam("name")
        )
        connection.execute(side.values(moved_to=sa.bindparam("to")), values)
