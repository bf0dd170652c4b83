import pytest

from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan
from tests.support.mailroom import Mailroom
from tests.web.client import serve
from tests.web.desks import StoreDesk


@pytest.fixture
def mailroom(database_url):
    """On each database in turn; the `local` fixture's command uses the same one."""
    with Mailroom(database_url) as mailroom:
        yield mailroom


@pytest.fixture
def sqlite_mailroom(sqlite_url):
    """The database of the `postsort` fixture's command."""
    with Mailroom(sqlite_url) as mailroom:
        yield mailroom


@pytest.fixture
def server(postsort, sqlite_mailroom):
    return serve(postsort)


@pytest.fixture
def lists(tmp_path):
    """A job's plan and directory: 12345 and 12845 are in both, and 99950 has no bin."""
    plan = tmp_path / "plan.csv"
    plan.write_text("prefix,bin\n123,Schenectady\n128,Glens Falls\n555,Spare\n")
    places = {"12345": "Schenectady, NY", "12845": "Lake George, NY", "99950": "Ketchikan, AK"}
    return {"plan": Plan.load(plan), "directory": Directory(places)}


@pytest.fixture
def one(mailroom):
    return StoreDesk(mailroom, "one")


@pytest.fixture
def two(mailroom):
    return StoreDesk(mailroom, "two")
