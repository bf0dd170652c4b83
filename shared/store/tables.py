"""The schema. A change here needs a migration in migrations/versions, and a new REVISION."""

from typing import Any

import sqlalchemy as sa

from postsort.shared.store.clock import Moment, now

REVISION = "0002"

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
    }
)

# SQLite numbers rows by itself only in a column declared as INTEGER.
_Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Postgres compares these byte by byte, as SQLite does. That also makes its index far quicker.
_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _piece_id(primary_key: bool) -> sa.Column[Any]:
    piece = sa.ForeignKey("pieces.id", ondelete="CASCADE")
    return sa.Column("piece_id", _Id, piece, primary_key=primary_key, nullable=False)


secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

# Models, plans and directories by content hash: workers share no disk with the producer.
blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("watched", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("priority", sa.SmallInteger, nullable=False, server_default="0"),
    sa.Column("rules", sa.JSON, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("model_name", sa.Text, nullable=False),
    sa.Column("plan", sa.Text),
    sa.Column("directory", sa.Text),
    sa.Column("audit_share", sa.Double, nullable=False),
    # The thresholds in force, and the error rates that the model's own were calibrated for.
    sa.Column("digit_threshold", sa.Double, nullable=False),
    sa.Column("code_threshold", sa.Double, nullable=False),
    sa.Column("digit_target", sa.Double, nullable=False),
    sa.Column("code_target", sa.Double, nullable=False),
    # True once every file that the last producer found is in a batch.
    sa.Column("listed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("cancelled", sa.Boolean, nullable=False, server_default=sa.false()),
    # The one producer that may add batches, until its lease runs out.
    sa.Column("producer", sa.Text),
    sa.Column("leased_until", Moment),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("lease_seconds", sa.Double),
    sa.Column("duplex", sa.Boolean, nullable=False, server_default=sa.false()),
    # The files that the plan and directory were loaded from, for summaries.
    sa.Column("plan_name", sa.Text),
    sa.Column("directory_name", sa.Text),
    # When `redo` last set the job's settings.
    sa.Column("redone_at", Moment),
    # What stands before a source in its file's path, with the slash; null if no files stay.
    sa.Column("folder", sa.Text),
    sqlite_autoincrement=True,
)

# The folders that `watch` has moved a folder's finished files to. They hold no new mail.
move_targets = sa.Table(
    "move_targets",
    metadata,
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
)

# Moves that `watch` has begun and not yet written into `pieces`. See moves.py.
pending_moves = sa.Table(
    "pending_moves",
    metadata,
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("last_piece", sa.BigInteger, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("mtime_ns", sa.Text, nullable=False),
)

# The ledger. jobs/ledger.py explains its states.
batches = sa.Table(
    "batches",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("job_id", sa.Integer, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    # The name of its bytes in Redis. The id would not do, since ids repeat after a restore.
    # It is empty for an upload, whose bytes are in `batch_files`.
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("pieces", sa.Integer, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Column("worker", sa.Text),
    sa.Column("leased_until", Moment),
    sa.Column("done_at", Moment),
    sa.Column("lease_seconds", sa.Double),
    # A small upload, whose sender may be waiting for the answer. It goes before all other batches.
    sa.Column("urgent", sa.Boolean, nullable=False, server_default=sa.false()),
    # Its pieces have their rows, and `redo` has them read again.
    sa.Column("redo", sa.Boolean, nullable=False, server_default=sa.false()),
    # Null for a batch of release 0.1.0.
    sa.Column("created_at", Moment, default=now()),
    sa.Index("batches_by_job", "job_id", "state"),
    sa.Index("batches_by_state", "state"),
    sqlite_autoincrement=True,
)

# These are kept out of `batches`, so that a change of state rewrites only a few bytes.
batch_files = sa.Table(
    "batch_files",
    metadata,
    sa.Column("batch_id", _Id, sa.ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True),
    # The names and pages to read again should the bytes be lost; emptied once the batch is done.
    sa.Column("contents", sa.LargeBinary, nullable=False),
    # A hash of each file's name, size, times and inode: such a file need not be opened again.
    sa.Column("fingerprints", sa.LargeBinary, nullable=False),
    # The bytes of an uploaded batch until it is done, since no folder has them.
    sa.Column("payload", sa.LargeBinary),
)

# One row for each request that brought files, by which its sender finds their rows.
uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("job_id", sa.Integer, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    # A hash of the files' names and bytes, so a request that is sent again finds the same row.
    sa.Column("key", sa.Text, nullable=False),
    # The source, page and digest of each piece, and the ids of the batches that hold them.
    sa.Column("pieces", sa.JSON, nullable=False),
    sa.Column("batches", sa.JSON, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Index("uploads_once", "job_id", "key", unique=True),
)

# Every index and foreign key here is paid for by every piece, so there are as few as can be.
pieces = sa.Table(
    "pieces",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    sa.Column("job_id", sa.Integer, nullable=False),
    sa.Column("source", _Name, nullable=False),
    sa.Column("page", sa.Integer, nullable=False),
    # Tells apart the contents that one source and page have had; 0 where there was none to read.
    sa.Column("digest", sa.BigInteger, nullable=False),
    # A hash of the decoded pixels. A tool that adds a page to a file may compress the others anew.
    sa.Column("pixel_digest", sa.BigInteger),
    sa.Column("status", _Name, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Column("code", sa.Text),
    sa.Column("bin", sa.Text),
    sa.Column("guess", sa.Text),
    sa.Column("runner_up", sa.Text),
    sa.Column("residual", sa.Double),
    sa.Column("margin", sa.Double),
    sa.Column("reviewed_by", sa.Text),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("updated_at", Moment, nullable=False),
    sa.Column("found_by", sa.Text),
    # Checksums of a failed file that may yet be mended; see jobs/failures.py and shared/traces.py.
    sa.Column("trace", sa.Text),
    # Sorts the sources in feed order; see shared/feed_order.py.
    sa.Column("feed_key", _Name, nullable=False, server_default=""),
    # The file's path, once it is no longer its job's `folder` and the source.
    sa.Column("moved_to", sa.Text),
    sa.Index("pieces_once", "job_id", "source", "page", "digest", unique=True),
    # With job_id first, Postgres would use this index to find one source, and read the whole job.
    sa.Index("pieces_by_status", "status", "job_id"),
    sqlite_autoincrement=True,
)

# The change feed: one row for each run of ids that a transaction wrote. See change_log.py.
changes = sa.Table(
    "changes",
    metadata,
    # The seq of the run's last piece. Those before it count down from there.
    sa.Column("last_seq", _Id, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("first_id", sa.BigInteger, nullable=False),
    sa.Column("last_id", sa.BigInteger, nullable=False),
    # The `updated_at` that the pieces were given, if any. A later one means a later change.
    sa.Column("updated_at", Moment),
)

review_items = sa.Table(
    "review_items",
    metadata,
    _piece_id(primary_key=True),
    sa.Column("job_id", sa.Integer, nullable=False),
    # `review`, or `audit` for an accepted piece that is keyed blind.
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("priority", sa.SmallInteger, nullable=False, server_default="0"),
    sa.Column("waiting", sa.Boolean, nullable=False, server_default=sa.true()),
    # Where the most doubtful digit stands, as fractions of the upright picture.
    sa.Column("doubt", sa.JSON(none_as_null=True)),
    sa.Column("blind_code", sa.Text),
    sa.Column("claimed_by", sa.Text),
    sa.Column("claimed_until", Moment),
    # Where the likely code stands, as fractions of the upright picture.
    sa.Column("box", sa.JSON(none_as_null=True)),
    # Whether the piece is a crop of one character, for which a keyer may type one digit.
    sa.Column("one_character", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("lease_seconds", sa.Double),
    # A new plan put the piece in review without opening its file, so no image was ever stored.
    sa.Column("image_in_file", sa.Boolean, nullable=False, server_default=sa.false()),
    # Sorts a job's pieces in feed order; see shared/feed_order.py.
    sa.Column("queue_key", _Name, nullable=False, server_default=""),
    sa.Index(
        "review_items_in_turn",
        *("waiting", sa.text("priority DESC"), "job_id", "queue_key", "piece_id"),
    ),
    sa.Index("review_items_by_job", "job_id", "waiting", "queue_key", "piece_id"),
    sa.Index("review_items_by_kind", "kind", "waiting", "job_id"),
    sa.Index("review_items_by_claim", "claimed_by"),
)

# The whole page of each piece in review or audit, and the degrees clockwise that make it upright.
piece_images = sa.Table(
    "piece_images",
    metadata,
    _piece_id(primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("turn", sa.Double, nullable=False, server_default="0"),
    # With --duplex, the side that is less likely to hold the destination.
    sa.Column("other_content", sa.LargeBinary),
    sa.Column("other_turn", sa.Double),
)

# The one or two images that make up each piece of a --duplex job. Other jobs have no rows here.
piece_sides = sa.Table(
    "piece_sides",
    metadata,
    _piece_id(primary_key=True),
    sa.Column("side", sa.SmallInteger, primary_key=True, autoincrement=False),
    sa.Column("source", _Name, nullable=False),
    sa.Column("page", sa.Integer, nullable=False),
    sa.Column("digest", sa.BigInteger, nullable=False),
    sa.Column("pixel_digest", sa.BigInteger),
    # The reason, if no image could be had of this side.
    sa.Column("failure", sa.Text),
    # As in `pieces`.
    sa.Column("moved_to", sa.Text),
    sa.Index("piece_sides_by_source", "source", "page"),
)

# The pieces of a `redo` that has not ended. jobs/redo_list.py explains their states.
redo_pieces = sa.Table(
    "redo_pieces",
    metadata,
    sa.Column("job_id", sa.Integer, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("piece_id", sa.BigInteger, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("changed_bin", sa.Boolean, nullable=False, server_default=sa.false()),
)

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _piece_id(primary_key=False),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("code", sa.Text),
    sa.Column("turned", sa.SmallInteger, nullable=False, server_default="0"),
    sa.Column("keyer", sa.Text, nullable=False),
    sa.Column("decided_at", Moment, nullable=False),
    sa.Column("undone_at", Moment),
    sa.Column("before_status", sa.Text, nullable=False),
    sa.Column("before_code", sa.Text),
    sa.Column("before_bin", sa.Text),
    sa.Column("before_keyer", sa.Text),
    sa.Column("was_waiting", sa.Boolean, nullable=False),
    sa.Index("decisions_by_piece", "piece_id"),
    sa.Index("decisions_by_request", "request"),
    sa.Index("decisions_by_time", "decided_at"),
    sa.Index("decisions_by_keyer", "keyer", "id"),
    sqlite_autoincrement=True,
)

# The people and systems that may use the review server.
users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    # The hash of a person's link or a system's key; null once a restore has revoked it.
    sa.Column("token_hash", sa.Text),
    sa.Column("created_at", Moment, nullable=False),
)

# One row for each browser that is signed in. Its id is the hash of the browser's cookie.
sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    # Null until someone who came by the shared link has given a name.
    sa.Column("name", sa.Text),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("shared", sa.Boolean, nullable=False),
    sa.Column("used_at", Moment, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("concurrency", sa.Integer, nullable=False),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("alive_until", Moment, nullable=False),
    sa.Column("lease_seconds", sa.Double),
)

RESULTS = sa.select(
    pieces.c.id,
    pieces.c.job_id.label("job"),
    *pieces.c["source", "page", "status", "reason", "detail", "code", "bin"],
    *pieces.c["guess", "runner_up", "residual", "margin"],
    jobs.c.model,
    *pieces.c["reviewed_by", "created_at", "updated_at", "found_by"],
    sa.func.coalesce(pieces.c.moved_to, jobs.c.folder + pieces.c.source).label("path"),
).join_from(pieces, jobs, pieces.c.job_id == jobs.c.id)
"""The query behind the view `results`."""

results = sa.table("results", *(sa.column(c.name, c.type) for c in RESULTS.selected_columns))
"""The view that people query: one row a piece."""


def create_schema(connection: sa.Connection) -> None:
    """Lay out an empty database as the migrations would, without the time that Alembic takes."""
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(f"CREATE VIEW results AS {RESULTS.compile(connection)}")
    connection.exec_driver_sql(
        "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL, "
        "CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISION}')")
