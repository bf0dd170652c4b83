"""What the database's files give away, and what a replaced database or a changed clock does."""

import sqlite3
from contextlib import closing

import pytest

from postsort.shared.errors import PostsortError
from postsort.shared.store.clock import now
from postsort.shared.store.database import Database, DatabaseReplaced, open_database
from postsort.shared.store.jobs import control, ledger, roster
from postsort.shared.store.review import review_queue
from postsort.shared.store.tables import batches, jobs, review_items, workers
from tests.support.mailroom import Mailroom, field_png


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.glob("postsort.db*")}


def test_sqlites_files_are_private_and_migrate_closes_those_open_to_all(postsort, tmp_path):
    with Mailroom(postsort.database_url) as mailroom:
        private = dict.fromkeys(["postsort.db", "postsort.db-wal", "postsort.db-shm"], 0o600)
        assert modes(tmp_path) == private
        assert mailroom.sql("PRAGMA fullfsync") == [(1,)]
        for given, kept in ((0o644, 0o600), (0o660, 0o660)):
            for name in private:
                (tmp_path / name).chmod(given)
            postsort.run("migrate")
            assert modes(tmp_path) == dict.fromkeys(private, kept)


def test_delete_names_peoples_decisions_and_leaves_no_image_in_the_files(postsort, tmp_path):
    with Mailroom(postsort.database_url) as mailroom:
        keyed, *_ = mailroom.waiting(mailroom.job(), 3, source="private.png")
        postsort.run("review", "set", keyed, "12345")
        asked = postsort.run("delete", 1, input="y\n").stderr
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("postsort.db*"))
    assert "3 rows, 3 stored images and 1 decision that people made?" in asked
    assert field_png()[-200:] not in stored and b"private.png" not in stored


def test_a_file_name_in_a_csv_cannot_command_the_terminal(postsort):
    with Mailroom(postsort.database_url) as mailroom:
        mailroom.waiting(mailroom.job(), source="\x1b[2J\x9b\x07\r£.png")
    assert r"\x1b[2J\xc2\x9b\x07\x0d£.png" in postsort.run("results", "--format", "csv").stdout


def test_an_sqlite_that_is_too_old_is_named(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(PostsortError, match=r"needs SQLite 3\.35"):
        Database(sqlite_url)


def test_a_postgres_database_that_was_replaced_is_not_written_to(postgres_url, postgres_server):
    with closing(open_database(postgres_url, create=True)) as database:
        postgres_server.drop_database(postgres_url)
        postgres_server.execute(f"CREATE DATABASE {postgres_url.rpartition('/')[2]}")
        open_database(postgres_url, create=True).close()
        with pytest.raises(DatabaseReplaced), database.write():
            pass


def test_no_lease_outlasts_a_clock_that_is_set_back(database_url):
    with Mailroom(database_url) as mailroom:
        job = mailroom.job()
        mailroom.waiting(job)
        with mailroom.database.write() as connection:
            control.take_job(connection, job.id, "elsewhere/1/a", 600)
            batch = ledger.add_batch(connection, job.id, (["a"], [1]), 1, b"")
            ledger.mark_sent(connection, [batch.id])
            ledger.claim_next(connection, "dead", 600)
            roster.report_alive(connection, "dead", "elsewhere", 1, 600)
            review_queue.claim(connection, review_queue.Desk("closed", "page"), 1, 600)

        def free():
            with mailroom.database.write() as connection:
                return [
                    control.take_job(connection, job.id, "elsewhere/2/b", 600),
                    ledger.rescue(connection) == 1,
                    roster.live_workers(connection) == [],
                    len(review_queue.claim(connection, review_queue.Desk("open", "page"), 1, 600))
                    == 1,
                ]

        assert free() == [False] * 4
        # This is how the leases look once the clock has gone back by an hour.
        mailroom.change(jobs, leased_until=now(4200))
        mailroom.change(batches, leased_until=now(4200))
        mailroom.change(workers, alive_until=now(4200))
        mailroom.change(review_items, claimed_until=now(4200))
        assert free() == [True] * 4
