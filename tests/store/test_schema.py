from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from postsort.shared.settings import public_url
from postsort.shared.store.database import Database, open_database
from postsort.shared.store.migrations import alembic_config
from postsort.shared.store.tables import REVISION, metadata


def describe(database):
    with database.read() as connection:
        inspector = sa.inspect(connection)
        tables = {
            name: [
                repr(inspector.get_columns(name)),
                inspector.get_pk_constraint(name),
                inspector.get_foreign_keys(name),
            ]
            for name in inspector.get_table_names()
        }
        if database.file:
            indexes = "SELECT name, sql FROM sqlite_master WHERE type = 'index' UNION "
            indexes += "SELECT name, '' FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
        else:
            indexes = "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'"
        view = inspector.get_view_definition("results").split()
        return tables, set(connection.execute(sa.text(indexes))), view, database.revision()


def test_the_migrations_build_the_declared_schema(database_url):
    with closing(open_database(database_url, create=True)) as database:
        declared = describe(database)
        with database.write() as connection:
            connection.exec_driver_sql("DROP VIEW results")
            connection.exec_driver_sql("DROP TABLE alembic_version")
            metadata.drop_all(connection)
        with database.write() as connection:
            config = alembic_config(connection)
            command.upgrade(config, "head")
        assert describe(database) == declared
    assert ScriptDirectory.from_config(config).get_current_head() == REVISION


def test_many_may_open_a_new_database_at_once(database_url):
    def identity(_):
        with closing(open_database(database_url, create=True)) as database:
            return database.identity()

    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(identity, range(6)))) == 1


def test_a_schema_of_another_version_is_refused_with_the_fix(cluster, tmp_path):
    assert REVISION in cluster.run("migrate").stdout
    assert "up to date" in cluster.run("migrate").stdout
    for revision, fix in (("0000", "run `postsort migrate`"), ("9999", "Upgrade postsort")):
        cluster.sql("UPDATE alembic_version SET version_num = :to", to=revision)
        for words in (["status"], ["submit", tmp_path], ["worker"]):
            assert fix in cluster.run(*words, status=1).stderr
    assert "newer" in cluster.run("migrate", status=1).stderr


def test_someone_elses_tables_are_left_alone(local, tmp_path):
    local.sql("CREATE TABLE jobs (title TEXT)")
    assert "a database of its own" in local.run("migrate", status=1).stderr
    with closing(Database(local.database_url)) as database:
        assert database.revision() is None


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:p@ss/w:rd@db:5432/mail", "postgresql://ann:***@db:5432/mail"),
        ("postgresql://db/mail?password=pw&user=ann", "postgresql://db/mail?password=***&user=ann"),
        ("postgresql://db:5432/mail?password=p@w", "postgresql://db:5432/mail?password=***"),
        ("postgresql://ann@db:5432/mail", "postgresql://ann@db:5432/mail"),
        ("redis://:pw@cache:6379/0", "redis://:***@cache:6379/0"),
        ("redis://cache:6379/0", "redis://cache:6379/0"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert public_url(url) == shown
