"""The manual's steps for backup, restore and upgrade, run as they are written."""

import subprocess
from contextlib import closing

import pytest

from postsort.shared.store.database import open_database
from tests.faults.conftest import QUICK_RECOVERY
from tests.project.manual import lines_under, paste
from tests.support.commands import Postsort
from tests.support.programs import postgres_path
from tests.support.scans import write_codes
from tests.support.servers import HOST, PostgresServer
from tests.support.waiting import wait_until
from tests.web.client import Keyer, serve

WITHOUT_DOCKER = {
    "docker compose exec -T postgres ": "",
    "docker compose run --rm --no-deps producer": "postsort",
    "docker compose cp": "cp -p",
    "postgres:/tmp/": "container-",
    "/tmp/": "container-",
}


class Site(Postsort):
    """A database named as in the manual, and the operator who follows it."""

    def __init__(self, kind, folder, broker_url, postgres=None):
        super().__init__(folder, postgres and postgres.url("postsort"), broker_url)
        self.kind = kind
        self.env |= QUICK_RECOVERY
        if postgres:
            postgres.execute("CREATE DATABASE postsort")
            self.env |= {"PGHOST": HOST, "PGPORT": str(postgres.port)}

    def follow(self, heading):
        """Run a section's commands, but for those that need Docker or a newer release."""
        lines = lines_under("docs/cluster.md", heading)
        assert not any(set("<>|$'") & set(line) for line in lines), "Only Unix shells agree on it."
        for words, here in WITHOUT_DOCKER.items():
            lines = [line.replace(words, here) for line in lines]
        paste(self, [line for line in lines if not line.startswith(("docker", "git", "make"))])


@pytest.fixture(params=["SQLite", "Postgres"])
def site(request, tmp_path, broker_url):
    if request.param == "SQLite":
        with Site("SQLite", tmp_path, broker_url) as site:
            yield site
    else:
        with PostgresServer() as postgres, Site("Postgres", tmp_path, broker_url, postgres) as site:
            yield site


def test_a_backup_taken_in_mid_job_restores_rows_answers_and_the_unfinished_job(site, few):
    worker = site.start_worker()
    site.run("submit", few.folder)
    keyed, waiting = (row["id"] for row in site.rows() if row["reason"] == "blank")
    site.run("review", "set", keyed, "12345")
    worker.kill()
    unfinished = write_codes(site.cwd / "unfinished", ["10001", "20002", "30003"])
    site.run("submit", "unfinished", "--no-wait")
    at_the_backup = site.rows()
    revoked = site.run("review", "link").stdout

    site.follow(f"Back up {site.kind}")

    assert [path.stat().st_mode & 0o777 for path in site.cwd.glob("backup*")] == [0o600]
    site.run("review", "link", "--new-token")
    worker = site.start_worker()
    site.run("submit", "unfinished")
    site.run("delete", 1, "--yes")
    worker.kill()
    write_codes(site.cwd / "later", ["40004"] * 9)
    site.run("submit", "later", "--no-wait")

    site.follow(f"Restore {site.kind}")

    assert site.rows() == at_the_backup
    assert site.run("review", "link").stdout != revoked
    site.run("review", "show", waiting, "--save", "waiting.png")
    assert (site.cwd / "waiting.png").read_bytes().startswith(b"\x89PNG")
    site.start_worker()
    wait_until(lambda: f"submit {site.cwd}/unfinished" in site.run("status").output, "the command")
    site.run("submit", "unfinished")
    assert [row["source"] for row in site.rows()[len(at_the_backup) :]] == list(unfinished)


def test_upgrading_keeps_rows_and_queued_batches(site, few):
    site.run("demo", "--count", 6, env={"POSTSORT_BROKER_URL": None})
    site.run("submit", few.folder, "--no-wait")
    before = site.rows()

    site.follow("Upgrade without Compose")

    assert site.rows() == before
    site.start_worker()
    wait_until(lambda: len(site.rows()) == len(before) + len(few.expected), "the queued job")


def test_a_damaged_sqlite_file_is_replaced_and_a_damaged_backup_replaces_nothing(postsort, few):
    postsort.run("submit", few.folder)
    postsort.run("backup", "backup.db")
    postsort.run("backup", "postsort.db", status=2)
    whole = (postsort.cwd / "backup.db").read_bytes()
    for damaged in (b"", whole[: len(whole) // 2]):
        (postsort.cwd / "damaged.db").write_bytes(damaged)
        postsort.run("restore", "damaged.db", status=1)
    few.assert_sorted(postsort)

    for name in ("postsort.db", "postsort.db-wal"):
        (postsort.cwd / name).write_bytes(b"scrambled" * 1000)
    postsort.run("restore", "backup.db")

    few.assert_sorted(postsort)
    assert (postsort.cwd / "postsort-replaced-1.db").read_bytes().startswith(b"scrambled")
    assert list(postsort.cwd.glob(".postsort-*")) == []


def test_after_a_restore_an_answer_counts_only_for_the_letter_that_was_seen(postsort):
    postsort.run("migrate")
    postsort.run("backup", "backup.db")
    shown = []
    for code in ("10001", "20002"):
        postsort.run("restore", "backup.db")
        write_codes(postsort.cwd / "mail", [code])
        postsort.run("submit", "mail", "--min-margin", 99)
        keyer = Keyer(serve(postsort).link)
        shown += keyer.claim()
    before, after = shown
    assert before["id"] == after["id"]
    assert keyer.answer(before["id"], "10001", before["digest"])["outcome"] == "refused"
    assert keyer.answer(after["id"], "20002", after["digest"])["outcome"] == "saved"


def test_a_copy_on_another_postgres_server_has_another_identity():
    with PostgresServer() as first, PostgresServer() as second:
        urls = first.new_database(), second.new_database()
        with closing(open_database(urls[0], create=True)) as original:
            dump = subprocess.check_output([postgres_path("pg_dump"), "--format=custom", urls[0]])
            subprocess.run([postgres_path("pg_restore"), "-d", urls[1]], input=dump, check=True)
            with closing(open_database(urls[1])) as copy:
                assert copy.identity() != original.identity()
