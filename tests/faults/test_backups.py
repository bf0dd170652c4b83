"""The manual's steps for backup, restore and upgrade, run as they are written."""

import pytest

from tests.faults.conftest import QUICK_RECOVERY
from tests.project.manual import lines_under, paste
from tests.support.commands import Postsort
from tests.support.scans import write_codes
from tests.support.servers import HOST, PostgresServer
from tests.support.waiting import wait_until

IN_THE_CONTAINER = "docker compose exec -T postgres "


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
        lines = [line.removeprefix(IN_THE_CONTAINER) for line in lines]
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

    site.follow(f"Back up {site.kind}")

    worker = site.start_worker()
    site.run("submit", "unfinished")
    site.run("delete", 1, "--yes")
    worker.kill()
    write_codes(site.cwd / "later", ["40004"] * 9)
    site.run("submit", "later", "--no-wait")

    site.follow(f"Restore {site.kind}")

    assert site.rows() == at_the_backup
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
