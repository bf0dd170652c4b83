"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)

RESULTS = """
CREATE VIEW results AS
SELECT pieces.id, pieces.job_id AS job, pieces.source, pieces.page, pieces.status, pieces.reason,
pieces.detail, pieces.code, pieces.bin, pieces.guess, pieces.runner_up, pieces.residual,
pieces.margin, jobs.model, pieces.reviewed_by, pieces.created_at, pieces.updated_at
FROM pieces JOIN jobs ON pieces.job_id = jobs.id
"""


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name="blobs_pk"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("watched", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text()),
        sa.Column("directory", sa.Text()),
        sa.Column("audit_share", sa.Double(), nullable=False),
        sa.Column("digit_threshold", sa.Double(), nullable=False),
        sa.Column("code_threshold", sa.Double(), nullable=False),
        sa.Column("digit_target", sa.Double(), nullable=False),
        sa.Column("code_target", sa.Double(), nullable=False),
        sa.Column("listed", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("cancelled", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("producer", sa.Text()),
        sa.Column("leased_until", TIME),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="jobs_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pieces",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("pixel_digest", sa.BigInteger()),
        sa.Column("status", NAME, nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("code", sa.Text()),
        sa.Column("bin", sa.Text()),
        sa.Column("guess", sa.Text()),
        sa.Column("runner_up", sa.Text()),
        sa.Column("residual", sa.Double()),
        sa.Column("margin", sa.Double()),
        sa.Column("reviewed_by", sa.Text()),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pieces_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("pieces_by_status", "pieces", ["status", "job_id"])
    op.create_index("pieces_once", "pieces", ["job_id", "source", "page", "digest"], unique=True)
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="secrets_pk"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("concurrency", sa.Integer(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("alive_until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="workers_pk"),
    )
    op.create_table(
        "batches",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("pieces", sa.Integer(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("leased_until", TIME),
        sa.Column("done_at", TIME),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="batches_job_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="batches_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("batches_by_job", "batches", ["job_id", "state"])
    op.create_index("batches_by_state", "batches", ["state"])
    op.create_table(
        "decisions",
        sa.Column("id", ID, nullable=False),
        sa.Column("piece_id", ID, nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("code", sa.Text()),
        sa.Column("turned", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("keyer", sa.Text(), nullable=False),
        sa.Column("decided_at", TIME, nullable=False),
        sa.Column("undone_at", TIME),
        sa.Column("before_status", sa.Text(), nullable=False),
        sa.Column("before_code", sa.Text()),
        sa.Column("before_bin", sa.Text()),
        sa.Column("before_keyer", sa.Text()),
        sa.Column("was_waiting", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["piece_id"], ["pieces.id"], name="decisions_piece_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="decisions_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("decisions_by_piece", "decisions", ["piece_id"])
    op.create_index("decisions_by_request", "decisions", ["request"])
    op.create_index("decisions_by_time", "decisions", ["decided_at"])
    op.create_table(
        "move_targets",
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
    )
    op.create_table(
        "piece_images",
        sa.Column("piece_id", ID, nullable=False),
        sa.Column("png", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["piece_id"], ["pieces.id"], name="piece_images_piece_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("piece_id", name="piece_images_pk"),
    )
    op.create_table(
        "review_items",
        sa.Column("piece_id", ID, nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("waiting", sa.Boolean(), server_default=sa.true(), nullable=False),
        sa.Column("doubt", sa.JSON(none_as_null=True)),
        sa.Column("blind_code", sa.Text()),
        sa.Column("claimed_by", sa.Text()),
        sa.Column("claimed_until", TIME),
        sa.ForeignKeyConstraint(
            ["piece_id"], ["pieces.id"], name="review_items_piece_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("piece_id", name="review_items_pk"),
    )
    op.create_index("review_items_by_claim", "review_items", ["claimed_by"])
    op.create_index("review_items_by_job", "review_items", ["job_id", "waiting", "piece_id"])
    op.create_index("review_items_by_kind", "review_items", ["kind", "waiting", "job_id"])
    op.create_table(
        "batch_files",
        sa.Column("batch_id", ID, nullable=False),
        sa.Column("contents", sa.LargeBinary(), nullable=False),
        sa.Column("stamps", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name="batch_files_batch_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", name="batch_files_pk"),
    )
    op.create_index(
        "review_items_in_turn", "review_items", ["waiting", sa.text("priority DESC"), "piece_id"]
    )
    op.execute(RESULTS.strip())
