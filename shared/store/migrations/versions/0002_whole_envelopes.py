"""Whole envelopes and their pictures, the lengths of leases, and the traces of failed files."""

import struct
import time

import sqlalchemy as sa
from alembic import op

from postsort.shared.store.migrations.order_and_paths import add_feed_order, add_paths

revision = "0002"
down_revision = "0001"

RESULTS = """
CREATE VIEW results AS
SELECT pieces.id, pieces.job_id AS job, pieces.source, pieces.page, pieces.status, pieces.reason,
pieces.detail, pieces.code, pieces.bin, pieces.guess, pieces.runner_up, pieces.residual,
pieces.margin, jobs.model, pieces.reviewed_by, pieces.created_at, pieces.updated_at,
pieces.found_by, coalesce(pieces.moved_to, jobs.folder || pieces.source) AS path
FROM pieces JOIN jobs ON pieces.job_id = jobs.id
"""
WIDEST_CHARACTER = 1.5


def upgrade() -> None:
    # No batch operations here. On SQLite they drop the table, which deletes what refers to it.
    op.add_column("pieces", sa.Column("found_by", sa.Text()))
    op.execute("UPDATE pieces SET found_by = 'field' WHERE guess IS NOT NULL")
    op.add_column("pieces", sa.Column("trace", sa.Text()))
    op.execute(
        "UPDATE pieces SET trace = CASE WHEN digest = 0 AND reason <> 'too_large' THEN '' "
        "ELSE 'unknown' END WHERE status = 'failed'"
    )
    op.add_column("review_items", sa.Column("box", sa.JSON(none_as_null=True)))
    op.add_column(
        "review_items",
        sa.Column("one_character", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    _mark_crops_of_one_character()
    op.alter_column("piece_images", "png", new_column_name="content")
    op.add_column(
        "piece_images", sa.Column("turn", sa.Double(), server_default="0", nullable=False)
    )
    op.alter_column("batch_files", "stamps", new_column_name="fingerprints")
    for table in ("jobs", "batches", "review_items", "workers"):
        op.add_column(table, sa.Column("lease_seconds", sa.Double()))
    _note_the_server()
    _forget_turns_that_were_not_given()
    _add_users()
    _add_changes()
    _add_uploads()
    _add_duplex_and_redo()
    add_feed_order()
    add_paths()
    op.add_column("batches", sa.Column("created_at", sa.DateTime(timezone=True)))
    _replace_results()


def _add_users() -> None:
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="users_pk"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="sign_ins_pk"),
    )
    op.create_index("decisions_by_keyer", "decisions", ["keyer", "id"])


def _add_changes() -> None:
    """The feed begins with every piece that is there, numbered from the present microsecond."""
    seq = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "changes",
        sa.Column("last_seq", seq, autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("first_id", sa.BigInteger(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("last_seq", name="changes_pk"),
    )
    op.execute(
        "INSERT INTO changes (last_seq, kind, first_id, last_id) "
        f"SELECT {time.time_ns() // 1000} + high - low, 'changed', low, high "
        "FROM (SELECT min(id) AS low, max(id) AS high FROM pieces) AS ids WHERE low IS NOT NULL"
    )


def _add_uploads() -> None:
    op.add_column(
        "batches", sa.Column("urgent", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column("batch_files", sa.Column("payload", sa.LargeBinary()))
    op.create_table(
        "uploads",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("pieces", sa.JSON(), nullable=False),
        sa.Column("batches", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="uploads_pk"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="uploads_job_id_fk", ondelete="CASCADE"
        ),
    )
    op.create_index("uploads_once", "uploads", ["job_id", "key"], unique=True)


def _add_duplex_and_redo() -> None:
    def flag(name: str) -> sa.Column[bool]:
        return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)

    op.add_column("jobs", flag("duplex"))
    op.add_column("jobs", sa.Column("plan_name", sa.Text()))
    op.add_column("jobs", sa.Column("directory_name", sa.Text()))
    op.add_column("jobs", sa.Column("redone_at", sa.DateTime(timezone=True)))
    op.add_column("batches", flag("redo"))
    op.add_column("review_items", flag("image_in_file"))
    op.add_column("piece_images", sa.Column("other_content", sa.LargeBinary()))
    op.add_column("piece_images", sa.Column("other_turn", sa.Double()))
    op.create_table(
        "piece_sides",
        sa.Column("piece_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("side", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column(
            "source", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("pixel_digest", sa.BigInteger()),
        sa.Column("failure", sa.Text()),
        sa.ForeignKeyConstraint(
            ["piece_id"], ["pieces.id"], name="piece_sides_piece_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("piece_id", "side", name="piece_sides_pk"),
    )
    op.create_index("piece_sides_by_source", "piece_sides", ["source", "page"])
    op.create_table(
        "redo_pieces",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("piece_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        flag("changed_bin"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="redo_pieces_job_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "piece_id", name="redo_pieces_pk"),
    )


def _mark_crops_of_one_character() -> None:
    """Every picture so far is a PNG, whose width and height are bytes 17 to 24."""
    connection = op.get_bind()
    items = connection.exec_driver_sql(
        "SELECT piece_id, substr(png, 17, 8), guess FROM review_items "
        "JOIN pieces ON id = piece_id LEFT JOIN piece_images USING (piece_id)"
    )
    crops = [{"id": piece} for piece, size, guess in items if _is_one_character(size, guess)]
    if crops:
        mark = "UPDATE review_items SET one_character = true WHERE piece_id = :id"
        connection.execute(sa.text(mark), crops)


def _is_one_character(size: bytes | None, guess: str | None) -> bool:
    if size is None:
        return len(guess or "") == 1
    width, height = struct.unpack(">II", size)
    return bool(width <= WIDEST_CHARACTER * height)


def _forget_turns_that_were_not_given() -> None:
    """A turn of 0 stood for no --rotate. It now means that the way up is not looked for."""
    jobs = sa.table("jobs", sa.column("id"), sa.column("rules", sa.JSON()))
    for job, rules in op.get_bind().execute(jobs.select()).all():
        if not rules["rotate"]:
            update = jobs.update().where(jobs.c.id == job)
            op.get_bind().execute(update.values(rules=rules | {"rotate": None}))


def _note_the_server() -> None:
    """On this server the database keeps its identity, and so finds its batches in Redis."""
    connection = op.get_bind()
    may_ask = sa.text("SELECT has_function_privilege('pg_control_system()', 'EXECUTE')")
    if connection.dialect.name == "postgresql" and connection.scalar(may_ask):
        op.execute(
            "INSERT INTO secrets (name, value) "
            "SELECT 'server_at_upgrade', system_identifier FROM pg_control_system()"
        )


def _replace_results() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW results")
        op.execute(RESULTS.strip())
    else:
        # Replacing keeps the grants on the view, and the views that people have built on it.
        op.execute(RESULTS.strip().replace("CREATE", "CREATE OR REPLACE"))
