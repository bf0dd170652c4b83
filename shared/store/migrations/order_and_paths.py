"""The part of revision 0002 that gives the rows of release 0.1.0 their feed order and paths."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

from postsort.shared.feed_order import feed_keys, queue_key
from postsort.shared.names import stored_name
from postsort.shared.paths import folder_of, names_to_try, real_name
from postsort.shared.scans.digests import digest_of_file
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.clock import Moment

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_ROWS_A_CHUNK = 5000

Rows = Sequence[sa.Row[*tuple[Any, ...]]]


def add_feed_order() -> None:
    op.add_column("pieces", sa.Column("feed_key", _NAME, server_default="", nullable=False))
    _fill(
        "UPDATE pieces SET feed_key = value FROM filled WHERE id = piece",
        sa.text("SELECT id, source FROM pieces"),
        lambda rows: feed_keys([source for _, source in rows]),
    )
    op.drop_index("review_items_in_turn", "review_items")
    op.drop_index("review_items_by_job", "review_items")
    op.add_column("review_items", sa.Column("queue_key", _NAME, server_default="", nullable=False))
    _fill(
        "UPDATE review_items SET queue_key = value FROM filled WHERE piece_id = piece",
        sa.text("SELECT id, source, page FROM pieces JOIN review_items ON id = piece_id"),
        lambda rows: [queue_key(source, page) for _, source, page in rows],
    )
    turn = ["queue_key", "piece_id"]
    urgent_first = sa.text("priority DESC")
    op.create_index(
        "review_items_in_turn", "review_items", ["waiting", urgent_first, "job_id", *turn]
    )
    op.create_index("review_items_by_job", "review_items", ["job_id", "waiting", *turn])


def add_paths() -> None:
    op.add_column("jobs", sa.Column("folder", sa.Text()))
    op.add_column("pieces", sa.Column("moved_to", sa.Text()))
    op.add_column("piece_sides", sa.Column("moved_to", sa.Text()))
    op.create_table(
        "pending_moves",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("last_piece", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("mtime_ns", sa.Text(), nullable=False),
    )
    connection = op.get_bind()
    for job, path in connection.execute(sa.text("SELECT id, path FROM jobs")).all():
        update = sa.text("UPDATE jobs SET folder = :folder WHERE id = :job")
        connection.execute(update, {"folder": _folder(job, path), "job": job})
    targets: dict[str, list[str]] = {}
    for path, target in connection.execute(sa.text("SELECT path, target FROM move_targets")):
        targets.setdefault(path, []).append(target)
    # Rows of one name come together, so each of its files is opened once.
    watched = sa.text(
        "SELECT pieces.id, path, source, digest, pieces.created_at FROM pieces "
        "JOIN jobs ON jobs.id = job_id "
        "WHERE path IN (SELECT path FROM move_targets) AND status <> 'failed' ORDER BY path, source"
    )
    _fill(
        "UPDATE pieces SET moved_to = value FROM filled WHERE id = piece AND value IS NOT NULL",
        watched.columns(created_at=Moment),
        lambda rows: [_moved_to(targets[row.path], *row[1:]) for row in rows],
    )


def _fill(
    update: str, query: sa.Executable, values: Callable[[Rows], Iterable[str | None]]
) -> None:
    """Put each piece's value into the table `filled`, from which one statement updates them all."""
    connection = op.get_bind()
    columns = sa.Column("piece", sa.BigInteger, primary_key=True), sa.Column("value", sa.Text)
    filled = sa.Table("filled", sa.MetaData(), *columns, prefixes=["TEMPORARY"])
    filled.create(connection)
    with connection.execute(query.execution_options(yield_per=_ROWS_A_CHUNK)) as result:
        for rows in result.partitions(_ROWS_A_CHUNK):
            pairs = list(zip([row[0] for row in rows], values(rows), strict=True))
            insert_rows(connection, filled, ("piece", "value"), pairs, {})
    op.execute(update)
    filled.drop(connection)


def _folder(job: int, path: str) -> str | None:
    """A job of one file is known by its rows, since the file may be gone."""
    above, _, name = path.rpartition("/")
    if above and not os.path.lexists(real_name(path)):
        query = sa.text("SELECT min(source), max(source) FROM pieces WHERE job_id = :job")
        if tuple(op.get_bind().execute(query, {"job": job}).one()) == (name, name):
            return f"{above}/"
    return folder_of(path)


def _moved_to(
    targets: list[str], folder: str, source: str, digest: int, read_at: datetime
) -> str | None:
    """The release recorded no moves, so the file is looked for. None if it has not moved."""
    origin, files = _files_named(folder, source, tuple(targets))
    if files == [origin] and not _may_be(origin, digest, read_at):
        files = []
    elif len(files) > 1:
        files = [file for file in files if _may_be(file, digest, read_at)]
    if not files:
        return f"{targets[-1].rstrip('/')}/{source}"
    return None if files[-1] == origin else stored_name(str(files[-1]))


@lru_cache(maxsize=1)
def _files_named(folder: str, source: str, targets: tuple[str, ...]) -> tuple[Path, list[Path]]:
    """Where the source was read, and the files that may be it, in the order of their arrival."""
    origin, name = Path(real_name(folder), real_name(source)), real_name(source)
    moved = chain.from_iterable(_namesakes(Path(real_name(target), name)) for target in targets)
    return origin, [path for path in (*moved, origin) if os.path.isfile(path)]  # noqa: PTH113


def _namesakes(wanted: Path) -> Iterator[Path]:
    yield wanted
    yield from takewhile(os.path.lexists, islice(names_to_try(wanted), 1, None))


_digest_of = lru_cache(maxsize=4096)(digest_of_file)


def _may_be(file: Path, digest: int, read_at: datetime) -> bool:
    """A page of a TIFF or PDF has no digest of its file, but was written before it was read."""
    if digest > 0:
        return _digest_of(file) == digest
    with suppress(OSError):
        return file.stat().st_mtime <= read_at.timestamp()
    return False
