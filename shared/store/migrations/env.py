"""Run by Alembic, inside the transaction that `migrate_database` has begun."""

from alembic import context

from postsort.shared.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
