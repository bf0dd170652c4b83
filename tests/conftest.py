"""Fixtures for every test: real servers, new databases and the real command."""

import os
import sys

import pytest

from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan
from tests.support.commands import Postsort
from tests.support.mailroom import Mailroom
from tests.support.programs import chromium_path
from tests.support.servers import PostgresServer, RedisServer

# The checkout is on sys.path, where `import shared` would load a second copy of postsort.shared.
sys.modules.update(dict.fromkeys(["api", "producer", "shared", "web", "worker"]))

# No test may reach the database or broker that its user has set.
for setting in [name for name in os.environ if name.startswith("POSTSORT_")]:
    del os.environ[setting]


def _fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"A test that does not run counts as failed: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture(scope="session")
def postgres_server():
    """One PostgreSQL for many tests. A test may stop, crash or restart it."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    postgres_server.start()
    url = postgres_server.new_database()
    yield url
    postgres_server.start()
    postgres_server.drop_database(url)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'postsort.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """A new, empty database of each kind in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def redis_server():
    """A Redis for this test alone."""
    with RedisServer() as server:
        yield server


@pytest.fixture
def broker_url(redis_server):
    return redis_server.url


@pytest.fixture
def postsort(tmp_path):
    """The command with no settings, in an empty folder: SQLite and the local pool."""
    with Postsort(tmp_path) as command:
        yield command


@pytest.fixture
def local(tmp_path, database_url):
    """The command on the local pool, with each database in turn."""
    with Postsort(tmp_path, database_url) as command:
        yield command


@pytest.fixture
def cluster(tmp_path, database_url, broker_url):
    """The command with a broker, with each database in turn. No worker runs yet."""
    with Postsort(tmp_path, database_url, broker_url) as command:
        yield command


@pytest.fixture(scope="session")
def chromium():
    """The browser's path, for Playwright's `executable_path`."""
    return str(chromium_path())


@pytest.fixture
def mailroom(database_url):
    """On each database in turn; the `local` fixture's command uses the same one."""
    with Mailroom(database_url) as mailroom:
        yield mailroom


@pytest.fixture
def lists(tmp_path):
    """A job's plan and directory: 12345 and 12845 are in both, and 99950 has no bin."""
    plan = tmp_path / "plan.csv"
    plan.write_text("prefix,bin\n123,Schenectady\n128,Glens Falls\n555,Spare\n")
    places = {"12345": "Schenectady, NY", "12845": "Lake George, NY", "99950": "Ketchikan, AK"}
    return {"plan": Plan.load(plan), "directory": Directory(places)}
